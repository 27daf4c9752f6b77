//! The ways in. Each only forwards to code that is [compiled here](Factorable).

use sparsum_graph::check_input;
use sparsum_matrix::Csr;

use crate::analysis::{Symbolic, SymmetryHint};
use crate::error::Error;
use crate::factorization::{Accuracy, Factorization};
use crate::field::Factorable;
use crate::incomplete::blocks::{BlockIncomplete, Fill};
use crate::incomplete::factors::Incomplete;
use crate::incomplete::{levels, power};

impl Symbolic {
    /// Analyses `a`. Orders by minimum degree, and by nested dissection too if that may pay.
    pub fn new<T: Factorable>(a: &Csr<T>, symmetry: SymmetryHint) -> Result<Symbolic, Error> {
        T::plan(a, symmetry)
    }
}

impl<T: Factorable> Factorization<T> {
    /// Factorises `a`, for which `plan` was made, in at most `memory_limit` bytes.
    ///
    /// A singular matrix is no error: its null pivots are replaced, so that a consistent system
    /// gets one of its solutions.
    pub fn new(a: &Csr<T>, plan: Symbolic, memory_limit: u64) -> Result<Self, Error> {
        T::factorize(a, plan, memory_limit, Accuracy::Double)
    }

    /// The same for a caller that refines by a Krylov method. Costly factors, and those that would
    /// not fit otherwise, are then in single precision, if a test shows that a few steps make up
    /// for it.
    pub fn for_refinement(a: &Csr<T>, plan: Symbolic, memory_limit: u64) -> Result<Self, Error> {
        T::factorize(a, plan, memory_limit, Accuracy::Refinable)
    }

    /// Approximate factors for a caller that iterates: in single precision, with the large fronts in
    /// block low-rank form. Each block of the scaled matrix may be wrong by about `tolerance`.
    /// Nothing tests whether that leaves enough of the matrix.
    pub fn compressed(
        a: &Csr<T>,
        plan: Symbolic,
        tolerance: f64,
        memory_limit: u64,
    ) -> Result<Self, Error> {
        T::factorize(a, plan, memory_limit, Accuracy::Compressed(tolerance))
    }

    /// Sets `x` to `A⁻¹ b` by one forward and one backward substitution, with no refinement.
    ///
    /// # Panics
    /// If `b` or `x` has another length than the matrix.
    pub fn solve(&self, b: &[T], x: &mut [T]) {
        T::substitute(self, b, x);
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
