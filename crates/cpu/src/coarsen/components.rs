//! Masks, singular components and their means. The parts are found by a concurrent union-find in which
//! the smallest row names its part.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};

use rayon::prelude::*;
use sparsum_backend::{NO_LABEL, Result, Subsets, ZERO_SUM};
use sparsum_matrix::Scalar;
use sparsum_matrix::memory::{self, Collect};

use super::labels::Labels;
use crate::Cpu;
use crate::matrix::Matrix;
use crate::parallel::{PIECE, for_pieces, map_ranges, rows_per_piece, tabulate};

impl Subsets for Cpu {
    fn partition<T: Scalar>(&self, mask: &Vec<T>) -> Result<[Labels; 2]> {
        Ok([false, true]
            .map(|side| Labels::number(mask.len(), |row| (mask[row] != T::ZERO) == side)))
    }

    fn singular_components<T: Scalar>(&self, a: &Matrix<T>) -> Result<Labels> {
        let a = &*a.csr;
        let rows = || (0..a.rows()).into_par_iter().with_min_len(rows_per_piece(a));
        let parents: Vec<AtomicU32> =
            memory::par_collect(rows().map(|row| AtomicU32::new(row as u32)));
        let anchored = memory::par_collect(rows().map(|row| {
            let (mut sum, mut size) = (T::ZERO, 0.0);
            let mut own = root(&parents, row as u32);
            for (column, value) in a.row(row).filter(|entry| entry.1 != T::ZERO) {
                (sum, size) = (sum + value, size + value.modulus());
                if parents[column].load(Relaxed) != own {
                    own = unite(&parents, own, column as u32);
                }
            }
            AtomicBool::new(sum.modulus() > ZERO_SUM * size)
        }));
        let roots = tabulate(a.rows(), PIECE, |row| root(&parents, row as u32));
        rows()
            .filter(|&row| anchored[row].load(Relaxed))
            .for_each(|row| anchored[roots[row] as usize].store(true, Relaxed));
        let floats = |row: usize| roots[row] as usize == row && !anchored[row].load(Relaxed);
        let Labels { of_row: of_root, count } = Labels::number(a.rows(), floats);
        Ok(Labels { of_row: tabulate(a.rows(), PIECE, |row| of_root[roots[row] as usize]), count })
    }

    fn project_out_null_space<T: Scalar>(&self, parts: &Labels, x: &mut Vec<T>) -> Result<f64> {
        // Runs of one part are summed in parallel, and then added in a fixed order.
        let runs = map_ranges(x.len(), PIECE, |rows| {
            let mut values = &x[rows.clone()];
            let runs = parts.of_row[rows].chunk_by(|a, b| a == b).map(|run| {
                let own = values.split_off(..run.len()).expect("a value for each label");
                (run[0], own.iter().fold(T::ZERO, |sum, &value| sum + value), run.len() as f64)
            });
            runs.filter(|run| run.0 != NO_LABEL).into_vec()
        });
        let mut means = memory::filled((T::ZERO, 0.0), parts.count);
        for (part, sum, size) in runs.into_iter().flatten() {
            let so_far = &mut means[part as usize];
            *so_far = (so_far.0 + sum, so_far.1 + size);
        }
        means.iter_mut().for_each(|(sum, size)| *sum = sum.scaled(1.0 / *size));
        for_pieces(x, PIECE, |rows, x| {
            for (x, &part) in x.iter_mut().zip(&parts.of_row[rows]) {
                *x -= means.get(part as usize).map_or(T::ZERO, |mean| mean.0);
            }
        });
        Ok(means
            .iter()
            .fold(0.0, |norm: f64, (mean, size)| norm.hypot(mean.modulus() * size.sqrt())))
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
