//! The ways in. Each only forwards to code that is [compiled here](Factorable).

use sparsum_graph::check_input;
use sparsum_matrix::{Csr, Lanes};

use crate::analysis::{Symbolic, SymmetryHint, Target};
use crate::error::Error;
use crate::factorization::{Accuracy, Factorization};
use crate::field::Factorable;
use crate::incomplete::blocks::{BlockIncomplete, Fill};
use crate::incomplete::factors::Incomplete;
use crate::incomplete::{levels, power};
use crate::qr::Qr;

impl Symbolic {
    /// Scales and orders `a`, and finds its fronts.
    pub fn new<T: Factorable>(
        a: &Csr<T>,
        symmetry: SymmetryHint,
        target: Target,
    ) -> Result<Symbolic, Error> {
        T::plan(a, symmetry, target)
    }

    /// The plan for other values in the same pattern, unless they lack its symmetry. Nothing is ordered again.
    pub fn rescaled<T: Factorable>(&self, a: &Csr<T>) -> Result<Symbolic, Error> {
        T::rescale(self, a)
    }
}

impl<T: Factorable> Factorization<T> {
    /// Factorises `a`, for which `plan` was made, in at most `memory_limit` bytes.
    ///
    /// A singular matrix is no error: its null pivots are replaced, so that a consistent system
    /// gets one of its solutions.
    pub fn new(
        a: &Csr<T>,
        plan: &Symbolic,
        accuracy: Accuracy,
        memory_limit: u64,
    ) -> Result<Self, Error> {
        T::factorize(a, plan, memory_limit, accuracy)
    }

    /// Sets `x` to `A⁻¹ b` by one forward and one backward substitution, with no refinement. LU solves with
    /// `Aᵀ` if `is_transposed`; the symmetric forms have no use for that.
    ///
    /// # Panics
    /// If `b` or `x` has another length than the matrix.
    pub fn solve(&self, b: &[T], x: &mut [T], is_transposed: bool) {
        T::substitute(self, b, x, is_transposed);
    }

    /// The same for a block of vectors, in the precision of the factors. They must not be compressed.
    pub fn solve_block(&self, b: &[Lanes<T>], x: &mut [Lanes<T>], is_transposed: bool) {
        T::substitute_block(self, b, x, is_transposed);
    }
}

impl<T: Factorable> Qr<T> {
    /// Factorises `a`, of any shape, in at most `memory_limit` bytes. `normal` has the pattern of `AᴴA`, with
    /// sorted rows; without it, `a` is taken for dense.
    pub fn new(a: &Csr<T>, normal: Option<&Csr<T>>, memory_limit: u64) -> Result<Self, Error> {
        T::qr(a, normal, memory_limit)
    }
}

/// The factors that have the pattern of `a` with a diagonal, and whose product equals `a` on it.
pub fn ilu0<T: Factorable>(a: &Csr<T>) -> Result<Incomplete<T>, Error> {
    T::ilu0(a)
}

/// The same on the pattern that has the fill of up to level `k`.
pub fn iluk<T: Factorable>(a: &Csr<T>, k: usize) -> Result<Incomplete<T>, Error> {
    check_input(a)?;
    ilu0(&levels::fill(a.offsets(), a.columns(), k.min(a.rows()) as u32).holding(a))
}

/// The same on the pattern of `a` to the power `k + 1`.
pub fn ilup<T: Factorable>(a: &Csr<T>, k: usize) -> Result<Incomplete<T>, Error> {
    check_input(a)?;
    ilu0(&power::fill(a.offsets(), a.columns(), k.min(a.rows())).holding(a))
}

/// Factors that drop entries below `tau` times the mean modulus in their row of `a`, and keep in
/// each row of L and of U at most `fill` times as many entries as `a` has there (or one).
/// Tiny pivots are replaced.
pub fn ilut<T: Factorable>(a: &Csr<T>, fill: f64, tau: f64) -> Result<Incomplete<T>, Error> {
    T::ilut(a, fill, tau)
}

/// Factorises `a` in blocks of `size` by `size`.
///
/// # Panics
/// If `size` does not divide the rows.
pub fn block_ilu<T: Factorable>(
    a: &Csr<T>,
    size: usize,
    fill: Fill,
) -> Result<BlockIncomplete<T>, Error> {
    T::block_ilu(a, size, fill)
}
