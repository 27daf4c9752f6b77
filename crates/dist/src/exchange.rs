//! The way of a vector's shared elements from the inner backend to the neighbours, and of the ghosts back.

use std::sync::MutexGuard;

use sparsum_backend::{Borders, Result};
use sparsum_matrix::Scalar;

use crate::backend::SharedBuffers;
use crate::halo::Halo;
use crate::session::reads_devices;
use crate::vector::Vector;
use crate::{Dist, lock};

/// Pinning memory is slow, so a device begins with as much as most borders need.
const FIRST_DEVICE_BYTES: usize = 1 << 20;

/// A halo's shared indices on the inner backend, which has room for its elements of one type.
pub struct Shared<B: Borders>(B::Places);

impl<B: Borders> Dist<B> {
    pub(crate) fn shared<T: Scalar>(&self, halo: &Halo) -> Result<Shared<B>> {
        let (needed, buffers) =
            (size_of::<T>() * halo.shared.len().max(halo.ghosts()), &mut lock(&self.buffers).0);
        if buffers.as_ref().is_none_or(|&(_, bytes)| bytes < needed) {
            let bytes =
                needed.next_power_of_two().max(if B::IS_HOST { 0 } else { FIRST_DEVICE_BYTES });
            let is_direct = !B::IS_HOST && reads_devices();
            *buffers = Some((self.alone(self.inner.halo_buffers(bytes, is_direct))?, bytes));
        }
        self.alone(self.inner.places(&halo.shared)).map(Shared)
    }

    /// Sends the shared elements of `x`, and works until the ghosts are here.
    pub(crate) fn exchange<T: Scalar>(
        &self,
        (halo, Shared(places)): (&Halo, &Shared<B>),
        x: &B::Vector<T>,
        meanwhile: &mut dyn FnMut(),
    ) -> Ghosts<'_, B> {
        let mut guard = lock(&self.buffers);
        if halo.shared.is_empty() && halo.ghosts() == 0 {
            meanwhile();
            return Ghosts { inner: &self.inner, buffers: None };
        }
        let (buffers, _) = guard.0.as_mut().expect("they were made with the places");
        self.inner.pack::<T>(x, places, buffers);
        // A device only queues its work, and so has it before the host waits.
        if !B::IS_HOST {
            meanwhile();
        }
        // SAFETY: the buffers were made for this halo and this MPI, and are locked.
        self.inner.exchange(buffers, &mut |shared, ghosts| unsafe {
            halo.overlap(size_of::<T>(), shared, ghosts, &mut || {
                if B::IS_HOST {
                    meanwhile();
                }
            })
        });
        Ghosts { inner: &self.inner, buffers: Some(guard) }
    }

    /// The own elements of a vector followed by a halo's ghosts, on the inner backend.
    pub(crate) fn extended<T: Scalar>(
        &self,
        halo: &Halo,
        x: &Vector<B, T>,
    ) -> Result<B::Vector<T>> {
        let (shared, mut wide) = (self.shared::<T>(halo)?, self.padded(x, x.len + halo.ghosts())?);
        self.exchange::<T>((halo, &shared), &wide, &mut || ()).store::<T>(&mut wide, x.len);
        Ok(wide)
    }
}

/// The elements that have arrived.
pub struct Ghosts<'a, B: Borders> {
    inner: &'a B,
    buffers: Option<MutexGuard<'a, SharedBuffers<B>>>,
}

impl<B: Borders> Ghosts<'_, B> {
    /// Makes them the elements from `first` on.
    pub fn store<T: Scalar>(self, x: &mut B::Vector<T>, first: usize) {
        if let Some(SharedBuffers(Some((buffers, _)))) = self.buffers.as_deref() {
            self.inner.unpack::<T>(buffers, x, first);
        }
    }
}
