//! What a solve is to reach, for a sparse or a dense matrix.

use sparsum_backend::{Backend, Result};
use sparsum_direct::Measure;
use sparsum_matrix::Scalar;

use super::norm::norm;

/// Scales that even out the rows of a matrix, so that large ones hide no others.
pub struct RowWeights<B: Backend, T: Scalar>(pub Vec<B::Vector<T>>);

impl<B: Backend, T: Scalar> RowWeights<B, T> {
    /// The plain norm of `x`, and then that under each of the scales.
    pub fn norms(
        &self,
        backend: &B,
        x: &B::Vector<T>,
        spare: &mut B::Vector<T>,
    ) -> Result<Vec<f64>> {
        let weights = [None].into_iter().chain(self.0.iter().map(Some));
        weights.map(|weights| norm::<B, T>(backend, weights, x, spare)).collect()
    }

    pub fn goal(
        &self,
        backend: &B,
        b: B::Vector<T>,
        tolerance: f64,
        spare: &mut B::Vector<T>,
    ) -> Result<Goal<B, T>> {
        Ok(Goal { norms: self.norms(backend, &b, spare)?, b, tolerance })
    }
}

/// A right-hand side, and the share of it that may be left.
pub struct Goal<B: Backend, T: Scalar> {
    pub b: B::Vector<T>,
    pub tolerance: f64,
    /// Its [norms](RowWeights::norms).
    pub norms: Vec<f64>,
}

impl<B: Backend, T: Scalar> Goal<B, T> {
    pub fn is_met_by(&self, measure: Measure) -> bool {
        measure.error() <= self.tolerance
    }

    /// The measure of a vector with these norms.
    pub fn relative(&self, norms: &[f64]) -> Measure {
        relative(norms.iter().copied().zip(self.norms.iter().copied()))
    }
}

/// The same from each norm together with that of the right-hand side.
pub fn relative(norms: impl Iterator<Item = (f64, f64)>) -> Measure {
    let mut ratios = norms.map(|(above, below)| match above {
        0.0 => 0.0,
        _ if above.is_finite() && below.is_finite() => above / below,
        _ => f64::INFINITY,
    });
    let residual = ratios.next().expect("the plain norm comes first");
    Measure { residual, weighted: ratios.fold(0.0, f64::max) }
}
