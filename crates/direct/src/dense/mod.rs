//! Dense LU with partial pivoting: the interface of a machine that does it, and the host's.

mod compensated;
mod host;
mod machine;
pub(crate) mod panels;
mod rows;

pub use compensated::{residual as accurate_residual, row as accurate_row};
pub use host::Host;
pub use machine::{Factored, Machine, Precision, operations};
pub use rows::{RowSize, floors};
