//! Keeps a system and its solution inside the range of a double.

use sparsum_backend::{Backend, Result};
use sparsum_matrix::Scalar;

use super::norm::{norm, power_of_two, unit_scale};
use super::system::Problem;

/// Sizes of which a product or a quotient of three stays in range.
const MODERATE: std::ops::Range<f64> = 1e-100..1e100;
/// Below this, scaling a right-hand side to one can flush only what is negligible in any row.
const HARMLESS_LARGEST: f64 = 1e30;
/// The powers of two that a scaled element may span on either side of one.
const WIDEST: f64 = 900.0;

impl<B: Backend, T: Scalar> Problem<B, T> {
    fn is_moderate(&self) -> bool {
        [self.survey.smallest_scale, self.survey.largest_scale].iter().all(|s| MODERATE.contains(s))
    }

    /// The power of two by which a system with the right-hand side `b` is solved and judged. It
    /// makes the `largest` element about one, unless the smallest, or those of x, would not survive.
    pub fn scale_for(&self, b: &B::Vector<T>, largest: f64) -> Result<f64> {
        if largest == 0.0 || largest < HARMLESS_LARGEST && self.is_moderate() {
            return Ok(unit_scale(largest));
        }
        let on_host = |x| self.backend.to_host::<T>(x, self.rows());
        let weights = self.row_weights.0.first().map(on_host).transpose()?;
        let mut own = [f64::INFINITY, f64::NEG_INFINITY];
        for (row, value) in on_host(b)?.into_iter().enumerate().filter(|entry| entry.1 != T::ZERO) {
            let size = value.modulus().log2();
            let weight = weights.as_ref().map_or(1.0 / self.survey.largest_scale, |w| w[row].re());
            let of_x = size + weight.min(f64::MAX).log2();
            own = [own[0].min(size).min(of_x), own[1].max(size).max(of_x)];
        }
        let widen = |all: [f64; 2], own: [f64; 2]| [all[0].min(own[0]), all[1].max(own[1])];
        let [low, high] = self.backend.communicator().each_rank(own).into_iter().fold(own, widen);
        let usual = largest.log2();
        let fits = usual - low < WIDEST && high - usual < WIDEST;
        Ok(power_of_two(-if fits { usual } else { low.midpoint(high).max(high - 1000.0) }))
    }

    /// Whether undoing `scale` may overflow `x`, or flush a part of it that matters.
    pub fn may_leave_range(&self, x: &B::Vector<T>, scale: f64) -> Result<bool> {
        let sizes = [scale, self.backend.largest::<T>(x)? / scale];
        Ok(!(self.is_moderate() && sizes.iter().all(|size| MODERATE.contains(size))))
    }

    pub fn norm(
        &self,
        weights: Option<&B::Vector<T>>,
        x: &B::Vector<T>,
        spare: &mut B::Vector<T>,
    ) -> Result<f64> {
        norm::<B, T>(&self.backend, weights, x, spare)
    }
}
