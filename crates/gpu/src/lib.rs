//! The CUDA backend.
//!
//! Nothing of CUDA is needed to build it. At run time it loads the driver, and compiles its
//! kernels with NVRTC for the card that is present, unless they are already cached on disk.

mod backend;
mod cache;
mod device;
mod driver;
mod launch;
mod memory;
mod nvrtc;
mod sources;
mod stream;
mod transfer;

pub use backend::Cuda;
pub use device::Device;
