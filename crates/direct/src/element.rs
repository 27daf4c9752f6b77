//! The four number types that factors are stored in, and faer's dense kernels for each.

use std::cell::Cell;

use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::linalg::{matmul, triangular_solve};
use faer::{Accum, Mat, MatMut, MatRef, Par, c32};
use sparsum_matrix::{Complex64, Scalar, memory, os};

use crate::packed::{Packed, Short};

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

/// An element in double precision.
pub trait Double: Element {
    /// The same kind of number in single precision.
    type Single: Element;
}

impl Double for f64 {
    type Single = f32;
}

impl Double for Complex64 {
    type Single = c32;
}

/// faer takes twice the third cache for each thread at its first large product, and aborts if it cannot.
/// This asks for as much just before, in a way that may fail.
#[inline]
pub fn reserve_packing_buffer() {
    const SIDE: usize = 64;
    thread_local! {
        static HAS_BUFFER: Cell<bool> = const { Cell::new(false) };
    }
    #[cold]
    fn reserve() {
        drop(std::hint::black_box(memory::with_capacity::<u8>(2 * os::third_cache_bytes())));
        HAS_BUFFER.set(true);
        let (zeros, mut product) = (Mat::zeros(SIDE, SIDE), Mat::zeros(SIDE, SIDE));
        f64::subtract_product(product.as_mut(), zeros.as_ref(), zeros.as_ref());
    }
    if !HAS_BUFFER.get() {
        reserve();
    }
}

macro_rules! element {
    ($type:ty) => {
        impl Element for $type {
            type Packed = Short<{ 1 + <$type>::IS_COMPLEX as usize }>;

            fn multiply(c: MatMut<Self>, a: MatRef<Self>, b: MatRef<Self>) {
                reserve_packing_buffer();
                matmul::matmul(c, Accum::Replace, a, b, Self::ONE, Par::Seq)
            }
            fn subtract_product(c: MatMut<Self>, a: MatRef<Self>, b: MatRef<Self>) {
                reserve_packing_buffer();
                matmul::matmul(c, Accum::Add, a, b, -Self::ONE, Par::Seq)
            }
            fn subtract_lower_product(c: MatMut<Self>, a: MatRef<Self>, b: MatRef<Self>) {
                reserve_packing_buffer();
                let (lower, full) = (BlockStructure::TriangularLower, BlockStructure::Rectangular);
                triangular::matmul(c, lower, Accum::Add, a, full, b, full, -Self::ONE, Par::Seq)
            }
            fn solve_unit_lower(l: MatRef<Self>, b: MatMut<Self>) {
                reserve_packing_buffer();
                triangular_solve::solve_unit_lower_triangular_in_place(l, b, Par::Seq)
            }
        }
    };
}

element!(f32);
element!(f64);
element!(c32);
element!(Complex64);
