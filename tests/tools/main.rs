//! Drives the real binaries in scratch folders.

mod amgcl;
mod convert;
mod dense;
mod gpucheck;
mod huge;
mod kinds;
mod library;
mod limits;
mod output;
#[cfg(feature = "mpi")]
mod ranks;
mod solve;
mod support;
mod systems;
mod verdicts;
