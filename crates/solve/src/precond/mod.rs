//! Preconditioners. Each is built for a matrix, and updates itself when that gets new values.

pub mod amg;
mod choice;
pub mod composite;
pub mod direct;
mod interface;
pub mod relax;
mod small_lu;
pub mod triangular;
mod work;

pub use choice::{Class, Composite, InnerParams, PrecondParams, SchurParams};
pub use interface::{
    Age, Boxed, Description, Exact, Hints, Level, Preconditioner, Single, Solvable, Symmetry,
};
pub use work::Work;
