//! The readers and writers, through the library's public face.

mod binary;
mod containers;
mod fuzz;
mod harwell;
mod market;
mod petsc;
mod properties;
mod support;
