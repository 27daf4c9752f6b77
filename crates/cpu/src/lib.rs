//! The backend on the host's cores.
//!
//! Work is cut into pieces whose bounds depend on the data alone, or whose results do not depend
//! on the cut, so any number of threads gives the same bits.

mod algebra;
mod blocks;
mod borders;
mod coarsen;
mod matrix;
mod parallel;
mod rows;
mod simd;
mod spgemm;
mod spmv;
mod storage;
mod vector;

pub use coarsen::labels::Labels;
pub use coarsen::sweep::Sweep;
pub use matrix::Matrix;
pub use parallel::list_where;
pub use simd::prefetch::prefetch_listed;
pub use storage::Cpu;

#[cfg(test)]
mod on_the_cpu {
    sparsum_backend::operation_tests!(crate::Cpu);
    sparsum_backend::border_tests!(crate::Cpu);
}
