//! Subsets of the rows: those that a mask picks, and the singular components of a matrix.

use sparsum_matrix::Scalar;

use crate::{Coarsening, Result};

/// The share of a row that its sum may be when it was zero before rounding and printing.
pub const ZERO_SUM: f64 = 2e-14;

/// Finds subsets of the rows, as labels, and works on them.
pub trait Subsets: Coarsening {
    /// Numbers the rows where `mask` is zero, and separately the others, each in their order.
    fn partition<T: Scalar>(&self, mask: &Self::Vector<T>) -> Result<[Self::Labels; 2]>;
    /// The connected parts on which every row [sums to zero](ZERO_SUM), so that the constant is a
    /// null vector. They are numbered in the order of their first rows.
    fn singular_components<T: Scalar>(&self, a: &Self::Matrix<T>) -> Result<Self::Labels>;
    /// Gives `x` a mean of zero on each part, and returns the norm of what that took away.
    fn project_out_null_space<T: Scalar>(
        &self,
        parts: &Self::Labels,
        x: &mut Self::Vector<T>,
    ) -> Result<f64>;
}
