//! The backend itself, and what becomes of a failure on one rank.

use std::sync::{Arc, OnceLock};

use sparsum_backend::{Backend, Error, Result};

use crate::World;
use crate::number::Pending;

/// A backend that joins one inner backend on each rank.
///
/// Every error reaches all ranks, except [`Error::Device`]: after that the job must end.
#[derive(Clone)]
pub struct Dist<B> {
    pub(crate) world: World,
    pub(crate) inner: B,
    pub(crate) pending: Arc<Pending>,
    /// The first failure of an operation that returns nothing.
    fault: Arc<OnceLock<Error>>,
}

impl<B: Backend> Dist<B> {
    /// Joins this rank's backend to those of the others.
    pub fn new(world: World, inner: B) -> Self {
        Self { world, inner, pending: Arc::default(), fault: Arc::default() }
    }

    /// The other ranks know nothing of a failure here, so no other method may be tried after it.
    pub(crate) fn alone<V>(&self, result: Result<V>) -> Result<V> {
        result.map_err(|error| Error::Device(format!("rank {}: {error}", self.world.rank())))
    }

    /// Keeps a failure for the next call that can report it.
    pub(crate) fn deferred<V>(&self, result: Result<V>) -> Option<V> {
        self.alone(result).map_err(|error| _ = self.fault.set(error)).ok()
    }

    pub(crate) fn check(&self) -> Result<()> {
        self.fault.get().cloned().map_or(Ok(()), Err)
    }
}
