//! Allocation of large arrays.
//!
//! One that fails unwinds to the nearest [`catch`], without a panic's message. So kernels return no
//! errors, and a failure crosses threads as rayon carries it. Every array that grows with the matrix
//! must be made here.
//!
//! The first touch of fresh memory costs many times a streaming pass, mostly in page faults.
//! Huge pages take 512 times fewer of them.

use std::alloc::{Layout, handle_alloc_error};
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bytemuck::Zeroable;
use rayon::prelude::*;

use crate::os::{self, prefer_huge_pages};
use crate::parallel::{self, Grain};

/// Requests from this size up are compared with the memory that is really there, because Linux
/// would grant them and kill the process later.
pub const CHECKED_BYTES: usize = 64 << 20;

/// The calls of [`catch`] that are running, on any thread.
static CATCHERS: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static IS_ASKING: Cell<bool> = const { Cell::new(false) };
}

/// An allocation that failed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("not enough memory for another {} MB: free some, or raise the job's memory limit", .bytes.div_ceil(1_000_000))]
pub struct Shortage {
    /// Its size.
    pub bytes: usize,
}

/// The bytes that this process can still use, or `None` where the system does not tell.
pub fn available() -> Option<u64> {
    os::free_on_machine().into_iter().chain(os::free_under_ulimits()).min()
}

/// Runs `work`, or as much of it as there is memory for. What it was changing may be left half done.
pub fn catch<R>(work: impl FnOnce() -> R) -> Result<R, Shortage> {
    CATCHERS.fetch_add(1, Relaxed);
    let result = catch_unwind(AssertUnwindSafe(work));
    CATCHERS.fetch_sub(1, Relaxed);
    result.map_err(|payload| *payload.downcast().unwrap_or_else(|panic| resume_unwind(panic)))
}

/// For a global allocator: whether the request that it is serving has been checked, and may fail.
pub fn may_fail() -> bool {
    IS_ASKING.get()
}

/// Makes a request for `bytes`, of which `more` are new.
#[inline]
fn ask<V>([bytes, more]: [usize; 2], allocate: impl FnOnce() -> Option<V>) -> V {
    crate::interrupt::checkpoint();
    if more >= CHECKED_BYTES && available().is_some_and(|free| free < more as u64) {
        fail(bytes);
    }
    IS_ASKING.set(true);
    let granted = allocate();
    IS_ASKING.set(false);
    granted.unwrap_or_else(|| fail(bytes))
}

#[cold]
fn fail(bytes: usize) -> ! {
    if CATCHERS.load(Relaxed) == 0 {
        handle_alloc_error(Layout::array::<u8>(bytes).unwrap_or(Layout::new::<u8>()));
    }
    resume_unwind(Box::new(Shortage { bytes }))
}

/// Runs the fallible allocation of another library, which asks for `bytes`.
pub fn foreign<V, E>(bytes: usize, allocate: impl FnOnce() -> Result<V, E>) -> V {
    ask([bytes; 2], || allocate().ok())
}

/// A vector of zeros whose pages are not yet touched, so that threads can fault them in.
pub fn zeroed<T: Zeroable>(len: usize) -> Vec<T> {
    let vector = foreign(len.saturating_mul(size_of::<T>()), || bytemuck::try_zeroed_vec(len));
    prefer_huge_pages(&vector);
    vector
}

/// An empty vector with room for `capacity` elements.
pub fn with_capacity<T>(capacity: usize) -> Vec<T> {
    let mut vector = Vec::new();
    grow_to(&mut vector, capacity);
    prefer_huge_pages(&vector);
    vector
}

fn grow_to<T>(vector: &mut Vec<T>, capacity: usize) {
    let sizes =
        [capacity, capacity - vector.capacity()].map(|len| len.saturating_mul(size_of::<T>()));
    ask(sizes, || vector.try_reserve_exact(capacity - vector.len()).ok());
}

/// `vec![value; len]`.
pub fn filled<T: Clone>(value: T, len: usize) -> Vec<T> {
    let mut vector = with_capacity(len);
    vector.resize(len, value);
    vector
}

/// `items.to_vec()`.
pub fn copied<T: Clone>(items: &[T]) -> Vec<T> {
    let mut vector = with_capacity(items.len());
    vector.extend_from_slice(items);
    vector
}

/// The same as `collect`, in parallel.
pub fn par_collect<T: Send>(items: impl IndexedParallelIterator<Item = T>) -> Vec<T> {
    let mut vector = with_capacity(items.len());
    items.collect_into_vec(&mut vector);
    vector
}

/// `parts.concat()`, in parallel. Clearing the room first would take one thread as long again.
pub fn concatenated<T: Copy + Send + Sync>(parts: &[&[T]]) -> Vec<T> {
    let len = parts.iter().map(|part| part.len()).sum();
    let mut all = with_capacity(len);
    let rooms = cut(all.spare_capacity_mut(), parts.iter().map(|part| part.len()));
    parallel::for_each(rooms.into_iter().zip(parts), Grain::Small, |(room, part)| {
        room.iter_mut().zip(*part).for_each(|(place, &item)| _ = place.write(item));
    });
    // SAFETY: the parts cover that many elements.
    unsafe { all.set_len(len) };
    all
}

/// `sort_by_key`, which would ask for its scratch memory elsewhere.
pub fn sort_by_key<T: Copy, K: Ord + Copy>(items: &mut [T], key: impl Fn(&T) -> K) {
    let mut keyed =
        items.iter().zip(0u32..).map(|(item, place)| ((key(item), place), *item)).into_vec();
    keyed.sort_unstable_by_key(|entry| entry.0);
    items.iter_mut().zip(keyed).for_each(|(item, entry)| *item = entry.1);
}

/// `collect` for an array that may be large.
pub trait Collect: Iterator + Sized {
    /// The items in a vector.
    fn into_vec(self) -> Vec<Self::Item> {
        let mut vector = with_capacity(self.size_hint().0);
        vector.append_all(self);
        vector
    }
}

impl<I: Iterator> Collect for I {}

/// The growth of a vector that may become large.
pub trait Grow<T> {
    /// `reserve`.
    fn make_room(&mut self, more: usize);
    /// `push`.
    fn append_one(&mut self, item: T);
    /// `extend`.
    fn append_all(&mut self, items: impl IntoIterator<Item = T>);
    /// `extend_from_slice`.
    fn append_slice(&mut self, items: &[T])
    where
        T: Clone;
    /// `resize`.
    fn set_length(&mut self, len: usize, value: T)
    where
        T: Clone;
}

impl<T> Grow<T> for Vec<T> {
    #[inline(always)]
    fn make_room(&mut self, more: usize) {
        #[cold]
        fn double<T>(vector: &mut Vec<T>, more: usize) {
            grow_to(vector, vector.len().saturating_add(more).max(2 * vector.capacity()).max(4));
        }
        if self.capacity() - self.len() < more {
            double(self, more);
        }
    }

    #[inline(always)]
    fn append_one(&mut self, item: T) {
        self.make_room(1);
        self.push(item);
    }

    #[inline(always)]
    fn append_all(&mut self, items: impl IntoIterator<Item = T>) {
        let items = items.into_iter();
        match items.size_hint() {
            (least, Some(most)) if least == most || most <= self.capacity() - self.len() => {
                self.make_room(most);
                self.extend(items);
            }
            _ => items.for_each(|item| self.append_one(item)),
        }
    }

    #[inline(always)]
    fn append_slice(&mut self, items: &[T])
    where
        T: Clone,
    {
        self.make_room(items.len());
        self.extend_from_slice(items);
    }

    #[inline(always)]
    fn set_length(&mut self, len: usize, value: T)
    where
        T: Clone,
    {
        self.make_room(len.saturating_sub(self.len()));
        self.resize(len, value);
    }
}

/// Asks memory for what lies `distance` bytes on from `values`. Columns are too short for the
/// processor to foresee that by itself.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
pub fn prefetch<T>(values: &[T], distance: isize) {
    #[cfg(target_arch = "x86_64")]
    for at in (0..size_of_val(values)).step_by(64) {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        let address = values.as_ptr().cast::<i8>().wrapping_add(at).wrapping_offset(distance);
        // SAFETY: a prefetch reads nothing, and takes any address.
        unsafe { _mm_prefetch::<_MM_HINT_T1>(address) };
    }
}

/// Cuts the front of `values` into consecutive parts of the given lengths.
pub fn cut<T>(mut values: &mut [T], lengths: impl IntoIterator<Item = usize>) -> Vec<&mut [T]> {
    let take = |length| values.split_off_mut(..length).expect("the parts fit in the slice");
    let lengths = lengths.into_iter();
    let mut parts = with_capacity(lengths.size_hint().0);
    parts.extend(lengths.map(take));
    parts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shortage_on_any_thread_is_caught_and_a_panic_is_not() {
        let huge = || zeroed::<u64>(1 << 55).len();
        assert_eq!(catch(|| rayon::join(|| 0, huge)), Err(Shortage { bytes: 1 << 58 }));
        assert!(catch(|| vec![0u8].make_room(usize::MAX)).is_err());
        assert!(catch_unwind(|| catch(|| resume_unwind(Box::new("another cause")))).is_err());
    }
}
