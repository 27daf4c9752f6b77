//! Multifrontal elimination with threshold pivoting: a pivot that is too small in its own front is
//! delayed to the parent's. Duff and Reid, "The multifrontal solution of indefinite sparse
//! symmetric linear equations", 1983, and "... of unsymmetric sets of linear equations", 1984.

mod arrowheads;
mod assembly;
mod block_product;
mod block_solve;
mod elimination;
mod factors;
pub mod form;
pub mod front;
mod large_solve;
pub mod low_rank;
pub mod memory;
mod optimistic;
pub mod panel;
mod pivoting;
mod segment;
mod shared;
pub mod spares;
mod substitution;
mod symmetric;
mod unsymmetric;
mod update;

pub use elimination::{Tests, eliminate};
pub use factors::{Factors, Kernels};
