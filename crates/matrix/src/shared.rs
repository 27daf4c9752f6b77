//! An array that several matrices share, or that another program lends.

use std::fmt;
use std::ops::Deref;
use std::ptr::NonNull;
use std::sync::Arc;

use crate::memory;

/// Clones share the elements, and a change copies them first unless nobody else can see it.
#[derive(Clone)]
pub struct Shared<T> {
    items: NonNull<[T]>,
    /// Absent where the elements are lent.
    owner: Option<Arc<Vec<T>>>,
}

// SAFETY: it acts as an `Arc<Vec<T>>` or as a `&[T]`.
unsafe impl<T: Send + Sync> Send for Shared<T> {}
// SAFETY: likewise.
unsafe impl<T: Send + Sync> Sync for Shared<T> {}

impl<T> From<Vec<T>> for Shared<T> {
    fn from(items: Vec<T>) -> Self {
        let owner = Arc::new(items);
        Self { items: owner.as_slice().into(), owner: Some(owner) }
    }
}

impl<T: Copy> Shared<T> {
    /// Reads the elements where they are.
    ///
    /// # Safety
    /// They must stay there, unchanged, whenever the result or a clone of it is read.
    pub unsafe fn lent(items: &[T]) -> Self {
        Self { items: items.into(), owner: None }
    }

    pub(crate) fn make_mut(&mut self) -> &mut [T] {
        if self.owner.as_mut().and_then(Arc::get_mut).is_none() {
            *self = memory::copied(self).into();
        }
        let own = self.owner.as_mut().and_then(Arc::get_mut).expect("it was just copied");
        self.items = own.as_mut_slice().into();
        // SAFETY: the vector has no other owner, and the result borrows `self`.
        unsafe { self.items.as_mut() }
    }

    pub(crate) fn into_vec(self) -> Vec<T> {
        match self.owner {
            Some(owner) => Arc::try_unwrap(owner).unwrap_or_else(|owner| memory::copied(&owner)),
            None => memory::copied(&self),
        }
    }
}

impl<T> Deref for Shared<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        // SAFETY: the owner keeps the elements alive and unchanged, or the lender does.
        unsafe { self.items.as_ref() }
    }
}

impl<T: PartialEq> PartialEq for Shared<T> {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl<T: fmt::Debug> fmt::Debug for Shared<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}
