//! Drives the real binaries in scratch folders.

mod accuracy;
mod amgcl;
mod arrays;
#[cfg(target_os = "linux")]
mod cards;
mod check;
mod convert;
mod dense;
mod device;
mod diff;
mod exactness;
mod factors;
mod gpucheck;
mod history;
mod huge;
mod interrupt;
mod kinds;
#[cfg(feature = "mpi")]
mod launchers;
mod library;
mod limits;
mod loops;
mod matinfo;
mod output;
#[cfg(feature = "mpi")]
mod ranks;
#[cfg(feature = "mpi")]
mod ranks_answers;
#[cfg(feature = "mpi")]
mod ranks_files;
mod readme;
mod solve;
mod solve_outputs;
mod structures;
mod support;
mod systems;
mod terminal;
mod text;
mod usage;
mod verdicts;
