//! Dense matrices: right-hand sides, solutions, coordinates.

use crate::{Scalar, StructureError};

/// A dense matrix, stored row by row.
#[derive(Debug, Clone, PartialEq)]
pub struct Dense<T> {
    rows: usize,
    cols: usize,
    values: Vec<T>,
}

impl<T: Scalar> Dense<T> {
    /// Wraps `rows * cols` values, given row by row.
    pub fn new(rows: usize, cols: usize, values: Vec<T>) -> Result<Self, StructureError> {
        if rows.checked_mul(cols) != Some(values.len()) {
            return Err(StructureError::Lengths);
        }
        Ok(Self { rows, cols, values })
    }

    /// The matrix whose entry in row `i` and column `j` is `entry(i, j)`.
    pub fn from_fn(rows: usize, cols: usize, mut entry: impl FnMut(usize, usize) -> T) -> Self {
        let mut values = crate::memory::with_capacity(rows * cols);
        for i in 0..rows {
            values.extend((0..cols).map(|j| entry(i, j)));
        }
        Self { rows, cols, values }
    }

    /// A matrix of one column.
    pub fn from_column(values: Vec<T>) -> Self {
        Self { rows: values.len(), cols: 1, values }
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of columns.
    pub fn cols(&self) -> usize {
        self.cols
    }

    /// All values, row by row.
    pub fn values(&self) -> &[T] {
        &self.values
    }

    /// The values of one row.
    pub fn row(&self, row: usize) -> &[T] {
        &self.values[row * self.cols..][..self.cols]
    }

    /// The values of one column.
    pub fn column(&self, column: usize) -> impl ExactSizeIterator<Item = T> + '_ {
        (0..self.rows).map(move |row| self.row(row)[column])
    }

    /// All values, row by row.
    pub fn into_values(self) -> Vec<T> {
        self.values
    }
}
