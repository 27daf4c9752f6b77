//! What is done with a product while it is in the cache.

use sparsum_matrix::Scalar;

use super::sliced::shape::LANES;
use crate::vector::reduce::add_to_lanes;

/// A [`Epilogue`] that threads can share.
pub enum SharedEpilogue<'a, T> {
    Set,
    Add,
    Residual(&'a [T]),
    Dot(&'a [T]),
    Relax { x: &'a [T], b: &'a [T], weights: &'a [T], shares: [f64; 3], is_summed: bool },
}

impl<T: Scalar> SharedEpilogue<'_, T> {
    /// Finishes the rows from `first` on, and adds their part of the dot product to `sums`.
    #[inline(always)]
    pub fn finish(&self, first: usize, products: &[T], y: &mut [T], sums: &mut [T; LANES]) {
        let (y, len) = (&mut y[..products.len()], products.len());
        // Plain loops: `for_each` may be left out of line, without the wide vector instructions.
        match *self {
            Self::Set => y.copy_from_slice(products),
            Self::Add => {
                for i in 0..len {
                    y[i] += products[i];
                }
            }
            Self::Residual(b) => {
                let b = &b[first..][..len];
                for i in 0..len {
                    y[i] = b[i] - products[i];
                }
            }
            Self::Dot(with) => {
                y.copy_from_slice(products);
                add_to_lanes(&with[first..][..len], products, sums);
            }
            Self::Relax { x, b, weights, shares: [keep, recall, gain], is_summed } => {
                let [x, b, weights] =
                    [&x[first..][..len], &b[first..][..len], &weights[first..][..len]];
                let next =
                    |i: usize| x[i].scaled(keep) + (weights[i] * (b[i] - products[i])).scaled(gain);
                if recall == 0.0 {
                    for (i, y) in y.iter_mut().enumerate() {
                        *y = next(i);
                    }
                } else {
                    for (i, y) in y.iter_mut().enumerate() {
                        *y = next(i) + y.scaled(recall);
                    }
                }
                if is_summed {
                    add_to_lanes(b, y, sums);
                }
            }
        }
    }
}
