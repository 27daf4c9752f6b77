//! The backend seam on a CUDA card. After the upload, only counts and scalars come back.

mod algebra;
mod assembly;
mod block_product;
mod borders;
mod coarsening;
mod cuda;
mod early;
mod factoring;
mod incidence;
mod interpolation;
mod kernels;
mod matrix;
mod merge;
mod operator;
mod product;
mod registers;

mod resident;
mod rowwise;
mod stars;
mod storage;
mod subsets;
mod triangle;

pub use assembly::{DeviceAssembly, Mirror};
pub use cuda::Cuda;
pub use resident::{DeviceArray, DeviceCsr};
