//! The three factorisations.

use sparsum_matrix::Scalar;

use crate::symbolic::Node;

/// Which factors are computed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// `L D Lᴴ`.
    Hermitian,
    /// `L D Lᵀ`.
    ComplexSymmetric,
    /// `L U`.
    Unsymmetric,
}

impl Form {
    pub fn flops_per_cholesky_flop<T: Scalar>(self) -> f64 {
        (if self.is_symmetric() { 1.0 } else { 2.0 }) * (if T::IS_COMPLEX { 4.0 } else { 1.0 })
    }

    pub fn is_symmetric(self) -> bool {
        self != Form::Unsymmetric
    }

    /// The entry across the diagonal of a symmetric form.
    #[inline(always)]
    pub fn mirror<T: Scalar>(self, value: T) -> T {
        if self == Form::Hermitian { value.conj() } else { value }
    }

    /// The entries in the first rows and columns of a front.
    pub fn panel_entries(self, summed: usize, border: usize) -> usize {
        summed * (summed + if self.is_symmetric() { border + 2 } else { 2 * border })
    }

    pub fn planned_entries(self, node: &Node) -> usize {
        self.panel_entries(node.pivots as usize, node.border as usize)
    }
}
