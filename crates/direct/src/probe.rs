//! Tests of finished factors on a system whose solution is known.

use sparsum_matrix::Scalar;
use sparsum_matrix::memory::{self, Collect};

use crate::kernels::{inner, subtract_multiple};
use crate::scaling::Scaling;

/// The scaled residual that shows double-precision factors to be sound.
pub const ACCURATE: f64 = 1e-10;
/// The steps of plain refinement that may take it there.
pub const REFINEMENTS: usize = 3;
/// Single-precision factors must shrink an error by this much in so many steps. The error starts
/// with about a thousandth of itself in any one direction, so none can be left behind.
const SHRINKAGE: f64 = 1e-5;
const KRYLOV_STEPS: usize = 14;
/// An error with so small a scaled residual is a null vector, which no precision removes.
const NULL: f64 = 1e-13;

/// A matrix and its factors, wherever they are.
pub struct Probe<'a, T> {
    /// Sets the second vector to `A` times the first.
    pub multiply: &'a dyn Fn(&[T], &mut [T]),
    /// That of the plan.
    pub scaling: &'a Scaling,
    /// Sets the second vector to what the factors take for `A⁻¹` times the first.
    pub solve: &'a dyn Fn(&[T], &mut [T]),
}

impl<T: Scalar> Probe<'_, T> {
    /// Scattered values, about `mean` in the scaled unknowns.
    fn scattered(&self, mean: f64) -> Vec<T> {
        let unit = |j: usize| f64::from(sparsum_graph::scramble(j as u32)) / 2f64.powi(32) - 0.5;
        let columns = self.scaling.columns.iter().enumerate();
        columns.map(|(j, scale)| T::from_real(scale * (mean + unit(j)))).into_vec()
    }

    /// `A x`, with scaled rows.
    fn image(&self, x: &[T]) -> Vec<T> {
        let mut image = memory::zeroed::<T>(x.len());
        (self.multiply)(x, &mut image);
        image
            .iter_mut()
            .zip(&self.scaling.rows)
            .for_each(|(value, &scale)| *value = value.scaled(scale));
        image
    }

    /// What the factors take for the `x` with this image.
    fn preimage(&self, image: &[T]) -> Vec<T> {
        let b: Vec<T> = unscaled(image, &self.scaling.rows).into_vec();
        let mut x = memory::zeroed::<T>(b.len());
        (self.solve)(&b, &mut x);
        x
    }

    /// The least relative residual that plain refinement reaches on a consistent right-hand side.
    /// Infinite if the factors overflow.
    pub fn residual(&self) -> f64 {
        let mut residual = self.image(&self.scattered(1.0));
        let (initial, mut least) = (norm(residual.iter().copied()).max(1.0), f64::INFINITY);
        for _ in 0..REFINEMENTS {
            let x = self.preimage(&residual);
            if !x.iter().all(|value| value.is_finite()) {
                break;
            }
            subtract_multiple(&mut residual, T::ONE, &self.image(&x));
            least = least.min(norm(residual.iter().copied()) / initial);
            if least <= ACCURATE {
                break;
            }
        }
        least
    }

    /// Whether a Krylov method (generalised conjugate residuals) soon removes an error. Its
    /// residual would not tell, as the directions that rounding spoils leave next to none.
    pub fn converges(&self) -> bool {
        let size = |error: &[T]| norm(unscaled(error, &self.scaling.columns));
        let mut error = self.scattered(0.0);
        let (initial, mut residual) = (size(&error), self.image(&error));
        let mut earlier: Vec<[Vec<T>; 2]> = Vec::new();
        for _ in 0..KRYLOV_STEPS {
            let mut direction = self.preimage(&residual);
            let mut image = self.image(&direction);
            for [old_direction, old_image] in &earlier {
                let overlap = inner(old_image, &image) / inner(old_image, old_image);
                subtract_multiple(&mut image, overlap, old_image);
                subtract_multiple(&mut direction, overlap, old_direction);
            }
            earlier.push([direction, image]);
            // The residual is recomputed, so rounding brings the earlier directions back into it.
            for [direction, image] in &earlier {
                subtract_multiple(
                    &mut error,
                    inner(image, &residual) / inner(image, image),
                    direction,
                );
            }
            residual = self.image(&error);
            let left = size(&error);
            if !left.is_finite() {
                return false;
            } else if left <= SHRINKAGE * initial || norm(residual.iter().copied()) <= NULL * left {
                return true;
            }
        }
        false
    }
}

fn unscaled<T: Scalar>(x: &[T], scales: &[f64]) -> impl Iterator<Item = T> {
    x.iter().zip(scales).map(|(value, scale)| value.scaled(scale.inverse_or_zero()))
}

fn norm<T: Scalar>(x: impl Iterator<Item = T>) -> f64 {
    x.map(T::modulus_squared).sum::<f64>().sqrt()
}
