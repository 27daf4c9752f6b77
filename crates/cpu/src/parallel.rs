//! Loops over threads and SIMD lanes.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::Mutex;

use bytemuck::Pod;

use sparsum_matrix::memory::{self, cut};
use sparsum_matrix::parallel::{self, Grain};
use sparsum_matrix::{Csr, Scalar};

use crate::simd::prefetch::{AHEAD, prefetch, prefetch_rows};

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
    parallel::for_each(values.chunks_mut(piece).enumerate(), Grain::Small, run);
}

/// The results of `work` on consecutive ranges that cover `0..len`, in order.
pub fn map_ranges<R: Send>(
    len: usize,
    piece: usize,
    work: impl Fn(Range<usize>) -> R + Sync,
) -> Vec<R> {
    let run = |index: usize| work(index * piece..len.min((index + 1) * piece));
    parallel::map(0..len.div_ceil(piece), Grain::Small, run)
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
    parallel::for_each(parts.into_iter().enumerate(), Grain::Runs(least), |(index, part)| {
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
        || {
            let (mut least, mut most) = (u32::MAX, 0);
            for run in columns.chunks(256) {
                (0..run.len()).step_by(16).for_each(|line| prefetch(run, line + AHEAD / 4));
                for &j in run {
                    (least, most) = (least.min(j), most.max(j));
                }
            }
            [least, most]
        },
    )
}

/// The numbers that pass, found without a branch on each.
#[inline(always)]
pub fn list_where(
    numbers: impl ExactSizeIterator<Item = usize>,
    passes: impl Fn(usize) -> bool,
) -> Vec<u32> {
    let (mut list, mut len) = (memory::zeroed(numbers.len() + 1), 0);
    for number in numbers {
        list[len] = number as u32;
        len += usize::from(passes(number));
    }
    memory::copied(&list[..len])
}

/// [`Vec::retain`] without a branch on each item.
#[inline(always)]
pub fn retain<T: Copy>(list: &mut Vec<T>, keeps: impl Fn(T) -> bool) {
    let mut len = 0;
    for place in 0..list.len() {
        let item = list[place];
        list[len] = item;
        len += usize::from(keeps(item));
    }
    list.truncate(len);
}

/// The row of each entry of some rows. With it, one loop can go over all their entries.
#[inline(always)]
pub fn rows_of_entries<T: Scalar>(a: &Csr<T>, rows: Range<usize>) -> impl Iterator<Item = u32> {
    let ends = &a.offsets()[rows.start..=rows.end];
    let (mut ended, mut row) = (vec![0u32; ends[rows.len()] - ends[0] + 1], rows.start as u32);
    ends[1..].iter().for_each(|end| ended[end - ends[0]] += 1);
    ended.into_iter().map(move |ended| {
        row += ended;
        row
    })
}

/// One value for each entry of `a`, written by `work(rows, values of those rows)`.
pub fn by_pieces<T: Scalar, U: Pod + Send>(
    a: &Csr<T>,
    work: impl Fn(Range<usize>, &mut [U]) + Sync,
) -> Vec<U> {
    let piece = rows_per_piece(a);
    let rows_of = |index: usize| index * piece..a.rows().min((index + 1) * piece);
    let ranges = (0..a.rows().div_ceil(piece)).map(rows_of);
    let lengths = ranges.map(|rows| a.offsets()[rows.end] - a.offsets()[rows.start]);
    in_parts(lengths, |index, part| work(rows_of(index), part))
}

/// The same, row by row.
pub fn per_entry<T: Scalar, U: Pod + Send>(
    a: &Csr<T>,
    work: impl Fn(usize, &mut [U]) + Sync,
) -> Vec<U> {
    by_pieces(a, |rows, mut part| {
        for row in rows {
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
