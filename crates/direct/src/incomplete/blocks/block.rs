//! Arithmetic on small square matrices, stored by rows.

use sparsum_matrix::Scalar;

use crate::incomplete::factors::reciprocal;

/// `c = a b`.
pub fn multiply<T: Scalar>(size: usize, c: &mut [T], a: &[T], b: &[T]) {
    c.fill(T::ZERO);
    subtract_product(size, c, a, b);
    c.iter_mut().for_each(|entry| *entry = -*entry);
}

/// `c -= a b`.
pub fn subtract_product<T: Scalar>(size: usize, c: &mut [T], a: &[T], b: &[T]) {
    #[inline(always)]
    fn of_size<T: Scalar>(n: usize, c: &mut [T], a: &[T], b: &[T]) {
        let (c, a, b) = (&mut c[..n * n], &a[..n * n], &b[..n * n]);
        for i in 0..n {
            for k in 0..n {
                (0..n).for_each(|j| c[i * n + j] -= a[i * n + k] * b[k * n + j]);
            }
        }
    }
    // The usual sizes are unrolled.
    match size {
        2 => of_size(2, c, a, b),
        3 => of_size(3, c, a, b),
        4 => of_size(4, c, a, b),
        _ => of_size(size, c, a, b),
    }
}

/// The Frobenius norm, without squares that could leave the range.
pub fn norm<T: Scalar>(a: &[T]) -> f64 {
    let largest = largest(a);
    let scale = if largest.is_normal() { 1.0 / largest } else { return largest };
    largest * a.iter().map(|entry| entry.scaled(scale).modulus_squared()).sum::<f64>().sqrt()
}

fn largest<T: Scalar>(values: &[T]) -> f64 {
    values.iter().map(|value| value.modulus()).fold(0.0, f64::max)
}

/// By Gauss-Jordan elimination with scaled partial pivoting; none if `a` is singular.
pub fn inverse<T: Scalar>(size: usize, a: &[T]) -> Option<Vec<T>> {
    // Each row of `a`, then that of the identity, both divided by the row's largest entry.
    let width = 2 * size;
    let mut rows = vec![T::ZERO; size * width];
    for (i, (row, given)) in rows.chunks_exact_mut(width).zip(a.chunks_exact(size)).enumerate() {
        let scale = 1.0 / largest(given);
        row.iter_mut().zip(given).for_each(|(entry, given)| *entry = given.scaled(scale));
        row[size + i] = T::from_real(scale);
    }
    for k in 0..size {
        let best = (k..size).max_by_key(|&i| rows[i * width + k].modulus().to_bits())?;
        (k..width).for_each(|j| rows.swap(k * width + j, best * width + j));
        let scale = reciprocal(rows[k * width + k]);
        rows[k * width..][..width].iter_mut().for_each(|entry| *entry *= scale);
        for i in (0..size).filter(|&i| i != k) {
            let factor = rows[i * width + k];
            for j in k..width {
                let change = factor * rows[k * width + j];
                rows[i * width + j] -= change;
            }
        }
    }
    let inverse: Vec<T> = rows.chunks_exact(width).flat_map(|row| &row[size..]).copied().collect();
    inverse.iter().all(|entry| entry.is_finite()).then_some(inverse)
}
