//! Finds the few rows and columns that are so long that any product with them would be dense.

use std::collections::HashMap;

use sparsum_backend::{Backend, Shape};
use sparsum_matrix::memory::{self, Collect};
use sparsum_matrix::{Csr, Scalar};

use crate::matrices::column_numbers;
use crate::rows::RowView;

/// Each costs a vector, and an application of the preconditioner in the setup.
const MOST_IN_BORDER: usize = 48;
const SAMPLES: u32 = 128;
/// So many of those hardly share a column by chance.
const COINCIDENCE: usize = 4;

/// The length beyond which a row is far longer than a mesh would make it.
pub fn hub_length(rows: usize, entries: usize) -> usize {
    (20 * entries / rows.max(1)).max(100)
}

/// Whether a sample of the rows shows a column that a good share of them has.
pub fn has_dense_column<T: Scalar>(a: RowView<'_, T>) -> bool {
    let mut counts = HashMap::<usize, usize>::new();
    let rows = a.samples(SAMPLES, a.rows());
    rows.flat_map(|row| a.row(row).take(100)).for_each(|(j, _)| *counts.entry(j).or_default() += 1);
    counts.into_values().any(|count| count >= COINCIDENCE)
}

/// This rank's rows whose row or column has more pairs of entries than the matrix has entries, and the number of
/// such rows on all ranks, if there are a few. The `host` has the rank's whole rows of `a`.
pub fn border<B: Backend, T: Scalar>(
    backend: &B,
    a: &B::Matrix<T>,
    host: &Csr<T>,
) -> Option<(Vec<u32>, usize)> {
    let (ranks, least) = (backend.communicator(), hub_length(a.all_rows(), a.all_entries()));
    let limit = least.max(a.all_entries().isqrt());
    let mut heights = memory::zeroed::<u32>(host.cols());
    host.columns()[..a.entries()].iter().for_each(|&j| heights[j as usize] += 1);
    // Of a dense column, some rank has its share or more. Only such pieces are sent.
    let (numbers, share) = (column_numbers(backend, a), least.max(limit / ranks.ranks()));
    let pieces = numbers.into_iter().zip(heights).map(|(j, height)| [j, height as usize]);
    let mut heights = HashMap::<usize, usize>::new();
    for [j, height] in ranks.concatenate(&pieces.filter(|piece| piece[1] > share).into_vec()) {
        *heights.entry(j).or_default() += height;
    }
    let is_dense = |&i: &u32| {
        let height = heights.get(&(a.first_row() + i as usize));
        host.span(i as usize).len() > limit || height.is_some_and(|&height| height > limit)
    };
    let own = (0..a.rows() as u32).filter(is_dense).into_vec();
    let count = ranks.each_rank(own.len()).into_iter().sum();
    (1..=MOST_IN_BORDER).contains(&count).then_some((own, count))
}
