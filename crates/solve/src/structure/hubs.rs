//! Finds the few rows and columns that are so long that any product with them would be dense.

use std::collections::HashMap;

use sparsum_matrix::memory::{self, Collect};
use sparsum_matrix::{Csr, Scalar};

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

/// The numbers whose row or column has more pairs of entries than the matrix has entries, if they are few.
pub fn border<T: Scalar>(a: &Csr<T>) -> Vec<u32> {
    let limit = hub_length(a.rows(), a.entries()).max(a.entries().isqrt());
    let mut heights = memory::zeroed::<u32>(a.cols());
    a.columns().iter().for_each(|&j| heights[j as usize] += 1);
    let is_dense = |&i: &u32| a.span(i as usize).len().max(heights[i as usize] as usize) > limit;
    let border = (0..a.rows() as u32).filter(is_dense).into_vec();
    if border.len() <= MOST_IN_BORDER { border } else { Vec::new() }
}
