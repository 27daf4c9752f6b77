//! The backend over MPI ranks. Without the feature `mpi` this crate is empty.
//!
//! Each rank owns a run of rows. Its vectors and matrices live on an inner backend, the CPU or a GPU, which does
//! each step of the setup on them. The host sends and receives the rows along the borders, and splices them in.

#![cfg(feature = "mpi")]

mod aggregate;
mod algebra;
mod backend;
mod change;
mod coarsening;
mod communicator;
#[cfg(test)]
mod conformance;
mod exchange;
mod halo;
mod incidence;
mod kernels;
mod labels;
mod layout;
mod loan;
mod local;
mod matrix;
mod migration;
mod neighbours;
mod number;
mod operator;
mod partition;
mod patch;
mod pmis;
mod remote;
mod repartition;
mod rowwise;
mod session;
mod storage;
mod subsets;
mod tentative;
mod vector;
mod world;

pub use backend::Dist;
pub use matrix::Matrix;
pub use mpi::ffi::MPI_Comm;
pub use partition::Partition;
pub use session::Traffic;
pub use world::World;

/// A panic leaves nothing half done in the buffers and handles that this crate locks.
fn lock<V>(mutex: &std::sync::Mutex<V>) -> std::sync::MutexGuard<'_, V> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
