//! The product of a part of a front and a block of vectors.
//!
//! The vectors are explicit, since the compiler would as soon put several rows into one as a row's lanes.

use bytemuck::{Pod, cast, cast_slice, cast_slice_mut};
use faer::{MatMut, MatRef};
use pulp::{Arch, Simd, WithSimd};
use sparsum_matrix::{LANES, Lanes};

use crate::element::Element;
use crate::kernels::{SERIAL_PRODUCT, for_each, is_single, subtract_product};

/// A complex product with a side of up to this is not worth a call of faer.
const NARROW: usize = 8;
/// So many rows of a block stay in the cache while the columns pass.
const ROWS_PER_TASK: usize = 1024;
/// The processor follows so many streams through memory.
const COLUMNS_AT_ONCE: usize = 16;

/// `y -= a x`.
pub fn subtract<T: Element>(y: &mut [Lanes<T>], a: MatRef<T>, x: &[Lanes<T>]) {
    if y.is_empty() || x.is_empty() {
        return;
    }
    // faer is good at complex numbers, but has too few sums in flight for sixteen real ones.
    if T::IS_COMPLEX && y.len().min(x.len()) > NARROW {
        let rows = y.len();
        let y = MatMut::from_column_major_slice_mut(cast_slice_mut(y), LANES, rows);
        let x = MatRef::from_column_major_slice(cast_slice(x), LANES, x.len());
        return subtract_product(y, x, a.transpose());
    }
    let is_large = y.len() * x.len() * LANES >= SERIAL_PRODUCT;
    let rows = if is_large && a.row_stride() != 1 { 32 } else { ROWS_PER_TASK };
    for_each(y.chunks_mut(rows).enumerate(), is_large, |(task, y)| {
        Arch::new().dispatch(Product { a: a.subrows(task * rows, y.len()), y, x });
    });
}

struct Product<'a, T> {
    y: &'a mut [Lanes<T>],
    a: MatRef<'a, T>,
    x: &'a [Lanes<T>],
}

impl<T: Element> WithSimd for Product<'_, T> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        if T::IS_COMPLEX {
            for (i, y) in self.y.iter_mut().enumerate() {
                for (k, x) in self.x.iter().enumerate() {
                    *y -= x.times(self.a[(i, k)]);
                }
            }
        } else if is_single::<T>() {
            self.in_vectors::<S, _>(
                #[inline(always)]
                |y, a, x| simd.mul_add_e_f32s(simd.splat_f32s(cast(-a)), x, y),
            );
        } else {
            self.in_vectors::<S, _>(
                #[inline(always)]
                |y, a, x| simd.mul_add_e_f64s(simd.splat_f64s(cast(-a)), x, y),
            );
        }
    }
}

impl<T: Element> Product<'_, T> {
    /// `minus` gives `y - a x`.
    #[inline(always)]
    fn in_vectors<S: Simd, V: Pod>(self, minus: impl Fn(V, T, V) -> V + Copy) {
        let Self { y, a, x } = self;
        let width = if a.row_stride() == 1 { COLUMNS_AT_ONCE } else { x.len() };
        for (first, x) in (0..).step_by(width).zip(x.chunks(width)) {
            let (a, mut done) = (a.subcols(first, x.len()), 0);
            if S::REGISTER_COUNT >= 32 {
                done = by_rows::<T, V, 8>(y, a, x, done, minus);
            }
            done = by_rows::<T, V, 4>(y, a, x, done, minus);
            by_rows::<T, V, 1>(y, a, x, done, minus);
        }
    }
}

/// Takes `N` rows at a time from `first` on, with two vectors of each in registers. Returns where it has stopped.
#[inline(always)]
fn by_rows<T: Element, V: Pod, const N: usize>(
    y: &mut [Lanes<T>],
    a: MatRef<T>,
    x: &[Lanes<T>],
    first: usize,
    minus: impl Fn(V, T, V) -> V,
) -> usize {
    assert!(a.nrows() == y.len() && a.ncols() == x.len());
    let (vectors, (groups, _)) =
        (size_of::<Lanes<T>>() / size_of::<V>(), y[first..].as_chunks_mut::<N>());
    let bytes = |at: usize| at * size_of::<V>()..(at + 1) * size_of::<V>();
    let load =
        |row: &Lanes<T>, at| bytemuck::pod_read_unaligned::<V>(&bytemuck::bytes_of(row)[bytes(at)]);
    for (y, top) in groups.iter_mut().zip((first..).step_by(N)) {
        for at in (0..vectors / 2).map(|pair| 2 * pair).chain((vectors == 1).then_some(0)) {
            let (mut sums, held) = ([[V::zeroed(); 2]; N], vectors.min(2));
            for i in 0..N {
                (0..held).for_each(|v| sums[i][v] = load(&y[i], at + v));
            }
            for (k, x) in x.iter().enumerate() {
                let x = [load(x, at), load(x, at + held - 1)];
                for (i, sums) in sums.iter_mut().enumerate() {
                    // SAFETY: `a` has a row for each of `y`, and a column for each of `x`.
                    let factor = unsafe { *a.get_unchecked(top + i, k) };
                    sums[0] = minus(sums[0], factor, x[0]);
                    sums[1] = minus(sums[1], factor, x[1]);
                }
            }
            for (y, sums) in y.iter_mut().zip(&sums) {
                for (v, sum) in sums[..held].iter().enumerate() {
                    bytemuck::bytes_of_mut(y)[bytes(at + v)]
                        .copy_from_slice(bytemuck::bytes_of(sum));
                }
            }
        }
    }
    first + N * groups.len()
}
