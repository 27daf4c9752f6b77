//! Dense systems by LU and iterative refinement, with the factors on any machine and the vectors on
//! the host.

mod correction;
mod factors;
mod refine;
mod rows;
mod solver;

pub use factors::DenseFactors;
pub use solver::DenseSolver;
