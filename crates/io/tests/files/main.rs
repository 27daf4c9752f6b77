//! The readers and writers, through the library's public face.

mod binary;
mod containers;
mod foreign;
mod fuzz;
mod harwell;
mod market;
mod petsc;
mod properties;
mod support;
mod tables;
mod triangles;
mod writers;
