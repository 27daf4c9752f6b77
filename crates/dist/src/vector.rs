//! A rank's part of a vector.

use std::any::{Any, TypeId};
use std::cell::{Ref, RefCell, RefMut};

use rayon::prelude::*;
use sparsum_backend::{Borders, Result, Storage};
use sparsum_matrix::{Scalar, memory};

use crate::Dist;
use crate::patch::lengthen;

/// The share of its length that a host vector can grow by without moving. Untouched room is free.
const ROOM: usize = 4;

pub struct Vector<B: Borders, T: Scalar> {
    /// Never empty, since a device has no empty grids. Its one element may be a spare.
    inner: RefCell<B::Vector<T>>,
    pub(crate) len: usize,
}

impl<B: Borders, T: Scalar> Vector<B, T> {
    /// Whether the inner backend's vectors are plain ones, which this crate can reach into.
    pub(crate) fn is_plain() -> bool {
        TypeId::of::<B::Vector<T>>() == TypeId::of::<Vec<T>>()
    }

    pub(crate) fn zeros(backend: &B, len: usize) -> Result<Self> {
        // The backend would touch the room too.
        let x = Self {
            inner: backend.zeros(if Self::is_plain() { 1 } else { len.max(1) })?.into(),
            len,
        };
        x.if_plain(|x| {
            *x = memory::with_capacity(len + len / ROOM);
            x.par_extend(rayon::iter::repeat_n(T::ZERO, len).with_min_len(1 << 16));
        });
        x.unpad();
        Ok(x)
    }

    pub(crate) fn inner(&self) -> Ref<'_, B::Vector<T>> {
        self.inner.borrow()
    }

    pub(crate) fn inner_mut(&mut self) -> &mut B::Vector<T> {
        self.inner.get_mut()
    }

    fn if_plain(&self, change: impl FnOnce(&mut Vec<T>)) {
        (&mut *self.inner.borrow_mut() as &mut dyn Any).downcast_mut().map(change);
    }

    /// Adds zeros to a plain vector until it has this length.
    pub(crate) fn pad(&self, len: usize) {
        self.if_plain(|x| lengthen(x, len, T::ZERO));
    }

    /// For filling in the ghosts of a padded vector, which are no part of its value.
    pub(crate) fn ghosts_mut(&self) -> RefMut<'_, B::Vector<T>> {
        self.inner.borrow_mut()
    }

    pub(crate) fn unpad(&self) {
        self.if_plain(|x| {
            x.truncate(self.len);
            x.resize(self.len.max(1), T::ZERO);
        });
    }
}

impl<B: Borders> Dist<B> {
    /// The vector of the first `len` values, which are not copied if they can stay where they are.
    pub(crate) fn adopt<T: Scalar>(&self, values: Vec<T>, len: usize) -> Result<Vector<B, T>> {
        if len == 0 || !Vector::<B, T>::is_plain() {
            return self.vector(&values[..len]);
        }
        let x = Vector { len, ..self.zeros(0)? };
        x.if_plain(|x| *x = values);
        x.unpad();
        Ok(x)
    }

    /// The same for a vector of the inner backend.
    pub(crate) fn leading<T: Scalar>(&self, x: B::Vector<T>, len: usize) -> Result<Vector<B, T>> {
        let x = if Vector::<B, T>::is_plain() {
            x
        } else {
            self.alone(self.inner.resized::<T>(&x, len.max(1)))?
        };
        let x = Vector { inner: x.into(), len };
        x.unpad();
        Ok(x)
    }

    /// A copy on the inner backend, with zeros up to this length.
    pub(crate) fn padded<T: Scalar>(&self, x: &Vector<B, T>, len: usize) -> Result<B::Vector<T>> {
        self.alone(if x.len == 0 {
            self.inner.zeros(len)
        } else {
            self.inner.resized::<T>(&x.inner(), len)
        })
    }

    pub(crate) fn on_host<T: Scalar>(&self, x: &Vector<B, T>) -> Result<Vec<T>> {
        let mut values = memory::zeroed(x.len + x.len / ROOM);
        values.truncate(x.len);
        self.read_vector(x, &mut values).map(|()| values)
    }
}
