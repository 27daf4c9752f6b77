//! When a round of refinement runs in single precision, and how far.
//!
//! Such a round moves half the bytes, and a restart costs a quick multigrid method next to nothing.
//! But rounding the iterate leaves a residual of about `ε ‖A‖ ‖x‖`, so each round may gain only a few
//! digits: fewest in the first, whose residual is smooth and whose `x` is therefore large.

use crate::krylov::Stop;

const FIRST_GAIN: f64 = 1e-2;
const LATER_GAIN: f64 = 1e-4;
/// A method that needs more iterations than this for a digit loses by restarts.
const ITERATIONS_FOR_A_DIGIT: f64 = 5.0;

pub struct SingleRound {
    /// The factor by which the residual is to fall.
    pub target: f64,
    pub limit: usize,
}

impl SingleRound {
    /// The next of the equal rounds that would lower the residual by the factor `needed`.
    pub fn towards(needed: f64, is_first: bool) -> Self {
        // A little further than needed, since the true residual lags behind the estimate.
        let needed = 0.9 * needed;
        let target = match is_first {
            true => needed.max(FIRST_GAIN),
            false => needed.powf(1.0 / needed.log(LATER_GAIN).ceil()),
        };
        Self { target, limit: 4 + (-ITERATIONS_FOR_A_DIGIT * target.log10()) as usize }
    }

    /// Whether another such round is worthwhile, given the factor by which the true residual fell.
    pub fn has_paid(&self, stop: Stop, gain: f64) -> bool {
        stop == Stop::Converged && gain < self.target.sqrt()
    }
}
