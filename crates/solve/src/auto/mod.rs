//! The automatic choice: look at the matrix, then order the methods that suit it.

mod analysis;
mod blocks;
mod cost;

mod ladder;
mod named;
mod recipes;
mod rigid;
mod saddle;

pub use analysis::Analysis;

pub use ladder::{Ladder, Rung};
pub use named::implied_class;
pub use rigid::{rigid_body_modes, rigid_body_modes_about};
pub use saddle::pressure_rows;
