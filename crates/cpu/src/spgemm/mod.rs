//! Sums, transposes and products of sparse matrices.

pub mod accumulator;
pub mod block_accumulator;
pub mod block_product;
pub mod galerkin;
pub mod picks;
pub mod product;
pub mod replay;
mod spread;
pub mod transpose;
