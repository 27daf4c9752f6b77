//! LU with partial pivoting of a small dense block.

use sparsum_backend::{Error, Result};
use sparsum_matrix::{Csr, Scalar, memory};

/// The factors by rows, each scaled to a largest entry of one.
pub struct DenseLu<T> {
    values: Vec<T>,
    /// The old number and the scale of each row.
    rows: Vec<(usize, f64)>,
}

impl<T: Scalar> DenseLu<T> {
    pub fn new(a: &Csr<T>) -> Result<Self> {
        let n = a.rows();
        let scale = |i: usize| {
            1.0 / a.row(i).map(|entry| entry.1.modulus()).fold(f64::MIN_POSITIVE, f64::max)
        };
        let (mut rows, mut values) =
            (Vec::from_iter((0..n).map(|i| (i, scale(i)))), memory::zeroed::<T>(n * n));
        rows.iter().for_each(|&(i, scale)| {
            a.row(i).for_each(|(j, value)| values[i * n + j] = value.scaled(scale))
        });
        for k in 0..n {
            let best = (k..n).max_by_key(|&i| values[i * n + k].modulus().to_bits()).unwrap_or(k);
            rows.swap(k, best);
            (0..n).for_each(|j| values.swap(k * n + j, best * n + j));
            let (pivot_row, later) = values[k * n..].split_at_mut(n);
            if pivot_row[k] == T::ZERO {
                return Err(Error::Singular("a diagonal block is singular".into()));
            }
            for row in later.chunks_exact_mut(n) {
                let factor = row[k].over(pivot_row[k]);
                row[k] = factor;
                (k + 1..n).for_each(|j| row[j] -= factor * pivot_row[j]);
            }
        }
        Ok(Self { values, rows })
    }

    pub fn solve(&self, b: &[T], x: &mut [T]) {
        let (n, rows) = (self.rows.len(), self.values.chunks_exact(self.rows.len()).enumerate());
        for ((i, row), &(old, scale)) in rows.clone().zip(&self.rows) {
            x[i] = (0..i).fold(b[old].scaled(scale), |rest, j| rest - row[j] * x[j]);
        }
        for (i, row) in rows.rev() {
            x[i] = (i + 1..n).fold(x[i], |rest, j| rest - row[j] * x[j]).over(row[i]);
        }
    }

    /// The same for the transpose. It overwrites `b`.
    pub fn solve_transposed(&self, b: &mut [T], x: &mut [T]) {
        let (n, rows) = (self.rows.len(), self.values.chunks_exact(self.rows.len()).enumerate());
        for (i, row) in rows.clone() {
            let known = b[i].over(row[i]);
            b[i] = known;
            (i + 1..n).for_each(|j| b[j] -= row[j] * known);
        }
        for ((i, row), &(old, scale)) in rows.zip(&self.rows).rev() {
            let known = b[i];
            x[old] = known.scaled(scale);
            (0..i).for_each(|j| b[j] -= row[j] * known);
        }
    }
}
