//! Sums in a fixed order.

use sparsum_matrix::Scalar;

use crate::spmv::sliced::shape::LANES;

/// Adds the terms of a dot product to fixed lanes, so that it vectorises and always adds in one order.
#[inline(always)]
pub fn add_to_lanes<T: Scalar>(x: &[T], y: &[T], sums: &mut [T; LANES]) {
    let ((x_groups, x_rest), (y_groups, y_rest)) = (x.as_chunks::<LANES>(), y.as_chunks::<LANES>());
    for (x, y) in x_groups.iter().zip(y_groups) {
        for lane in 0..LANES {
            sums[lane] += x[lane].conj() * y[lane];
        }
    }
    if !x_rest.is_empty() {
        sums[0] += total(x_rest.iter().zip(y_rest).map(|(&x, &y)| x.conj() * y));
    }
}

#[inline(always)]
pub fn lane_dot<T: Scalar>(x: &[T], y: &[T]) -> T {
    let mut sums = [T::ZERO; LANES];
    add_to_lanes(x, y, &mut sums);
    total(sums)
}

/// The [`lane_dot`] of `weights x` with itself.
#[inline(always)]
pub fn weighted_squares<T: Scalar>(weights: &[T], x: &[T]) -> T {
    let (mut sums, mut terms) = ([T::ZERO; LANES], [T::ZERO; 16 * LANES]);
    for (weights, x) in weights.chunks(terms.len()).zip(x.chunks(terms.len())) {
        for (term, (&weight, &x)) in terms.iter_mut().zip(weights.iter().zip(x)) {
            *term = weight * x;
        }
        add_to_lanes(&terms[..x.len()], &terms[..x.len()], &mut sums);
    }
    total(sums)
}

#[inline(always)]
pub fn total<T: Scalar>(terms: impl IntoIterator<Item = T>) -> T {
    terms.into_iter().fold(T::ZERO, |sum, term| sum + term)
}
