//! Loops over threads and SIMD lanes.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::Mutex;

use bytemuck::Pod;

use sparsum_matrix::memory::{self, cut};
use sparsum_matrix::parallel::{self, Grain};
use sparsum_matrix::{Csr, Scalar};

use crate::simd::prefetch::prefetch_rows;

/// Elements in one piece of a vector operation: enough to hide the cost of scheduling it.
pub const PIECE: usize = 1 << 14;

/// The bytes from which glibc takes new pages from the system, which need no clearing.
const ALWAYS_FRESH: usize = 32 << 20;

/// Runs `work` compiled for the widest vector instructions that this processor has.
#[inline(always)]
pub fn vectorized<R>(work: impl FnOnce() -> R) -> R {
    pulp::Arch::new().dispatch(work)
}

/// Calls `work(range, &mut values[range])` for consecutive pieces, in parallel.
pub fn for_pieces<T: Send>(
    values: &mut [T],
    piece: usize,
    work: impl Fn(Range<usize>, &mut [T]) + Sync,
) {
    let run =
        |(index, part): (usize, &mut [T])| work(index * piece..index * piece + part.len(), part);
    parallel::for_each(values.chunks_mut(piece).enumerate(), Grain::Even, run);
}

/// The results of `work` on consecutive ranges that cover `0..len`, in order.
pub fn map_ranges<R: Send>(
    len: usize,
    piece: usize,
    work: impl Fn(Range<usize>) -> R + Sync,
) -> Vec<R> {
    let run = |index: usize| work(index * piece..len.min((index + 1) * piece));
    parallel::map(0..len.div_ceil(piece), Grain::Even, run)
}

/// The vector of `element(i)` for `i` in `0..len`.
pub fn tabulate<T: Pod + Send>(
    len: usize,
    piece: usize,
    element: impl Fn(usize) -> T + Sync,
) -> Vec<T> {
    let mut values = memory::with_capacity(len);
    for_pieces(&mut values.spare_capacity_mut()[..len], piece, |range, part| {
        range.zip(part).for_each(|(index, value)| _ = value.write(element(index)));
    });
    // SAFETY: the pieces cover that many elements.
    unsafe { values.set_len(len) };
    values
}

/// Zeros. The allocator would clear memory that it uses again on one thread, which on many cores
/// takes longer than the work that follows.
pub fn zeros<T: Pod + Send>(len: usize) -> Vec<T> {
    if len * size_of::<T>() >= ALWAYS_FRESH {
        return memory::zeroed(len);
    }
    tabulate(len, 4 * PIECE, |_| T::zeroed())
}

/// A vector of consecutive parts, each of which `fill(its number, part)` finds cleared and in the cache.
pub fn in_parts<T: Pod + Send>(
    lengths: impl Iterator<Item = usize> + Clone,
    fill: impl Fn(usize, &mut [T]) + Sync,
) -> Vec<T> {
    let len = lengths.clone().sum();
    let mut values = memory::with_capacity(len);
    let parts = cut(values.spare_capacity_mut(), lengths);
    assert_eq!(parts.iter().map(|part| part.len()).sum::<usize>(), len);
    let least = (PIECE * parts.len() / len.max(1)).max(1);
    parallel::for_each(parts.into_iter().enumerate(), Grain::AtLeast(least), |(index, part)| {
        part.fill(MaybeUninit::zeroed());
        // SAFETY: zeros are a valid `T`.
        fill(index, unsafe { &mut *(std::ptr::from_mut(part) as *mut [T]) });
    });
    // SAFETY: the parts cover that many elements.
    unsafe { values.set_len(len) };
    values
}

/// Copies between slices of one length.
pub fn copy<T: Copy + Send + Sync>(from: &[T], to: &mut [T]) {
    assert_eq!(from.len(), to.len());
    for_pieces(to, 4 * PIECE, |range, part| part.copy_from_slice(&from[range]));
}

/// A copy that is made in parallel.
pub fn duplicate<T: Pod + Send + Sync>(from: &[T]) -> Vec<T> {
    tabulate(from.len(), 4 * PIECE, |index| from[index])
}

/// How many rows of `a` hold about one piece of entries.
pub fn rows_per_piece<T: Scalar>(a: &Csr<T>) -> usize {
    (PIECE * a.rows() / (a.entries() + a.rows() + 1)).max(1)
}

/// The least and the greatest of some columns; the wrong way round if there are none.
pub fn column_range(columns: &[u32]) -> [u32; 2] {
    vectorized(
        #[inline(always)]
        || columns.iter().fold([u32::MAX, 0], |[least, most], &j| [least.min(j), most.max(j)]),
    )
}

/// One value for each entry of `a`, written row by row by `work(row, values of that row)`.
pub fn per_entry<T: Scalar, U: Pod + Send>(
    a: &Csr<T>,
    work: impl Fn(usize, &mut [U]) + Sync,
) -> Vec<U> {
    let piece = rows_per_piece(a);
    let rows_of = |index: usize| index * piece..a.rows().min((index + 1) * piece);
    let ranges = (0..a.rows().div_ceil(piece)).map(rows_of);
    let lengths = ranges.map(|rows| a.offsets()[rows.end] - a.offsets()[rows.start]);
    in_parts(lengths, |index, mut part| {
        for row in rows_of(index) {
            prefetch_rows(a, row);
            let own = part.split_off_mut(..a.span(row).len());
            work(row, own.expect("a piece holds its rows"));
        }
    })
}

/// Scratch memory that tasks borrow, so that there are no more copies than threads.
pub struct Workspaces<W, F> {
    idle: Mutex<Vec<W>>,
    create: F,
}

impl<W, F: Fn() -> W> Workspaces<W, F> {
    pub fn new(create: F) -> Self {
        Self { idle: Mutex::default(), create }
    }

    pub fn with(&self, work: impl FnOnce(&mut W)) {
        let idle = || self.idle.lock().expect("no thread panics while it holds the lock");
        let reused = idle().pop();
        let mut workspace = reused.unwrap_or_else(&self.create);
        work(&mut workspace);
        idle().push(workspace);
    }
}
