//! Operations that make matrices from matrices.

use sparsum_matrix::Scalar;

use crate::{Result, Storage, Survey};

/// The largest block that [`Algebra::invert_blocks`] takes.
pub const MAX_DENSE_BLOCK: usize = 512;
/// A pivot below this, in a block scaled to a unit diagonal, counts as zero.
pub const SMALLEST_PIVOT: f64 = 1e-11;
/// A sum below this share of its terms is rounding noise.
pub const CANCELLATION: f64 = 1e-11;

/// A value for each row of a matrix. Where it would divide by zero, it is zero.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
pub enum Diagonal {
    /// `1 / a_ii`.
    Inverse,
    /// `conj(a_ii) / Σ|a_ij|²`, which minimises `‖I - M A‖` in the Frobenius norm.
    LeastSquares,
    /// `1 / Σ|a_ij|`, with the phase of `1 / a_ii`.
    InverseAbsoluteSum,
    /// `1 / max|a_ij|`.
    InverseLargest,
    /// `1 / √|a_ii|`, or `1 / √max|a_ij|` where the diagonal is zero.
    InverseRoot,
    /// `1 / a_ii` in [decoupled](super::DECOUPLED) rows, else zero.
    InverseDecoupled,
    /// Zero in decoupled rows, else one.
    Coupled,
    /// One where the diagonal is zero or has a negative real part, else zero.
    NotPositive,
    /// One where its real part is not negative, else zero.
    NotNegative,
    /// One where it is [weak](super::WEAK_DIAGONAL), else zero.
    Weak,
    /// How far the real part of the row's sum opposes the diagonal: a wave equation's mass term.
    Mass,
    /// `1 / min|a_ij|`, over the entries that are not zero.
    InverseSmallest,
    /// `a_ii`.
    Plain,
}

/// Sparse matrix algebra for setup, on `f64` and complex values.
pub trait Algebra: Storage {
    /// What [`Algebra::repeated_galerkin`] remembers.
    type Products: Send + 'static;

    /// Counts the rows of a square matrix by kind.
    fn survey<T: Scalar>(&self, a: &Self::Matrix<T>) -> Result<Survey>;
    /// One value for each row of a square matrix.
    fn diagonal<T: Scalar>(&self, a: &Self::Matrix<T>, kind: Diagonal) -> Result<Self::Vector<T>>;
    /// `diag(left) a diag(right)`.
    fn scale<T: Scalar>(
        &self,
        left: Option<&Self::Vector<T>>,
        a: &Self::Matrix<T>,
        right: Option<&Self::Vector<T>>,
    ) -> Result<Self::Matrix<T>>;
    /// `a + factor b`.
    fn add<T: Scalar>(
        &self,
        a: &Self::Matrix<T>,
        factor: T,
        b: &Self::Matrix<T>,
    ) -> Result<Self::Matrix<T>>;
    /// The transpose, conjugated on request, with sorted rows.
    fn transpose<T: Scalar>(&self, a: &Self::Matrix<T>, conjugate: bool)
    -> Result<Self::Matrix<T>>;
    /// `a b`, with every entry that the patterns produce.
    fn multiply<T: Scalar>(
        &self,
        a: &Self::Matrix<T>,
        b: &Self::Matrix<T>,
    ) -> Result<Self::Matrix<T>>;
    /// `r a p`. A row's only entry becomes zero when it is [noise](CANCELLATION): that is what
    /// remains of a singular component once it has shrunk to a point.
    fn galerkin<T: Scalar>(
        &self,
        r: &Self::Matrix<T>,
        a: &Self::Matrix<T>,
        p: &Self::Matrix<T>,
    ) -> Result<Self::Matrix<T>>;
    /// The same for one `r` and `p` and changing values of `a`. The first call fills `memory`, which
    /// makes later ones cheaper as long as `a` stores the same entries in the same order.
    /// Any other three matrices get an ordinary product.
    fn repeated_galerkin<T: Scalar>(
        &self,
        memory: &mut Option<Self::Products>,
        r: &Self::Matrix<T>,
        a: &Self::Matrix<T>,
        p: &Self::Matrix<T>,
    ) -> Result<Self::Matrix<T>>;
    /// Drops the entries off the diagonal that are below `share` of the largest of them in their
    /// row, and stretches the others to the old sum. A row stays whole unless the sum of those that
    /// it would keep is over twice that of the rest.
    fn sparsify<T: Scalar>(&self, a: &Self::Matrix<T>, share: f64) -> Result<Self::Matrix<T>>;
    /// One entry for each pair of nodes of `block` unknowns: their block's Frobenius norm, negated off the diagonal.
    fn amalgamate<T: Scalar>(&self, a: &Self::Matrix<T>, block: usize) -> Result<Self::Matrix<T>>;
    /// Inverts each diagonal block with complete pivoting.
    ///
    /// A singular block gets the inverse of its largest regular part and zeros elsewhere, which
    /// solves every consistent system.
    fn invert_blocks<T: Scalar>(
        &self,
        a: &Self::Matrix<T>,
        block: usize,
    ) -> Result<Self::Matrix<T>>;

    /// The [sparsified](Algebra::sparsify) Galerkin product.
    fn sparsified_galerkin<T: Scalar>(
        &self,
        r: &Self::Matrix<T>,
        a: &Self::Matrix<T>,
        p: &Self::Matrix<T>,
        share: f64,
    ) -> Result<Self::Matrix<T>> {
        self.sparsify(&self.galerkin(r, a, p)?, share)
    }

    /// Sparsifies new values, given what became of `earlier` ones in the same pattern.
    ///
    /// A backend that [repeats](Algebra::repeated_galerkin) products keeps the entries of `earlier`,
    /// and stretches them where [`Algebra::sparsify`] would.
    fn sparsify_again<T: Scalar>(
        &self,
        a: &Self::Matrix<T>,
        share: f64,
        _earlier: &Self::Matrix<T>,
    ) -> Result<Self::Matrix<T>> {
        self.sparsify(a, share)
    }

    /// `pick a place`, where each row of `pick` and each column of `place` is a single one, and no
    /// row of `place` has two.
    fn submatrix<T: Scalar>(
        &self,
        pick: &Self::Matrix<T>,
        a: &Self::Matrix<T>,
        place: &Self::Matrix<T>,
    ) -> Result<Self::Matrix<T>>;

    /// The same for changing values of `a`, with a `memory` like that of [`Algebra::repeated_galerkin`].
    fn repeated_submatrix<T: Scalar>(
        &self,
        _memory: &mut Option<Self::Products>,
        pick: &Self::Matrix<T>,
        a: &Self::Matrix<T>,
        place: &Self::Matrix<T>,
    ) -> Result<Self::Matrix<T>> {
        self.submatrix(pick, a, place)
    }
}
