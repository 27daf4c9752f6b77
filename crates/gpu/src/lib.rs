//! The CUDA backend, dense LU, and checks of a card.
//!
//! Nothing of CUDA is needed to build it. At run time it loads the driver, and compiles its
//! kernels with NVRTC for the card that is present, unless they are already cached on disk.

mod backend;
pub mod check;
mod dense;
mod frontal;
mod runtime;

pub use backend::{Cuda, DeviceArray, DeviceAssembly, DeviceCsr, Mirror};
pub use dense::{DenseCard, DenseMatrix, DenseSpeed};
pub use runtime::device::Device;
pub use runtime::search::set_python_path;
