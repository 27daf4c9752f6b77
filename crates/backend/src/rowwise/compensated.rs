//! The residual as if in twice the precision (Ogita, Rump and Oishi, 2005).

use sparsum_matrix::parallel::{self, Grain};
use sparsum_matrix::{Csr, Scalar, memory};

const ROWS_PER_TASK: usize = 1 << 10;

/// `b - a x`, and `ε (|a| |x| + |b|)`.
pub fn residual<T: Scalar>(a: &Csr<T>, x: &[T], b: &[T]) -> [Vec<T>; 2] {
    let (mut r, mut floor) = (memory::zeroed(b.len()), memory::zeroed(b.len()));
    let tasks = r.chunks_mut(ROWS_PER_TASK).zip(floor.chunks_mut(ROWS_PER_TASK));
    parallel::for_each(tasks.enumerate(), Grain::Even, |(task, (r, floor))| {
        // Otherwise each fused multiply-add would be a call.
        pulp::Arch::new().dispatch(
            #[inline(always)]
            || {
                for (row, (r, floor)) in (task * ROWS_PER_TASK..).zip(r.iter_mut().zip(floor)) {
                    (*r, *floor) = of_row(a, row, x, b[row]);
                }
            },
        )
    });
    [r, floor]
}

#[inline(always)]
fn of_row<T: Scalar>(a: &Csr<T>, row: usize, x: &[T], b: T) -> (T, T) {
    let (mut real, mut imaginary, mut size) = ([b.re(), 0.0], [b.im(), 0.0], b.modulus());
    for (j, value) in a.row(row) {
        add_product(real.each_mut(), -value.re(), x[j].re());
        if T::IS_COMPLEX {
            add_product(real.each_mut(), value.im(), x[j].im());
            add_product(imaginary.each_mut(), -value.re(), x[j].im());
            add_product(imaginary.each_mut(), -value.im(), x[j].re());
        }
        size += (value * x[j]).modulus();
    }
    let r = T::from_parts(real[0] + real[1], imaginary[0] + imaginary[1]);
    (r, T::from_real(f64::EPSILON * size))
}

/// Adds `a b` to a sum, and what the product and the addition round away to its error.
#[inline(always)]
pub fn add_product([sum, error]: [&mut f64; 2], a: f64, b: f64) {
    let product = a * b;
    let next = *sum + product;
    let taken = next - *sum;
    *error += (*sum - (next - taken)) + (product - taken) + a.mul_add(b, -product);
    *sum = next;
}
