//! Incomplete factors, finished and growing.

use sparsum_matrix::memory::Grow;
use sparsum_matrix::{Csr, Scalar, memory};

use crate::error::Error;

/// Factors with `A ≈ (I + lower) (D + upper)`. The rows of both are sorted.
#[derive(Debug, Clone, PartialEq)]
pub struct Incomplete<T> {
    /// The strictly lower part of L, whose diagonal is one.
    pub lower: Csr<T>,
    /// The strictly upper part of U.
    pub upper: Csr<T>,
    /// The reciprocals of D, the diagonal of U.
    pub inverse_diagonal: Vec<T>,
}

/// Sorted rows without values.
pub struct Pattern {
    pub offsets: Vec<usize>,
    pub columns: Vec<u32>,
}

impl Pattern {
    /// `a`, with zeros in the rest of a pattern that contains its own.
    pub fn holding<T: Scalar>(self, a: &Csr<T>) -> Csr<T> {
        let mut values = memory::with_capacity(self.columns.len());
        for (row, ends) in self.offsets.windows(2).enumerate() {
            let mut given = a.row(row).peekable();
            let value = |&j: &u32| given.next_if(|e| e.0 == j as usize).map_or(T::ZERO, |e| e.1);
            values.extend(self.columns[ends[0]..ends[1]].iter().map(value));
        }
        Csr::new(a.cols(), self.offsets, self.columns, values).expect("fill lies inside the matrix")
    }
}

/// A triangular factor that grows by rows.
pub struct Triangle<T> {
    pub offsets: Vec<usize>,
    pub columns: Vec<u32>,
    pub values: Vec<T>,
}

impl<T: Scalar> Triangle<T> {
    pub fn with_capacity(entries: usize) -> Self {
        let (columns, values) = (memory::with_capacity(entries), memory::with_capacity(entries));
        Self { offsets: vec![0], columns, values }
    }

    pub fn push_row(&mut self, entries: impl Iterator<Item = (u32, T)> + Clone) {
        self.columns.append_all(entries.clone().map(|(column, _)| column));
        self.values.append_all(entries.map(|(_, value)| value));
        self.offsets.append_one(self.columns.len());
    }

    pub fn row(&self, row: usize) -> impl Iterator<Item = (usize, T)> {
        let span = self.offsets[row]..self.offsets[row + 1];
        self.columns[span.clone()].iter().zip(&self.values[span]).map(|(&j, &v)| (j as usize, v))
    }

    pub fn finish(self) -> Result<Csr<T>, Error> {
        if !self.values.iter().all(|value| value.is_finite()) {
            return Err(Error::Overflow);
        }
        let matrix = Csr::new(self.offsets.len() - 1, self.offsets, self.columns, self.values);
        Ok(matrix.expect("the columns are those of a valid square matrix"))
    }
}

/// `1 / value`, without the squares that make complex division overflow early.
pub fn reciprocal<T: Scalar>(value: T) -> T {
    let scale = 1.0 / value.modulus();
    value.conj().scaled(scale).scaled(scale)
}
