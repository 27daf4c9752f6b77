//! Allocation of large arrays.
//!
//! The first touch of fresh memory costs many times a streaming pass, mostly in page faults.
//! Huge pages take 512 times fewer of them.

use bytemuck::Zeroable;

use crate::os::{self, prefer_huge_pages};

/// The bytes that this process can still use, or `None` where the system does not tell.
pub fn available() -> Option<u64> {
    os::free_on_machine().into_iter().chain(os::free_under_ulimits()).min()
}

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
