//! Refines a solution with one factorisation, until it is as good as double precision allows.

use std::ops::ControlFlow;

use sparsum_backend::Result;
use sparsum_direct::dense::{Precision, accurate_residual};
use sparsum_matrix::{Dense, Scalar};

use super::correction::{Lu, correct};
use super::factors::Pivots;
use super::rows::{OnHost, Quality, Rows};
use crate::krylov::Stop;
use crate::problem::Goal;

/// The most substitutions in one correction with mixed-precision factors.
const MIXED_STEPS: usize = 30;
/// A solution is useless when rounding in `A x` is this share of `b`.
const SWAMPING_NOISE: f64 = 1e-4;

/// The best solution so far.
#[derive(Clone)]
pub struct Iterate<T> {
    pub x: Vec<T>,
    pub r: Vec<T>,
    pub quality: Quality,
}

/// How the work with one factorisation on one right-hand side went.
pub struct Outcome<T> {
    pub stop: Stop,
    /// The substitutions.
    pub iterations: usize,
    /// The last iterate, if it was as exact as rounding allows and yet too huge to solve anything.
    pub swamped: Option<Vec<T>>,
}

pub struct Refinement<'a, 'm, B: OnHost<T>, T: Scalar> {
    pub machine: &'a mut Lu<'m, T>,
    pub rows: &'a Rows<B, T>,
    /// With it, a residual that rounding may have made too small is checked in twice the precision.
    pub on_host: Option<&'a Dense<T>>,
    pub goal: &'a Goal<B, T>,
}

impl<B: OnHost<T>, T: Scalar> Refinement<'_, '_, B, T> {
    /// Judges `x`, by the product `A x` if that is known.
    pub fn judge(&mut self, x: Vec<T>, product: Option<&[T]>) -> Result<Iterate<T>> {
        let (rows, goal, mut r) = (self.rows, self.goal, self.goal.b.clone());
        if x.iter().any(|&value| value != T::ZERO) {
            let product =
                product.map_or_else(|| self.machine.multiply(&x), |known| Ok(known.to_vec()))?;
            r.iter_mut().zip(product).for_each(|(r, product)| *r -= product);
        }
        let mut quality = rows.judge(goal, &x, &r)?;
        // The huge "solution" of a singular system can leave a small residual by accident.
        let rounding = (x.len() as f64).sqrt().max(10.0) * rows.noise(goal, &x);
        let is_doubtful =
            goal.is_met_by(quality.measure) && quality.measure.error() + rounding > goal.tolerance;
        if let Some(a) = self.on_host.filter(|_| is_doubtful) {
            r = accurate_residual(a, &x, &goal.b);
            quality = rows.judge(goal, &x, &r)?;
        }
        Ok(Iterate { x, r, quality })
    }

    /// Improves `best` by up to `limit` substitutions. The `first` may be done already, with its product.
    pub fn run(
        &mut self,
        pivots: &Pivots,
        best: &mut Iterate<T>,
        mut first: Option<[&[T]; 2]>,
        limit: usize,
        observer: &mut dyn FnMut(usize, f64) -> ControlFlow<()>,
    ) -> Result<Outcome<T>> {
        let (goal, precision) = (self.goal, pivots.summary.precision);
        // The backward error of a sound elimination in double precision grows with the side.
        let sound = 4.0 * (goal.b.len() as f64).sqrt() * f64::EPSILON;
        let (steps, accurate) = match precision {
            Precision::Double => (1, sound),
            Precision::Mixed => (MIXED_STEPS, 2.0 * f64::EPSILON),
        };
        let is_done =
            |quality: Quality| goal.is_met_by(quality.measure) && quality.backward <= accurate;
        let (mut latest, mut iterations) = (best.clone(), 0);
        let (mut has_stalled, mut is_cancelled) = (!pivots.are_usable, false);
        while !is_done(best.quality) && !has_stalled && !is_cancelled && iterations < limit {
            let Iterate { mut x, r, quality: before } = latest;
            // How far a correction must go follows from the size of x, which a zero does not tell.
            let allowed = if x.iter().all(|&value| value == T::ZERO) {
                1
            } else {
                steps.min(limit - iterations)
            };
            latest = match first.take() {
                Some([step, product]) => {
                    iterations += 1;
                    self.judge(step.to_vec(), Some(product))?
                }
                None => {
                    iterations += correct(self.machine, self.rows, &mut x, &r, allowed)?;
                    self.judge(x, None)?
                }
            };
            let Quality { measure, backward } = latest.quality;
            is_cancelled = observer(iterations, measure.residual).is_break();
            if measure.error() < best.quality.measure.error() || is_done(latest.quality) {
                best.clone_from(&latest);
            }
            // Thirty steps that gain little cost more than factoring again.
            let gain = if allowed == MIXED_STEPS { 1e-2 } else { 0.5 };
            let has_gained = backward < gain * before.backward;
            has_stalled = !has_gained || backward == 0.0;
        }
        let is_cut_short = pivots.are_usable && iterations == limit;
        let is_settled = precision == Precision::Double || is_cut_short || is_cancelled;
        let stop = match () {
            () if is_done(best.quality) || goal.is_met_by(best.quality.measure) && is_settled => {
                Stop::Converged
            }
            () if is_cancelled => Stop::Cancelled,
            () if is_cut_short => Stop::OutOfIterations,
            () => Stop::Stalled,
        };
        let is_swamped =
            latest.quality.backward <= sound && self.rows.noise(goal, &latest.x) > SWAMPING_NOISE;
        Ok(Outcome { stop, iterations, swamped: is_swamped.then_some(latest.x) })
    }
}
