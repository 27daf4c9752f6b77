//! Tells from a sample how the unknowns of nodes are numbered.

use sparsum_backend::priority;
use sparsum_matrix::Scalar;

use super::blocks::{Order, fill};
use super::runs;
use crate::rows::RowView;

const SAMPLES: u32 = 128;
/// Enough to meet one face of a cube of 10⁶ nodes.
const STRETCHES: usize = 512;

/// Where the unknowns of a node stand.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    /// Side by side.
    Interleaved,
    /// Every x, then every y, then every z.
    Strided,
    /// Side by side in [runs](super::runs), of which some are short.
    Runs,
    /// Anywhere, or some nodes have fewer than others.
    Scattered,
}

impl Layout {
    /// That of a matrix whose nodes have up to `size` unknowns.
    pub fn sample<T: Scalar>(a: RowView<'_, T>, size: usize) -> Self {
        let (rows, nodes) = (a.rows(), a.rows() / size);
        if runs::are_usual(a, size, &|_| true) {
            let is_even = rows.is_multiple_of(size)
                && stretches(nodes).filter(|node| runs::is_shifted(a, node * size, size)).count()
                    == 0;
            return if is_even { Self::Interleaved } else { Self::Runs };
        }
        if !rows.is_multiple_of(size) {
            return Self::Scattered;
        }
        // This reads a few rows for each sample, where the search for twins reads all of its neighbours.
        let are_twins = |step: usize| {
            let differing = (0..SAMPLES).filter(|&k| {
                let first = priority(k) as usize % nodes * if step == 1 { size } else { 1 };
                (1..size).filter(|k| a.slices(first + k * step).0 != a.slices(first).0).count() > 0
            });
            differing.count() == 0
        };
        match [1, nodes].map(are_twins) {
            [true, _] => return Self::side_by_side(a, size),
            [_, true] => return Self::Strided,
            _ => {}
        }
        let twins = (0..SAMPLES).map(|k| Vec::from_iter(a.twins(priority(k) as usize % rows)));
        let whole: Vec<_> = twins.filter(|twins| twins.len() == size).collect();
        if 3 * whole.len() < SAMPLES as usize {
            // Entries that cancel were left out, or several nodes share their neighbours.
            let fill = |order| fill(a, rows, size, size, order);
            let is_strided = fill(Order::ByComponent) > fill(Order::ByNode);
            return if is_strided { Self::Strided } else { Self::Interleaved };
        }
        let all_share = |node: &dyn Fn(usize) -> usize| {
            whole.iter().all(|twins| twins.iter().all(|&row| node(row) == node(twins[0])))
        };
        if all_share(&|row| row / size) {
            Self::side_by_side(a, size)
        } else if all_share(&|row| row % nodes) {
            Self::Strided
        } else {
            Self::Scattered
        }
    }

    /// That of a matrix whose nodes mostly stand in their places.
    fn side_by_side<T: Scalar>(a: RowView<'_, T>, size: usize) -> Self {
        let are_twins = |i: usize, j: usize| a.slices(i).0 == a.slices(j).0;
        let shifted = stretches(a.rows() / size).filter(|node| {
            let (first, last) = (node * size, node * size + size - 1);
            !are_twins(first, last)
                && (first > 0 && are_twins(first - 1, first)
                    || last + 1 < a.rows() && are_twins(last, last + 1))
        });
        if shifted.count() == 0 { Self::Interleaved } else { Self::Scattered }
    }
}

/// A node from each stretch of the numbering. Supports that remove a multiple of a node's unknowns shift only the
/// rows between them.
fn stretches(nodes: usize) -> impl Iterator<Item = usize> {
    (0..STRETCHES).map(move |k| (k * nodes + priority(k as u32) as usize % nodes) / STRETCHES)
}
