//! Measures of single rows.

use sparsum_matrix::{Csr, Scalar};

use crate::simd::prefetch::{prefetch, prefetch_rows};

/// The larger of two numbers, without the cost of handling NaN.
#[inline(always)]
pub fn larger(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}

/// One or zero, without a branch that could be mispredicted.
#[inline(always)]
pub fn as_factor(is_set: bool) -> f64 {
    [0.0, 1.0][usize::from(is_set)]
}

/// Entries that are taken at a time from a long row.
pub const GROUP: usize = 16;

/// The entries of a row whose columns lie in a range, found a group at a time.
#[inline(always)]
pub fn entries_within<T: Scalar>(
    a: &Csr<T>,
    row: usize,
    range: std::ops::Range<usize>,
    mut take: impl FnMut(usize, T),
) {
    let (columns, values) = (&a.columns()[a.span(row)], &a.values()[a.span(row)]);
    // Those entries mostly lie in the middle of their row, and each would be a miss.
    if let Some(&[start, end]) = a.offsets().get(row + 8..).and_then(<[_]>::first_chunk) {
        prefetch(a.values(), start.midpoint(end));
    }
    let is_within = |&j: &u32| j.wrapping_sub(range.start as u32) < range.len() as u32;
    let mut scan = |first: usize, group: &[u32]| {
        for (place, j) in (first..).zip(group).filter(|entry| is_within(entry.1)) {
            take(*j as usize, values[place]);
        }
    };
    let (groups, rest) = columns.as_chunks::<GROUP>();
    for (first, group) in (0..).step_by(GROUP).zip(groups) {
        if group.iter().fold(false, |any, j| any | is_within(j)) {
            scan(first, group);
        }
    }
    scan(GROUP * groups.len(), rest);
}

#[inline(always)]
pub fn diagonal_entry<T: Scalar>(a: &Csr<T>, row: usize) -> T {
    if a.span(row).len() < 2 * GROUP {
        prefetch_rows(a, row);
        return a.row(row).find(|&(column, _)| column == row).map_or(T::ZERO, |(_, value)| value);
    }
    let mut diagonal = T::ZERO;
    entries_within(a, row, row..row + 1, |_, value| diagonal = value);
    diagonal
}

/// [`InverseRoot`](sparsum_backend::Diagonal::InverseRoot) of a row with the given diagonal.
#[inline(always)]
pub fn inverse_root<T: Scalar>(a: &Csr<T>, row: usize, diagonal: T) -> T {
    let largest = || a.row(row).map(|(_, value)| value.modulus()).fold(0.0, larger);
    let size = if diagonal == T::ZERO { largest() } else { diagonal.modulus() };
    T::from_real(size.sqrt().inverse_or_zero())
}
