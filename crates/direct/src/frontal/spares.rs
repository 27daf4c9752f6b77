//! Spent arrays, kept for reuse: faulting in a fresh page costs far more than clearing an old one.

use std::sync::{Mutex, MutexGuard, PoisonError};

use rayon::prelude::*;
use sparsum_matrix::memory::Grow;
use sparsum_matrix::{Scalar, memory};

/// The allocator reuses arrays shorter than this well enough.
const SHORT: usize = 1 << 13;
/// Arrays are cleared in pieces of this length.
const PIECE: usize = 1 << 18;

pub struct Spares<T> {
    /// The oldest first.
    arrays: Mutex<Vec<Vec<T>>>,
    /// The most entries to hold.
    room: usize,
}

impl<T: Scalar> Spares<T> {
    pub fn new(bytes: u64) -> Self {
        Self { arrays: Mutex::new(Vec::new()), room: bytes as usize / size_of::<T>() }
    }

    pub fn zeroed(&self, length: usize) -> Vec<T> {
        self.filled(length, 0)
    }

    /// An array that may hold anything.
    pub fn stale(&self, length: usize) -> Vec<T> {
        self.filled(length, length)
    }

    /// Zeros, but for up to `kept` old entries.
    fn filled(&self, length: usize, kept: usize) -> Vec<T> {
        if length < SHORT {
            return memory::zeroed::<T>(length);
        }
        let mut array = self.take(length).unwrap_or_else(|| {
            // Pages that are never written cost nothing, and the next user may need a few more.
            memory::with_capacity(length + length / 4)
        });
        array.truncate(kept);
        let missing = length - array.len();
        append_zeros(&mut array, missing);
        array
    }

    fn take(&self, length: usize) -> Option<Vec<T>> {
        let mut arrays = lock(&self.arrays);
        let fits =
            (0..arrays.len()).filter(|&at| (length..3 * length).contains(&arrays[at].capacity()));
        let tightest = fits.min_by_key(|&at| arrays[at].capacity())?;
        Some(arrays.remove(tightest))
    }

    pub fn keep(&self, array: Vec<T>) {
        if (SHORT..=self.room).contains(&array.len()) {
            let mut arrays = lock(&self.arrays);
            arrays.push(array);
            let mut held: usize = arrays.iter().map(Vec::len).sum();
            while held > self.room {
                held -= arrays.remove(0).len();
            }
        }
    }
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Zeros are written even to fresh pages, which would fault twice if they were read first.
pub fn append_zeros<T: Scalar>(array: &mut Vec<T>, count: usize) {
    array.make_room(count);
    if count < 2 * PIECE {
        array.set_length(array.len() + count, T::ZERO);
    } else {
        array.par_extend(rayon::iter::repeat_n(T::ZERO, count).with_min_len(PIECE));
    }
}
