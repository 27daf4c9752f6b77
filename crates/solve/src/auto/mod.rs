//! The automatic choice: look at the matrix, then order the methods that suit it.

mod analysis;
mod chain;
mod cost;
mod machine;
mod named;
mod recipes;
mod shortcut;

pub use analysis::{Analysis, Border, ONE_TRIANGLE};
pub use chain::{Candidate, FallbackChain};
pub use cost::HostCopy;
pub use machine::Machine;
pub use recipes::direct as direct_plan;
pub use shortcut::Shortcut;
