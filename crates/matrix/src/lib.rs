//! Scalars, sparse and dense storage, and what any work on them needs: memory and threads.

mod csr;
mod dense;
pub mod float_env;
mod interchange;
pub mod interrupt;
mod lanes;
pub mod memory;
pub mod os;
pub mod parallel;
mod scalar;
mod shared;
pub mod threads;
mod view;

pub use csr::{Csr, MAX_DIMENSION, StructureError};
pub use dense::Dense;
pub use lanes::{LANES, Lanes};
pub use num_complex::{Complex32, Complex64};
pub use scalar::{Scalar, SystemScalar};
pub use shared::Shared;
pub use view::{CsrView, Index};
