//! The sparse solver, on a backend that is chosen at run time.

mod calls;
mod device;
mod state;

pub use calls::Start;
pub use state::{BorrowingSolver, Solver};
