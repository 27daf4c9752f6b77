//! Vectors that one solve leaves to the next.
//!
//! The C library gives so much freed memory back to the system, and faulting it in again takes a quarter
//! of a short solve. A device has a pool of its own.

use std::cell::RefCell;

use sparsum_backend::{Backend, Result};
use sparsum_matrix::Scalar;

/// As many as BiCGStab iterates in.
const MOST: usize = 7;

pub struct Spares<B: Backend, T: Scalar> {
    /// Absent while nothing is kept.
    idle: Option<RefCell<Vec<B::Vector<T>>>>,
}

impl<B: Backend, T: Scalar> Default for Spares<B, T> {
    fn default() -> Self {
        Self { idle: None }
    }
}

impl<B: Backend, T: Scalar> Spares<B, T> {
    pub fn begin_to_keep(&mut self) {
        if B::IS_HOST && !B::IS_SPREAD {
            self.idle.get_or_insert_default();
        }
    }

    /// A vector that holds anything.
    pub fn take(&self, backend: &B, rows: usize) -> Result<B::Vector<T>> {
        let idle = self.idle.as_ref().and_then(|idle| idle.borrow_mut().pop());
        idle.map_or_else(|| backend.zeros(rows), Ok)
    }

    pub fn take_zeros(&self, backend: &B, rows: usize) -> Result<B::Vector<T>> {
        let mut idle = self.idle.as_ref().and_then(|idle| idle.borrow_mut().pop());
        idle.iter_mut().for_each(|idle| backend.fill(idle, T::ZERO));
        idle.map_or_else(|| backend.zeros(rows), Ok)
    }

    /// All that it has, as zeros.
    pub fn take_idle(&self, backend: &B) -> Vec<B::Vector<T>> {
        let mut taken = self.idle.as_ref().map(RefCell::take).unwrap_or_default();
        taken.iter_mut().for_each(|vector| backend.fill(vector, T::ZERO));
        taken
    }

    pub fn give(&self, vectors: impl IntoIterator<Item = B::Vector<T>>) {
        if let Some(mut idle) = self.idle.as_ref().map(RefCell::borrow_mut) {
            idle.extend(vectors);
            idle.truncate(MOST);
        }
    }
}
