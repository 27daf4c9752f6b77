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
pub use rigid::{rigid_body_modes, rigid_body_modes_about};
