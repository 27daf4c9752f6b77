//! Approximate factors in block low-rank form: between two clusters of unknowns that lie apart, a
//! front has a block of low numerical rank. Amestoy, Ashcraft, Boiteau, Buttari, L'Excellent and
//! Weisbecker, "Improving multifrontal methods by means of block low-rank representations", 2015.

mod accumulator;
mod expansion;
mod strip;
mod sweep;
#[cfg(test)]
mod tests;

pub use accumulator::Accumulator;
use faer::{Mat, MatMut, MatRef};
use sparsum_matrix::Scalar;
pub use strip::{Packed, Short, Strip, Strips};

use crate::symbolic::Node;

/// The most unknowns in a cluster. The unit tests take small ones, to have many in small matrices.
const CLUSTER: usize = if cfg!(test) { 12 } else { 384 };

const BY_COLUMNS: &str = "blocks are stored by columns";

/// Whether a front is large enough for products of low rank to repay finding them.
pub fn is_compressed(node: &Node) -> bool {
    node.pivots as usize >= CLUSTER / 2 && (node.pivots + node.border) as usize >= 5 * CLUSTER
}

/// Whether a front is large enough to be stored in strips.
pub fn is_packed(node: &Node) -> bool {
    node.border as usize >= CLUSTER / 6 || is_compressed(node)
}

/// The most entries of such a front that stay out of the strips.
pub fn unpacked_entries(node: &Node) -> usize {
    let pivots = node.pivots as usize;
    pivots * if is_compressed(node) { pivots.min(CLUSTER) } else { pivots }
}

#[inline(always)]
fn columns<T>(matrix: MatRef<'_, T>) -> impl DoubleEndedIterator<Item = &[T]> {
    matrix.col_iter().map(|column| column.try_as_col_major().expect(BY_COLUMNS).as_slice())
}

#[inline(always)]
fn columns_mut<T>(matrix: MatMut<'_, T>) -> impl Iterator<Item = &mut [T]> {
    matrix
        .col_iter_mut()
        .map(|column| column.try_as_col_major_mut().expect(BY_COLUMNS).as_slice_mut())
}

/// A copy whose columns start on cache lines.
fn aligned<T: Scalar>(matrix: MatRef<T>) -> Mat<T> {
    let mut aligned = Mat::from_fn(matrix.nrows(), matrix.ncols(), |_, _| T::ZERO);
    copy(aligned.as_mut(), matrix);
    aligned
}

fn copy<T: Copy>(to: MatMut<T>, from: MatRef<T>) {
    columns_mut(to).zip(columns(from)).for_each(|(to, from)| to.copy_from_slice(from));
}
