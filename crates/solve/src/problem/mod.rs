//! The user's system on the backend, and the measure that every answer is judged by.

mod measure;
mod range;
mod system;

pub use measure::{Goal, Measure};
pub use range::unit_scale;
pub use system::Problem;
