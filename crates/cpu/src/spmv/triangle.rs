//! Forward and backward substitution.

use sparsum_matrix::{Csr, Scalar};

/// A triangular matrix: its strict part, and the inverse of its diagonal.
pub struct Triangle<T> {
    pub(crate) strict: Csr<T>,
    pub(crate) inverse_diagonal: Vec<T>,
    pub(crate) upper: bool,
}

impl<T: Scalar> Triangle<T> {
    pub(crate) fn substitute(&self, b: &[T], x: &mut [T]) {
        let solve_row = |row: usize| {
            let rest = self.strict.row(row).fold(b[row], |rest, (j, value)| rest - value * x[j]);
            x[row] = rest * self.inverse_diagonal[row];
        };
        let rows = 0..self.strict.rows();
        if self.upper { rows.rev().for_each(solve_row) } else { rows.for_each(solve_row) }
    }
}
