//! The CUDA backend, dense LU, and checks of a card.
//!
//! Nothing of CUDA is needed to build it. At run time it loads the driver, and compiles its
//! kernels with NVRTC for the card that is present, unless they are already cached on disk.

mod backend;
mod cache;
pub mod check;
mod dense;
mod device;
mod driver;
mod launch;
mod libraries;
mod memory;
mod nvrtc;
mod shapes;
mod sources;
mod stream;
mod transfer;

pub use backend::Cuda;
pub use dense::{DenseCard, DenseMatrix};
pub use device::Device;
