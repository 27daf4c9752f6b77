//! Requests for memory that a loop will soon read.

use std::mem::MaybeUninit;

use sparsum_matrix::{Csr, Scalar};

/// How many bytes ahead a stream is requested from memory.
pub const AHEAD: usize = 6144;

/// Asks for an element to be brought into the cache. The index may lie outside the slice.
#[inline(always)]
pub fn prefetch<T>(values: &[T], index: usize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch reads nothing and never faults.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(values.as_ptr().wrapping_add(index).cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = (values, index);
}

/// Asks for what a walk through the rows will soon come to. The hardware's own prefetching falls
/// behind in loops that do much else.
#[inline(always)]
pub fn prefetch_rows<T: Scalar>(a: &Csr<T>, row: usize) {
    let entry = a.offsets()[row] + AHEAD / 16;
    prefetch(a.columns(), entry);
    prefetch(a.values(), entry);
    prefetch(a.values(), entry + 8);
}

/// Asks for all of a large element.
#[inline(always)]
pub fn prefetch_whole<T>(values: &[T], index: usize) {
    // SAFETY: any memory is a slice of bytes that may be uninitialised.
    let bytes: &[MaybeUninit<u8>] =
        unsafe { std::slice::from_raw_parts(values.as_ptr().cast(), size_of_val(values)) };
    (0..size_of::<T>()).step_by(64).for_each(|byte| prefetch(bytes, index * size_of::<T>() + byte));
}

/// The rows of a list lie far apart, so each is requested well before its turn, and then its neighbours'
/// state, which begins at row `first`.
#[inline(always)]
pub fn prefetch_listed<T: Scalar, S>(
    a: &Csr<T>,
    links: &[u8],
    (state, first): (&[S], usize),
    rest: &[u32],
) {
    let row = |distance: usize| rest[distance.min(rest.len() - 1)] as usize;
    prefetch(a.offsets(), row(24));
    prefetch(a.columns(), a.offsets()[row(12)]);
    prefetch(links, a.offsets()[row(12)]);
    a.columns()[a.span(row(4))]
        .iter()
        .for_each(|&j| prefetch(state, (j as usize).wrapping_sub(first)));
}
