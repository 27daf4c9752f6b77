//! Read a sparse matrix, build a solver, solve.

pub use sparsum_matrix::{Complex64, Csr, Dense};
