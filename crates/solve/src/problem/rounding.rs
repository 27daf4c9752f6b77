//! What rounding does to a residual, worked out on the host for the rare cases that need it.

use rayon::prelude::*;
use sparsum_matrix::{Csr, Scalar};

fn for_rows(rows: usize, size: impl Fn(usize) -> f64 + Sync + Send) -> Vec<f64> {
    (0..rows).into_par_iter().with_min_len(1 << 12).map(size).collect()
}

/// `ε (|A| |x| + |b|)`: the residual that rounding alone may leave.
pub fn floor<T: Scalar>(a: &Csr<T>, x: &[T], b: &[T]) -> Vec<f64> {
    let terms = |row: usize| a.row(row).map(|(j, value)| (value * x[j]).modulus()).sum::<f64>();
    for_rows(b.len(), |row| f64::EPSILON * (terms(row) + b[row].modulus()))
}

/// The residual's moduli as if in twice the precision (Ogita, Rump and Oishi, 2005).
pub fn accurate_residual<T: Scalar>(a: &Csr<T>, x: &[T], b: &[T]) -> Vec<f64> {
    for_rows(b.len(), |row| {
        let (mut real, mut imaginary) = ([b[row].re(), 0.0], [b[row].im(), 0.0]);
        for (j, value) in a.row(row) {
            add_product(&mut real, -value.re(), x[j].re());
            if T::IS_COMPLEX {
                add_product(&mut real, value.im(), x[j].im());
                add_product(&mut imaginary, -value.re(), x[j].im());
                add_product(&mut imaginary, -value.im(), x[j].re());
            }
        }
        (real[0] + real[1]).hypot(imaginary[0] + imaginary[1])
    })
}

/// Adds `a b` to a sum, and what the product and the addition round away to its error.
fn add_product([sum, error]: &mut [f64; 2], a: f64, b: f64) {
    let product = a * b;
    let next = *sum + product;
    let taken = next - *sum;
    *error += (*sum - (next - taken)) + (product - taken) + a.mul_add(b, -product);
    *sum = next;
}
