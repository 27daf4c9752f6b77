//! Dense matrices from values that come column by column.

use std::ops::Range;

use rayon::prelude::*;

use super::StoredSymmetry;
use crate::error::{Result, Warning};
use crate::matrix::Value;
use crate::{Matrix, memory};

/// The most bytes that wait to be scattered. So much must have come, or an eighth of the matrix,
/// before a header is believed.
const WAITING_BYTES: usize = 32 << 20;

/// How many values a file holds: all, or those of the lower triangle.
pub(crate) fn stored_values(rows: usize, cols: usize, symmetry: StoredSymmetry) -> usize {
    match symmetry {
        StoredSymmetry::General => rows * cols,
        StoredSymmetry::Skew => rows * rows.saturating_sub(1) / 2,
        StoredSymmetry::Symmetric | StoredSymmetry::Hermitian => rows * (rows + 1) / 2,
    }
}

/// Takes the [`stored_values`] of a matrix, and scatters them into its rows many columns at a time.
pub(crate) struct Columns<T> {
    rows: usize,
    cols: usize,
    symmetry: StoredSymmetry,
    /// Row by row; empty until the first values are scattered.
    values: Vec<T>,
    waiting: Vec<T>,
    /// The column of the first waiting value, and how many of that column came before it.
    next: (usize, usize),
}

impl<T: Value> Columns<T> {
    pub fn new((rows, cols): (usize, usize), symmetry: StoredSymmetry) -> Self {
        Self { rows, cols, symmetry, values: Vec::new(), waiting: Vec::new(), next: (0, 0) }
    }

    pub fn extend(&mut self, mut values: &[T]) -> Result<()> {
        let room = (self.rows * self.cols / 8).clamp(1, WAITING_BYTES / size_of::<T>());
        while !values.is_empty() {
            if self.waiting.len() == room {
                self.scatter()?;
            }
            let now;
            (now, values) = values.split_at(values.len().min(room - self.waiting.len()));
            memory::append(&mut self.waiting, now, Some(room))?;
        }
        Ok(())
    }

    pub fn finish(mut self, warnings: &mut Vec<Warning>) -> Result<Matrix> {
        self.scatter()?;
        let Self { rows, cols, symmetry, values, .. } = self;
        let diagonal = values.iter().copied().step_by(cols + 1).take(cols).enumerate();
        warnings.extend(symmetry.check_diagonal(diagonal));
        Ok(T::dense_from(rows, cols, values))
    }

    /// The rows of a column that a file holds.
    fn stored_rows(&self, column: usize) -> Range<usize> {
        match self.symmetry {
            StoredSymmetry::General => 0..self.rows,
            StoredSymmetry::Skew => column + 1..self.rows,
            StoredSymmetry::Symmetric | StoredSymmetry::Hermitian => column..self.rows,
        }
    }

    fn scatter(&mut self) -> Result<()> {
        if self.values.is_empty() {
            self.values = memory::zeroed(self.rows * self.cols)?;
        }
        let mut waiting = std::mem::take(&mut self.waiting);
        let mut rest = &waiting[..];
        while !rest.is_empty() {
            let pieces: Vec<_> =
                std::iter::from_fn(|| self.next_piece(&mut rest)).take(1 << 10).collect();
            self.place(&pieces);
        }
        waiting.clear();
        self.waiting = waiting;
        Ok(())
    }

    /// Splits off the values that belong to one column.
    fn next_piece<'a>(&mut self, rest: &mut &'a [T]) -> Option<Piece<'a, T>> {
        let ((column, before), stored) = (self.next, self.stored_rows(self.next.0));
        let len = rest.len().min(stored.len() - before);
        let values = rest.split_off(..len).filter(|values| !values.is_empty())?;
        self.next =
            if before + len == stored.len() { (column + 1, 0) } else { (column, before + len) };
        Some(Piece { column, top: stored.start + before, values })
    }

    fn place(&mut self, pieces: &[Piece<T>]) {
        // Each column is read a few cache lines at a time.
        const BAND: usize = 32;
        let (cols, symmetry) = (self.cols, self.symmetry);
        if symmetry != StoredSymmetry::General {
            // The diagonal is overwritten below with what the file says.
            for Piece { column, top, values } in pieces {
                let row = self.values[column * cols + top..].iter_mut();
                row.zip(*values).for_each(|(to, &value)| *to = symmetry.mirror(value));
            }
        }
        let bands = self.values.par_chunks_mut(BAND * cols);
        bands.with_min_len((1 << 11) / pieces.len() + 1).enumerate().for_each(|(band, rows)| {
            for Piece { column, top, values } in pieces {
                let values = values.get((band * BAND).saturating_sub(*top)..).unwrap_or(&[]);
                let rows = rows.chunks_exact_mut(cols).skip(top.saturating_sub(band * BAND));
                rows.zip(values).for_each(|(row, &value)| row[*column] = value);
            }
        });
    }
}

/// Adjacent values of one column, from row `top` down.
struct Piece<'a, T> {
    column: usize,
    top: usize,
    values: &'a [T],
}
