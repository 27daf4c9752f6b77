//! The two number types that are factorised.
//!
//! Public generic functions only forward to the methods here, which are not generic. The kernels,
//! faer's included, are therefore compiled in this crate and in no other.

use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::linalg::{matmul, triangular_solve};
use faer::{Accum, MatMut, MatRef, Par};
use sparsum_matrix::{Complex64, Csr, Scalar};

use crate::{Error, Factorization, Incomplete, Plan, Symmetry, factorization, incomplete, plan};

/// `f64` or [`Complex64`].
pub trait Field: Scalar + Compiled {}

/// Seals [`Field`], since other crates cannot name it.
pub trait Compiled: Sized {
    fn plan(a: &Csr<Self>, symmetry: Symmetry) -> Result<Plan, Error>;
    fn factorize(a: &Csr<Self>, plan: Plan, limit: u64) -> Result<Factorization<Self>, Error>;
    fn substitute(factorization: &Factorization<Self>, b: &[Self], x: &mut [Self]);
    fn ilu0(a: &Csr<Self>) -> Result<Incomplete<Self>, Error>;
    fn ilut(a: &Csr<Self>, fill: f64, tau: f64) -> Result<Incomplete<Self>, Error>;

    /// `c -= a b`, on one thread.
    fn subtract_product(c: MatMut<Self>, a: MatRef<Self>, b: MatRef<Self>);
    /// The same for the lower triangle of a square `c`.
    fn subtract_lower_product(c: MatMut<Self>, a: MatRef<Self>, b: MatRef<Self>);
    /// Overwrites `b` with `l⁻¹ b`, taking ones for the diagonal of `l`, on one thread.
    fn solve_unit_lower(l: MatRef<Self>, b: MatMut<Self>);
}

macro_rules! field {
    ($type:ty) => {
        impl Field for $type {}

        impl Compiled for $type {
            #[inline(never)]
            fn plan(a: &Csr<Self>, symmetry: Symmetry) -> Result<Plan, Error> {
                plan::analyze(a, symmetry)
            }
            #[inline(never)]
            fn factorize(
                a: &Csr<Self>,
                plan: Plan,
                limit: u64,
            ) -> Result<Factorization<Self>, Error> {
                factorization::factorize(a, plan, limit)
            }
            #[inline(never)]
            fn substitute(factorization: &Factorization<Self>, b: &[Self], x: &mut [Self]) {
                factorization.substitute(b, x)
            }
            #[inline(never)]
            fn ilu0(a: &Csr<Self>) -> Result<Incomplete<Self>, Error> {
                incomplete::on_pattern(a)
            }
            #[inline(never)]
            fn ilut(a: &Csr<Self>, fill: f64, tau: f64) -> Result<Incomplete<Self>, Error> {
                incomplete::by_threshold(a, fill, tau)
            }

            fn subtract_product(c: MatMut<Self>, a: MatRef<Self>, b: MatRef<Self>) {
                matmul::matmul(c, Accum::Add, a, b, -Self::ONE, Par::Seq)
            }
            fn subtract_lower_product(c: MatMut<Self>, a: MatRef<Self>, b: MatRef<Self>) {
                let (lower, full) = (BlockStructure::TriangularLower, BlockStructure::Rectangular);
                triangular::matmul(c, lower, Accum::Add, a, full, b, full, -Self::ONE, Par::Seq)
            }
            fn solve_unit_lower(l: MatRef<Self>, b: MatMut<Self>) {
                triangular_solve::solve_unit_lower_triangular_in_place(l, b, Par::Seq)
            }
        }
    };
}

field!(f64);
field!(Complex64);
