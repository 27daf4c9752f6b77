//! The two number types that are factorised.
//!
//! Public generic functions only forward to the methods here, which are not generic. The kernels,
//! faer's included, are therefore compiled in this crate and in no other.

use faer::linalg::triangular_solve;
use faer::{MatMut, MatRef, Par};
use sparsum_matrix::{Complex64, Csr, Lanes};

use crate::element::Double;
use crate::factorization::{self, Accuracy};
use crate::{
    BlockIncomplete, Error, Factorization, Fill, Incomplete, Qr, Symbolic, SymmetryHint, Target,
    analysis, incomplete, qr,
};

/// `f64` or [`Complex64`].
pub trait Factorable: Compiled {}

/// Seals [`Factorable`], since other crates cannot name it.
pub trait Compiled: Double {
    fn plan(a: &Csr<Self>, symmetry: SymmetryHint, target: Target) -> Result<Symbolic, Error>;
    fn factorize(
        a: &Csr<Self>,
        plan: &Symbolic,
        limit: u64,
        accuracy: Accuracy,
    ) -> Result<Factorization<Self>, Error>;
    fn substitute(
        factorization: &Factorization<Self>,
        b: &[Self],
        x: &mut [Self],
        is_transposed: bool,
    );
    fn substitute_block(
        factorization: &Factorization<Self>,
        b: &[Lanes<Self>],
        x: &mut [Lanes<Self>],
        is_transposed: bool,
    );
    fn rescale(plan: &Symbolic, a: &Csr<Self>) -> Result<Symbolic, Error>;
    fn qr(a: &Csr<Self>, normal: Option<&Csr<Self>>, limit: u64) -> Result<Qr<Self>, Error>;
    fn ilu0(a: &Csr<Self>) -> Result<Incomplete<Self>, Error>;
    fn ilut(a: &Csr<Self>, fill: f64, tau: f64) -> Result<Incomplete<Self>, Error>;
    fn block_ilu(a: &Csr<Self>, size: usize, fill: Fill) -> Result<BlockIncomplete<Self>, Error>;

    /// LU with partial pivoting, in place and on all threads. Returns the old number of each row.
    fn dense_lu(a: MatMut<Self>) -> Vec<u32>;
    /// Overwrites `b` with `u⁻¹ b`, on one thread.
    fn solve_upper(u: MatRef<Self>, b: MatMut<Self>);
}

macro_rules! field {
    ($type:ty) => {
        impl Factorable for $type {}

        impl Compiled for $type {
            #[inline(never)]
            fn plan(
                a: &Csr<Self>,
                symmetry: SymmetryHint,
                target: Target,
            ) -> Result<Symbolic, Error> {
                analysis::analyze(a, symmetry, target)
            }
            #[inline(never)]
            fn factorize(
                a: &Csr<Self>,
                plan: &Symbolic,
                limit: u64,
                accuracy: Accuracy,
            ) -> Result<Factorization<Self>, Error> {
                factorization::factorize(a, plan, limit, accuracy)
            }
            #[inline(never)]
            fn substitute(
                factorization: &Factorization<Self>,
                b: &[Self],
                x: &mut [Self],
                is_transposed: bool,
            ) {
                factorization.substitute(b, x, is_transposed)
            }
            #[inline(never)]
            fn substitute_block(
                factorization: &Factorization<Self>,
                b: &[Lanes<Self>],
                x: &mut [Lanes<Self>],
                is_transposed: bool,
            ) {
                factorization.substitute_block(b, x, is_transposed)
            }
            #[inline(never)]
            fn rescale(plan: &Symbolic, a: &Csr<Self>) -> Result<Symbolic, Error> {
                analysis::rescale(plan, a)
            }
            #[inline(never)]
            fn qr(
                a: &Csr<Self>,
                normal: Option<&Csr<Self>>,
                limit: u64,
            ) -> Result<Qr<Self>, Error> {
                qr::factorize(a, normal, limit)
            }
            #[inline(never)]
            fn ilu0(a: &Csr<Self>) -> Result<Incomplete<Self>, Error> {
                incomplete::pattern::on_pattern(a)
            }
            #[inline(never)]
            fn ilut(a: &Csr<Self>, fill: f64, tau: f64) -> Result<Incomplete<Self>, Error> {
                incomplete::threshold::by_threshold(a, fill, tau)
            }
            #[inline(never)]
            fn block_ilu(
                a: &Csr<Self>,
                size: usize,
                fill: Fill,
            ) -> Result<BlockIncomplete<Self>, Error> {
                incomplete::blocks::in_blocks(a, size, fill)
            }

            fn dense_lu(a: MatMut<Self>) -> Vec<u32> {
                crate::dense::panels::factorize(a)
            }
            fn solve_upper(u: MatRef<Self>, b: MatMut<Self>) {
                triangular_solve::solve_upper_triangular_in_place(u, b, Par::Seq)
            }
        }
    };
}

field!(f64);
field!(Complex64);
