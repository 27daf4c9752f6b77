//! Allocation of large arrays.
//!
//! The first touch of fresh memory costs many times a streaming pass, mostly in page faults.
//! Huge pages take 512 times fewer of them.

use bytemuck::Zeroable;

pub use crate::limits::{available, free_under_ulimits};

/// A vector of zeros whose pages are not yet touched, so that threads can fault them in.
pub fn zeroed<T: Zeroable>(len: usize) -> Vec<T> {
    let vector = bytemuck::zeroed_vec(len);
    prefer_huge_pages(&vector);
    vector
}

/// An empty vector with room for `capacity` elements.
pub fn with_capacity<T>(capacity: usize) -> Vec<T> {
    let vector = Vec::with_capacity(capacity);
    prefer_huge_pages(&vector);
    vector
}

/// Cuts the front of `values` into consecutive parts of the given lengths.
pub fn cut<T>(mut values: &mut [T], lengths: impl IntoIterator<Item = usize>) -> Vec<&mut [T]> {
    let take = |length| values.split_off_mut(..length).expect("the parts fit in the slice");
    lengths.into_iter().map(take).collect()
}

#[cfg(target_os = "linux")]
fn prefer_huge_pages<T>(vector: &Vec<T>) {
    const HUGE_PAGE: usize = 2 << 20;
    let start = vector.as_ptr() as usize;
    let end = start + vector.capacity() * size_of::<T>();
    let (first, last) = (start.next_multiple_of(HUGE_PAGE), end / HUGE_PAGE * HUGE_PAGE);
    if first < last {
        // SAFETY: the range lies inside the allocation, and the advice changes no contents.
        unsafe { libc::madvise(first as *mut libc::c_void, last - first, libc::MADV_HUGEPAGE) };
    }
}

#[cfg(not(target_os = "linux"))]
fn prefer_huge_pages<T>(_: &Vec<T>) {}
