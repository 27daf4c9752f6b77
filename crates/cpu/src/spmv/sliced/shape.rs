//! The sizes of slices and windows.

use sparsum_matrix::{Csr, Scalar};

use crate::simd::prefetch::prefetch;

/// Rows in a slice: one row to a SIMD lane.
pub const LANES: usize = 16;
/// Rows in a window, inside which rows may be sorted by length.
pub const WINDOW: usize = 256;
pub const SLICES: usize = WINDOW / LANES;

/// Asks for the columns or the values of the rows that are in the place of a slice before sorting.
#[inline(always)]
pub fn prefetch_slice<T: Scalar, E>(a: &Csr<T>, entries: &[E], index: usize, position: usize) {
    let first = index * WINDOW + position * LANES;
    if let Some(ends) = a.offsets().get(first..=first + LANES) {
        (ends[0]..ends[LANES]).step_by(64 / size_of::<E>()).for_each(|at| prefetch(entries, at));
    }
}
