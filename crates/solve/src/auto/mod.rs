//! The automatic choice: look at the matrix, then order the methods that suit it.

mod analysis;
mod blocks;
mod chain;
mod cost;
mod named;
mod recipes;
mod rigid;

pub use analysis::Analysis;
pub use chain::{Candidate, FallbackChain};
pub use cost::HostCopy;
pub use rigid::{modes_on_ranks, rigid_body_modes, unknowns_of_node};
