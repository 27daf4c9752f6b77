//! The backend over MPI ranks. Without the feature `mpi` this crate is empty.
//!
//! Each rank owns a run of rows. Its vectors and frozen matrices live on an inner backend, the CPU
//! or a GPU. The matrices of the setup live on the host, where a rank adds the rows that it has
//! fetched from its neighbours. The inner backend multiplies them, and the CPU does the rest.

#![cfg(feature = "mpi")]

mod aggregate;
mod algebra;
mod coarsening;
mod fit;
mod halo;
mod kernels;
mod labels;
mod layout;
mod loan;
mod matrix;
mod operator;
mod parts;
mod patch;
mod remote;
mod rowwise;
mod split;
mod storage;
mod subset;
mod vector;
mod world;

use sparsum_solve::{Error, Result};

pub use matrix::Matrix;
pub use storage::{Dist, Inner};
pub use world::{Traffic, World};

/// Gives every rank the error of the first that has one.
fn agree<V>(world: &World, result: Result<V>) -> Result<V> {
    const KINDS: [fn(String) -> Error; 6] = [
        Error::Device,
        Error::Input,
        Error::Parameter,
        Error::Breakdown,
        Error::Singular,
        Error::OutOfMemory,
    ];
    let own = result.as_ref().err().map(|error| {
        let kind = KINDS.iter().position(|kind| kind(error.to_string()) == *error);
        (kind.unwrap_or(0) as u8, error.to_string())
    });
    match world.first_fault(own.as_ref().map(|(kind, text)| (*kind, text.as_str()))) {
        Some((kind, text)) => Err(KINDS[usize::from(kind)](text)),
        None => result,
    }
}
