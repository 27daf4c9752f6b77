//! Dense inverses of diagonal blocks, by Gauss-Jordan exchange steps with complete pivoting.

use sparsum_backend::SMALLEST_PIVOT;
use sparsum_matrix::{Csr, Scalar};

use super::builder::build;
use super::measures::{entries_within, inverse_root, larger};
use crate::parallel::{rows_per_piece, vectorized};

const FREE: usize = usize::MAX;

pub fn invert_blocks<T: Scalar>(a: &Csr<T>, size: usize) -> Csr<T> {
    let piece = rows_per_piece(a).next_multiple_of(size);
    build(
        (a.rows(), a.rows()),
        piece,
        || (Tableau::new(size), vec![T::ZERO; size]),
        |(tableau, scales), rows, out| {
            for first in rows.step_by(size) {
                tableau.values.fill(T::ZERO);
                for (i, own) in tableau.values.chunks_mut(size).enumerate() {
                    entries_within(a, first + i, first..first + size, |j, value| {
                        own[j - first] = value
                    });
                    scales[i] = inverse_root(a, first + i, own[i]);
                }
                for (own, &scale) in tableau.values.chunks_mut(size).zip(&*scales) {
                    own.iter_mut()
                        .zip(&*scales)
                        .for_each(|(value, &right)| *value = scale * *value * right);
                }
                vectorized(
                    #[inline(always)]
                    || tableau.invert(),
                );
                for i in 0..size {
                    let entry =
                        |j| ((first + j) as u32, scales[i] * tableau.inverse(i, j) * scales[j]);
                    out.push_row((0..size).map(entry));
                }
            }
        },
    )
}

/// A square matrix in which rows and columns are exchanged pivot by pivot, without swaps.
struct Tableau<T> {
    size: usize,
    values: Vec<T>,
    pivot_row: Vec<T>,
    column_of_row: Vec<usize>,
    row_of_column: Vec<usize>,
    /// One for each column without a pivot, else zero.
    open: Vec<f64>,
}

impl<T: Scalar> Tableau<T> {
    fn new(size: usize) -> Self {
        Self {
            size,
            values: vec![T::ZERO; size * size],
            pivot_row: vec![T::ZERO; size],
            column_of_row: vec![FREE; size],
            row_of_column: vec![FREE; size],
            open: vec![1.0; size],
        }
    }

    #[inline(always)]
    fn invert(&mut self) {
        self.column_of_row.fill(FREE);
        self.row_of_column.fill(FREE);
        self.open.fill(1.0);
        while let Some((row, column)) = self.find_pivot() {
            self.exchange(row, column);
            (self.column_of_row[row], self.row_of_column[column]) = (column, row);
            self.open[column] = 0.0;
        }
    }

    /// The largest free entry, or the diagonal beside it when that is nearly as large: pivots on
    /// the diagonal keep the inverse of a singular symmetric block symmetric.
    #[inline(always)]
    fn find_pivot(&self) -> Option<(usize, usize)> {
        let size = self.size;
        let square =
            |i: usize, j: usize| self.values[i * size + j].modulus_squared() * self.open[j];
        let (mut best, mut best_row) = (0.0, 0);
        for i in (0..size).filter(|&i| self.column_of_row[i] == FREE) {
            let row = self.values[i * size..][..size].iter().zip(&self.open);
            let bits = row.map(|(value, open)| (value.modulus_squared() * open).to_bits()).max();
            let largest = f64::from_bits(bits.unwrap_or(0));
            if largest > best {
                best_row = i;
            }
            best = larger(largest, best);
        }
        if best <= SMALLEST_PIVOT * SMALLEST_PIVOT {
            return None;
        }
        if square(best_row, best_row) >= 0.25 * best {
            return Some((best_row, best_row));
        }
        (0..size).find(|&j| square(best_row, j) == best).map(|j| (best_row, j))
    }

    #[inline(always)]
    fn exchange(&mut self, row: usize, column: usize) {
        let size = self.size;
        let inverse = T::ONE.over(self.values[row * size + column]);
        for (to, &from) in self.pivot_row.iter_mut().zip(&self.values[row * size..]) {
            *to = -from * inverse;
        }
        self.pivot_row[column] = inverse;
        for values in self.values.chunks_mut(size) {
            let factor = std::mem::replace(&mut values[column], T::ZERO);
            values
                .iter_mut()
                .zip(&self.pivot_row)
                .for_each(|(value, &pivot)| *value += factor * pivot);
        }
        self.values[row * size..][..size].copy_from_slice(&self.pivot_row);
    }

    fn inverse(&self, i: usize, j: usize) -> T {
        match (self.row_of_column[i], self.column_of_row[j]) {
            (FREE, _) | (_, FREE) => T::ZERO,
            (row, column) => self.values[row * self.size + column],
        }
    }
}
