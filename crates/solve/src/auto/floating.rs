//! The connected parts of a matrix on which every row sums to zero: each has the constant as a
//! null vector. Found by a concurrent union-find in which the smallest row names its part.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use rayon::prelude::*;
use sparsum_matrix::{Csr, Scalar};

use crate::cpu::parallel::{PIECE, for_pieces, map_ranges, rows_per_piece, tabulate};
use crate::seam::NO_LABEL;

/// The share of a row that its sum may be when it was zero before rounding and printing.
const ROUNDING: f64 = 2e-14;

pub struct Floating {
    /// The floating part of each row, or [`NO_LABEL`].
    part_of: Vec<u32>,
    sizes: Vec<usize>,
}

impl Floating {
    pub fn find<T: Scalar>(a: &Csr<T>) -> Self {
        let rows = || (0..a.rows()).into_par_iter().with_min_len(rows_per_piece(a));
        let parents: Vec<AtomicU32> = rows().map(|row| AtomicU32::new(row as u32)).collect();
        let anchored: Vec<AtomicBool> = rows()
            .map(|row| {
                let (mut sum, mut size) = (T::ZERO, 0.0);
                let mut own = root(&parents, row as u32);
                for (column, value) in a.row(row).filter(|entry| entry.1 != T::ZERO) {
                    (sum, size) = (sum + value, size + value.modulus());
                    if parents[column].load(Relaxed) != own {
                        own = unite(&parents, own, column as u32);
                    }
                }
                AtomicBool::new(sum.modulus() > ROUNDING * size)
            })
            .collect();
        let roots = tabulate(a.rows(), PIECE, |row| root(&parents, row as u32));
        rows()
            .filter(|&row| anchored[row].load(Relaxed))
            .for_each(|row| anchored[roots[row] as usize].store(true, Relaxed));
        let floating: Vec<usize> = rows()
            .filter(|&row| roots[row] as usize == row && !anchored[row].load(Relaxed))
            .collect();
        floating
            .iter()
            .enumerate()
            .for_each(|(part, &row)| parents[row].store(part as u32, Relaxed));
        let part_of = tabulate(a.rows(), PIECE, |row| {
            let root = roots[row] as usize;
            if anchored[root].load(Relaxed) { NO_LABEL } else { parents[root].load(Relaxed) }
        });
        let mut found = Self { part_of, sizes: vec![1; floating.len()] };
        found.sizes = found.sums(|_| 1.0).into_iter().map(|size: f64| size as usize).collect();
        found
    }

    pub fn count(&self) -> usize {
        self.sizes.len()
    }

    /// The sum of `term(row)` over each part, added in a fixed order.
    fn sums<T: Scalar>(&self, term: impl Fn(usize) -> T + Sync) -> Vec<T> {
        let runs = map_ranges(self.part_of.len(), PIECE, |rows| {
            let mut first = rows.start;
            let runs = self.part_of[rows].chunk_by(|a, b| a == b).map(|run| {
                first += run.len();
                (run[0], (first - run.len()..first).fold(T::ZERO, |sum, row| sum + term(row)))
            });
            runs.filter(|run| run.0 != NO_LABEL).collect::<Vec<_>>()
        });
        let mut sums = vec![T::ZERO; self.count()];
        runs.into_iter().flatten().for_each(|(part, sum)| sums[part as usize] += sum);
        sums
    }

    /// The mean of `x` on each part.
    pub fn means<T: Scalar>(&self, x: &[T]) -> Vec<T> {
        let sums = self.sums(|row| x[row]).into_iter().zip(&self.sizes);
        sums.map(|(sum, &size)| sum.scaled(1.0 / size as f64)).collect()
    }

    /// The norm of the vector that is `scale` times its mean on each part.
    pub fn norm_of<T: Scalar>(&self, means: &[T], scale: f64) -> f64 {
        let squares = means
            .iter()
            .zip(&self.sizes)
            .map(|(mean, &size)| mean.scaled(scale).modulus_squared() * size as f64);
        squares.sum::<f64>().sqrt()
    }

    /// Gives each part a mean of zero.
    pub fn centre<T: Scalar>(&self, x: &mut [T]) {
        self.remove(&self.means(x), 1.0, x);
    }

    /// `x = scale (x - means)`.
    pub fn remove<T: Scalar>(&self, means: &[T], scale: f64, x: &mut [T]) {
        for_pieces(x, PIECE, |rows, x| {
            for (x, &part) in x.iter_mut().zip(&self.part_of[rows]) {
                *x = (*x - means.get(part as usize).copied().unwrap_or(T::ZERO)).scaled(scale);
            }
        });
    }
}

fn root(parents: &[AtomicU32], mut row: u32) -> u32 {
    let mut parent = parents[row as usize].load(Relaxed);
    while parent != row {
        // Any ancestor is a valid parent, so shortening the path needs no lock.
        let grandparent = parents[parent as usize].load(Relaxed);
        if grandparent != parent {
            parents[row as usize].store(grandparent, Relaxed);
        }
        (row, parent) = (parent, grandparent);
    }
    row
}

/// Joins two parts and returns the root of the whole.
fn unite(parents: &[AtomicU32], mut a: u32, mut b: u32) -> u32 {
    loop {
        (a, b) = (root(parents, a), root(parents, b));
        let (low, high) = (a.min(b), a.max(b));
        if low == high
            || parents[high as usize].compare_exchange(high, low, Relaxed, Relaxed).is_ok()
        {
            return low;
        }
    }
}
