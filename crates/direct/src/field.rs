//! The two number types that are factorised, and the four that factors are stored in.
//!
//! Public generic functions only forward to the methods here, which are not generic. The kernels,
//! faer's included, are therefore compiled in this crate and in no other.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::lu::partial_pivoting::factor::{lu_in_place, lu_in_place_scratch};
use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::linalg::{matmul, triangular_solve};
use faer::{Accum, MatMut, MatRef, Par, c32};
use sparsum_matrix::{Complex64, Csr, Scalar};

use crate::factorization::Accuracy;
use crate::frontal::low_rank::{Packed, Short};
use crate::{
    BlockIncomplete, Error, Factorization, Fill, Incomplete, Plan, Symmetry, factorization,
    incomplete, plan,
};

/// `f64` or [`Complex64`].
pub trait Field: Compiled {}

/// Seals [`Field`], since other crates cannot name it.
pub trait Compiled: Element {
    /// The same kind of number in single precision.
    type Single: Element;

    fn plan(a: &Csr<Self>, symmetry: Symmetry) -> Result<Plan, Error>;
    fn factorize(
        a: &Csr<Self>,
        plan: Plan,
        limit: u64,
        accuracy: Accuracy,
    ) -> Result<Factorization<Self>, Error>;
    fn substitute(factorization: &Factorization<Self>, b: &[Self], x: &mut [Self]);
    fn ilu0(a: &Csr<Self>) -> Result<Incomplete<Self>, Error>;
    fn ilut(a: &Csr<Self>, fill: f64, tau: f64) -> Result<Incomplete<Self>, Error>;
    fn block_ilu(a: &Csr<Self>, size: usize, fill: Fill) -> Result<BlockIncomplete<Self>, Error>;

    /// LU with partial pivoting, in place and on all threads. Returns the old number of each row.
    fn dense_lu(a: MatMut<Self>) -> Vec<u32>;
    /// Overwrites `b` with `u⁻¹ b`, on one thread.
    fn solve_upper(u: MatRef<Self>, b: MatMut<Self>);
}

/// An entry of a front.
pub trait Element: Scalar {
    /// The same in 16 bits for each part.
    type Packed: Packed;

    /// `c = a b`, on one thread.
    fn multiply(c: MatMut<Self>, a: MatRef<Self>, b: MatRef<Self>);
    /// `c -= a b`, on one thread.
    fn subtract_product(c: MatMut<Self>, a: MatRef<Self>, b: MatRef<Self>);
    /// The same for the lower triangle of a square `c`.
    fn subtract_lower_product(c: MatMut<Self>, a: MatRef<Self>, b: MatRef<Self>);
    /// Overwrites `b` with `l⁻¹ b`, taking ones for the diagonal of `l`, on one thread.
    fn solve_unit_lower(l: MatRef<Self>, b: MatMut<Self>);
}

macro_rules! field {
    ($type:ty, $single:ty) => {
        impl Field for $type {}

        impl Compiled for $type {
            type Single = $single;

            #[inline(never)]
            fn plan(a: &Csr<Self>, symmetry: Symmetry) -> Result<Plan, Error> {
                plan::analyze(a, symmetry)
            }
            #[inline(never)]
            fn factorize(
                a: &Csr<Self>,
                plan: Plan,
                limit: u64,
                accuracy: Accuracy,
            ) -> Result<Factorization<Self>, Error> {
                factorization::factorize(a, plan, limit, accuracy)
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
            #[inline(never)]
            fn block_ilu(
                a: &Csr<Self>,
                size: usize,
                fill: Fill,
            ) -> Result<BlockIncomplete<Self>, Error> {
                incomplete::in_blocks(a, size, fill)
            }

            fn dense_lu(a: MatMut<Self>) -> Vec<u32> {
                let (n, threads) = (a.nrows(), Par::rayon(0));
                let (mut order, mut places) = (vec![0; n], vec![0; n]);
                let needed = lu_in_place_scratch::<u32, Self>(n, n, threads, Default::default());
                let mut scratch = MemBuffer::new(needed);
                let stack = MemStack::new(&mut scratch);
                lu_in_place(a, &mut order, &mut places, threads, stack, Default::default());
                order
            }
            fn solve_upper(u: MatRef<Self>, b: MatMut<Self>) {
                triangular_solve::solve_upper_triangular_in_place(u, b, Par::Seq)
            }
        }
    };
}

macro_rules! element {
    ($type:ty) => {
        impl Element for $type {
            type Packed = Short<{ 1 + <$type>::IS_COMPLEX as usize }>;

            fn multiply(c: MatMut<Self>, a: MatRef<Self>, b: MatRef<Self>) {
                matmul::matmul(c, Accum::Replace, a, b, Self::ONE, Par::Seq)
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

field!(f64, f32);
field!(Complex64, c32);
element!(f32);
element!(f64);
element!(c32);
element!(Complex64);
