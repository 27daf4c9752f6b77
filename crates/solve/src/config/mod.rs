//! What a caller may ask for, and the plans that say how to solve.

mod distributed;
mod foreign;
mod memory;
mod options;
mod parameters;
mod plan;

pub use options::Options;
pub use parameters::{AMGCL_SCHUR_KEYS, Parameters, describe_parameters};
pub use plan::{Arithmetic, Family, Plan, Scaling};
