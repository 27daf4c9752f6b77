//! The backend itself, and what becomes of a failure on one rank.

use std::sync::{Arc, Mutex, OnceLock};

use sparsum_backend::{Borders, Error, Result};

use crate::World;
use crate::number::Pending;

/// A backend that joins one inner backend on each rank.
///
/// Every error reaches all ranks, except [`Error::Device`]: after that the job must end.
#[derive(Clone)]
pub struct Dist<B: Borders> {
    pub(crate) world: World,
    pub(crate) inner: B,
    /// Whether the matrices of the setup stay on the inner backend, which the host cannot reach into.
    pub(crate) is_resident: bool,
    pub(crate) pending: Arc<Pending>,
    pub(crate) buffers: Arc<Mutex<SharedBuffers<B>>>,
    /// The first failure of an operation that returns nothing.
    fault: Arc<OnceLock<Error>>,
}

/// The halo buffers that all products share, and the bytes of each.
pub(crate) struct SharedBuffers<B: Borders>(pub Option<(B::HaloBuffers, usize)>);

impl<B: Borders> Dist<B> {
    /// Joins this rank's backend to those of the others.
    pub fn new(world: World, inner: B) -> Self {
        Self { is_resident: !B::IS_HOST, ..Self::resident(world, inner) }
    }

    /// The same, but even a host is treated as a device is.
    pub fn resident(world: World, inner: B) -> Self {
        let (pending, fault) = Default::default();
        let buffers = Arc::new(SharedBuffers(None).into());
        Self { world, inner, is_resident: true, pending, buffers, fault }
    }

    /// The other ranks know nothing of a failure here, so no other method may be tried after it.
    pub(crate) fn alone<V>(&self, result: Result<V>) -> Result<V> {
        result.map_err(|error| match error.to_string() {
            text if text.starts_with("rank ") => error,
            text => Error::Device(format!("rank {}: {text}", self.world.rank())),
        })
    }

    /// Keeps a failure for the next call that can report it.
    pub(crate) fn deferred<V>(&self, result: Result<V>) -> Option<V> {
        self.alone(result).map_err(|error| _ = self.fault.set(error)).ok()
    }

    pub(crate) fn check(&self) -> Result<()> {
        self.fault.get().cloned().map_or(Ok(()), Err)
    }
}
