//! Scalars, sparse and dense storage, and their validation.

mod csr;
mod dense;
mod interchange;
pub mod memory;
pub mod os;
mod scalar;

pub use csr::{Csr, MAX_DIMENSION, StructureError};
pub use dense::Dense;
pub use num_complex::Complex64;
pub use scalar::{Scalar, SystemScalar};
