//! Diagonal scalings that bring the largest entry of each row and column to about one.
//! The symmetric one follows Bunch, "Equilibration of symmetric matrices in the max-norm", 1971.

use std::cell::OnceCell;

use rayon::prelude::*;
use sparsum_matrix::memory::{self, Collect};
use sparsum_matrix::{Csr, Scalar};

/// An entry dwarfs another that is less than this share of it.
const DWARFED: f64 = 1e-2;
/// One that is less than this share may be what rounding has left of a zero.
const NOISE: f64 = 1e-14;

/// The scaled matrix is `diag(rows) A diag(columns)`.
#[derive(Clone)]
pub struct Scaling {
    pub rows: Vec<f64>,
    pub columns: Vec<f64>,
}

impl Scaling {
    #[inline(always)]
    pub fn entry<T: Scalar>(&self, row: usize, column: usize, value: T) -> T {
        value.scaled(self.rows[row]).scaled(self.columns[column])
    }

    /// Gives a definite matrix a unit diagonal. In a saddle point matrix the rows with small
    /// diagonals are scaled last, to fit the others.
    pub fn symmetric<T: Scalar>(a: &Csr<T>) -> Self {
        let diagonal = diagonal_sizes(a);
        let mut order: Vec<u32> = (0..a.rows() as u32).into_vec();
        // Sorting by a coarse exponent keeps the pass over the matrix nearly sequential.
        memory::sort_by_key(&mut order, |&i| {
            std::cmp::Reverse(diagonal[i as usize].to_bits() >> 54)
        });
        let mut scale = memory::zeroed::<f64>(a.rows());
        let of_row = |i: usize| reciprocal(largest(a.row(i).map(|(_, v)| v.modulus())).sqrt());
        let guesses = OnceCell::<Vec<f64>>::new();
        let guess = |j: usize| guesses.get_or_init(|| (0..a.rows()).map(of_row).into_vec())[j];
        for i in order.into_iter().map(|i| i as usize) {
            // Among rows that all lack a diagonal, each would fit only those before it, and the
            // scales would grow exponentially along the graph. So they leave room for later ones.
            let scaled = |(j, value): (usize, T)| {
                let (size, own, other) = (value.modulus(), diagonal[i], diagonal[j]);
                let share = if other >= DWARFED * own { DWARFED } else { NOISE };
                let is_later_peer = scale[j] == 0.0 && own.max(other) < share * size;
                size * if is_later_peer { guess(j) } else { scale[j] }
            };
            let size = largest(a.row(i).map(scaled)).max(diagonal[i].sqrt());
            scale[i] = if size == 0.0 { of_row(i) } else { reciprocal(size) };
        }
        Self { rows: memory::copied(&scale), columns: scale }
    }

    /// Scales the rows, then the columns. Columns with a zero diagonal, such as pressures, are in
    /// units of their own, so they do not set the scale of a row that has others.
    pub fn general<T: Scalar>(a: &Csr<T>) -> Self {
        let diagonal = diagonal_sizes(a);
        let (mut rows, mut columns) =
            (memory::with_capacity(a.rows()), memory::zeroed::<f64>(a.rows()));
        for i in 0..a.rows() {
            let sizes = a.row(i).map(|(j, v)| (j, v.modulus()));
            let all = largest(sizes.clone().map(|(_, size)| size));
            let primary = largest(sizes.clone().filter(|&(j, _)| diagonal[j] > 0.0).map(|e| e.1));
            let scale = reciprocal(if primary > f64::EPSILON * all { primary } else { all });
            sizes.for_each(|(j, size)| columns[j] = f64::max(columns[j], size * scale));
            rows.push(scale);
        }
        Self { rows, columns: columns.into_iter().map(reciprocal).into_vec() }
    }
}

fn diagonal_sizes<T: Scalar>(a: &Csr<T>) -> Vec<f64> {
    let rows = (0..a.rows()).into_par_iter().with_min_len(1 << 13);
    memory::par_collect(rows.map(|i| a.get(i, i).map_or(0.0, T::modulus)))
}

fn largest(sizes: impl Iterator<Item = f64>) -> f64 {
    sizes.fold(0.0, |most, size| if size > most { size } else { most })
}

fn reciprocal(size: f64) -> f64 {
    if size.is_normal() { 1.0 / size } else { 1.0 }
}
