//! The three factorisations.

use sparsum_matrix::Scalar;

use crate::symbolic::Node;
use crate::tally::Tally;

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
    pub(crate) fn flops_per_cholesky_flop<T: Scalar>(self) -> f64 {
        (if self.is_symmetric() { 1.0 } else { 2.0 }) * (if T::IS_COMPLEX { 4.0 } else { 1.0 })
    }

    /// Whether one triangle stands for both.
    pub fn is_symmetric(self) -> bool {
        self != Form::Unsymmetric
    }

    /// `"Cholesky"` if a Hermitian matrix had only positive pivots, `"LDLT"` for other Hermitian
    /// and complex symmetric matrices, or `"LU"`; then any `shortcut`.
    pub fn name(self, tally: Tally, shortcut: Option<&str>) -> String {
        let name = match self {
            Form::Unsymmetric => "LU",
            Form::Hermitian if tally.negative == 0 => "Cholesky",
            Form::Hermitian | Form::ComplexSymmetric => "LDLT",
        };
        shortcut.map_or(name.into(), |shortcut| format!("{name}, {shortcut}"))
    }

    /// Whether factors with these pivots need no test: nothing grows in Cholesky's.
    pub fn is_stable(self, tally: Tally) -> bool {
        self == Form::Hermitian
            && tally.negative + tally.perturbed == 0
            && tally.log_modulus.is_finite()
    }

    /// The entry across the diagonal of a symmetric form.
    #[inline(always)]
    pub(crate) fn mirror<T: Scalar>(self, value: T) -> T {
        if self == Form::Hermitian { value.conj() } else { value }
    }

    /// The entries in the first rows and columns of a front.
    pub(crate) fn panel_entries(self, summed: usize, border: usize) -> usize {
        summed * (summed + if self.is_symmetric() { border + 2 } else { 2 * border })
    }

    pub(crate) fn planned_entries(self, node: &Node) -> usize {
        self.panel_entries(node.pivots as usize, node.border as usize)
    }
}
