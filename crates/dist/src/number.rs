//! Scalars on the host, which are summed over the ranks only when one is needed. All that wait by then share one reduction.

use std::marker::PhantomData;
use std::sync::{Arc, Mutex};

use sparsum_matrix::Scalar;

use crate::{World, lock};

#[derive(Default)]
struct Slot {
    parts: [f64; 2],
    /// Whether that is only this rank's share.
    is_partial: bool,
    is_listed: bool,
}

pub struct Number<T>(Arc<Mutex<Slot>>, PhantomData<T>);

/// The numbers that have been given a share since the last reduction.
#[derive(Default)]
pub struct Pending(Mutex<Vec<Arc<Mutex<Slot>>>>);

impl<T: Scalar> Number<T> {
    pub(crate) fn zero() -> Self {
        Self(Arc::default(), PhantomData)
    }

    pub(crate) fn set(&self, value: T) {
        let slot = &mut *lock(&self.0);
        (slot.parts, slot.is_partial) = ([value.re(), value.im()], false);
    }

    pub(crate) fn set_share(&self, own: T, pending: &Pending) {
        let slot = &mut *lock(&self.0);
        (slot.parts, slot.is_partial) = ([own.re(), own.im()], true);
        if !std::mem::replace(&mut slot.is_listed, true) {
            lock(&pending.0).push(self.0.clone());
        }
    }

    pub(crate) fn get(&self, world: &World, pending: &Pending) -> T {
        if lock(&self.0).is_partial {
            let slots = std::mem::take(&mut *lock(&pending.0));
            let sums = world
                .sums(Vec::from_iter(slots.iter().map(|slot| lock(slot).parts)).as_flattened());
            for (slot, &sum) in slots.iter().zip(sums.as_chunks().0) {
                let slot = &mut *lock(slot);
                *slot = Slot {
                    parts: if slot.is_partial { sum } else { slot.parts },
                    ..Slot::default()
                };
            }
        }
        let [re, im] = lock(&self.0).parts;
        T::from_parts(re, im)
    }
}
