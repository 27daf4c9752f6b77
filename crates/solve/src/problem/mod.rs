//! The user's system on the backend, and the measure that every answer is judged by.

mod empty;
mod goal;
mod measure;
mod norm;
mod range;
mod spares;
mod system;

pub use goal::relative;
pub use goal::{Goal, RowWeights};
pub use norm::unit_scale;
pub use sparsum_direct::Measure;
pub use system::Problem;
