//! Exact symmetry, entry by entry. The solver's own test is a quick one that forgives a little.

use rayon::prelude::*;
use sparsum_matrix::{Csr, Scalar};

use crate::difference::is_same;
use crate::each_row;

/// How a square matrix is related to its transpose. An entry that is not stored is zero.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ExactSymmetry {
    /// It is real and equals its transpose.
    Symmetric,
    /// It is complex and equals its conjugate transpose.
    Hermitian,
    /// It is complex and equals its transpose.
    ComplexSymmetric,
    /// It is the negative of its transpose.
    Skew,
    /// Only the places of its entries are symmetric.
    Pattern,
    /// Not even those are.
    None,
}

impl ExactSymmetry {
    /// The first kind that fits, or nothing if the matrix is not square.
    pub fn of<T: Scalar>(a: &Csr<T>) -> Option<Self> {
        let is_mirrored = |mirror: fn(T) -> T| {
            all_pairs(a, |value, opposite| is_same(mirror(value), opposite.unwrap_or(T::ZERO)))
        };
        (a.rows() == a.cols()).then(|| {
            if is_mirrored(T::conj) {
                if T::IS_COMPLEX { Self::Hermitian } else { Self::Symmetric }
            } else if T::IS_COMPLEX && is_mirrored(|value| value) {
                Self::ComplexSymmetric
            } else if is_mirrored(|value| -value) {
                Self::Skew
            } else if all_pairs(a, |_, opposite| opposite.is_some()) {
                Self::Pattern
            } else {
                Self::None
            }
        })
    }
}

/// Whether every entry passes a test with what is stored across the diagonal from it.
fn all_pairs<T: Scalar>(a: &Csr<T>, test: impl Fn(T, Option<T>) -> bool + Sync) -> bool {
    each_row(a.rows()).all(|i| a.row(i).all(|(j, value)| test(value, a.get(j, i))))
}
