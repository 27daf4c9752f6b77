//! Rounds of corrections to a least-squares solution, and its measures.

use sparsum_backend::{Backend, Epilogue, Result};
use sparsum_matrix::Scalar;

use super::null::{ROUND_GAIN, Trial};
use super::system::System;
use super::{Counter, LeastSquares};
use crate::krylov::Stop;
use crate::precond::Solvable;

/// `‖Aᴴr‖` is judged against `‖Aᴴb‖`, or against this share of `‖A‖ ‖b‖` where `b` hardly touches the range.
const LEAST_PROJECTION: f64 = 1e-6;
const MOST_ROUNDS: usize = 8;
/// Factors refine until a round changes this share of the solution.
const SETTLED: f64 = 1e-11;

/// A solution for the scaled right-hand side.
pub struct Fit<V> {
    pub x: V,
    pub residual: f64,
    pub normal_residual: f64,
    /// What rounding alone may leave of that.
    pub floor: f64,
    pub error: f64,
}

impl<B: Backend, T: Solvable> LeastSquares<B, T> {
    /// The measures of `x`, and its residual.
    #[expect(clippy::type_complexity, reason = "a name would say no more")]
    pub(super) fn judge(
        &self,
        b: &B::Vector<T>,
        x: B::Vector<T>,
    ) -> Result<(Fit<B::Vector<T>>, B::Vector<T>)> {
        let System { backend, operators, shape, norm, is_adjoint, .. } = &self.system;
        let (side, of_b) = (usize::from(*is_adjoint), backend.norm::<T>(b)?);
        let (mut r, mut projection) =
            (backend.zeros::<T>(shape[side])?, backend.zeros::<T>(shape[1 - side])?);
        backend.apply::<T>(&operators[1 - side], b, &mut projection, Epilogue::Set);
        let unit = f64::inverse_or_zero(
            backend.norm::<T>(&projection)?.max(LEAST_PROJECTION * norm * of_b),
        );
        backend.apply::<T>(&operators[side], &x, &mut r, Epilogue::Residual(b));
        backend.apply::<T>(&operators[1 - side], &r, &mut projection, Epilogue::Set);
        let fit = Fit {
            residual: if of_b > 0.0 { backend.norm::<T>(&r)? / of_b } else { 0.0 },
            normal_residual: backend.norm::<T>(&projection)? * unit,
            floor: 4.0 * f64::EPSILON * norm * (norm * backend.norm::<T>(&x)? + of_b) * unit,
            error: f64::INFINITY,
            x,
        };
        Ok((fit, r))
    }

    /// Rounds of corrections from zero.
    pub(super) fn refine(
        &mut self,
        b: &B::Vector<T>,
        counter: &mut Counter,
    ) -> Result<Fit<B::Vector<T>>> {
        let (backend, is_adjoint) = (self.system.backend.clone(), self.system.is_adjoint);
        let (mut fit, mut r) =
            self.judge(b, backend.zeros(self.system.shape[usize::from(!is_adjoint)])?)?;
        let mut last_change = f64::INFINITY;
        for round in 1..=MOST_ROUNDS {
            let (method, trial) = self.method.as_mut().expect("it has been set up");
            let (is_factorised, start) = (method.is_factorised(), fit.normal_residual);
            let Trial { rounds, error: tested_error } = *trial;
            // Short of the test's gain, its error would say nothing.
            let is_tested = is_factorised || round <= rounds && self.tolerance <= ROUND_GAIN;
            let target =
                if is_tested { ROUND_GAIN } else { (self.tolerance / start).max(ROUND_GAIN) };
            let (mut x, stop) =
                method.correction(&self.system, is_adjoint, (r, 0.9 * target), &mut |gain| {
                    counter.step(start * gain)
                })?;
            if !is_adjoint {
                method.remove_null(&self.system, &mut x)?;
            }
            let size = backend.norm::<T>(&x)?;
            backend.add_scaled(T::ONE, &fit.x, &mut x);
            let (change, error) = (
                size / backend.norm::<T>(&x)?.max(f64::MIN_POSITIVE),
                tested_error * (self.tolerance / ROUND_GAIN).max(1.0),
            );
            let next;
            (next, r) = self.judge(b, x)?;
            let passes = next.normal_residual <= self.tolerance;
            if !passes
                && round > 1
                && (next.normal_residual > start.max(next.floor) || change.is_nan())
            {
                break;
            }
            fit = Fit {
                error: if is_factorised {
                    change.max(tested_error)
                } else {
                    error.max(next.normal_residual)
                },
                ..next
            };
            let is_stuck = change > 0.5 * std::mem::replace(&mut last_change, change) && round > 2;
            let is_done = passes && if is_factorised { change <= SETTLED } else { round >= rounds };
            if is_done || is_stuck || stop == Stop::Cancelled {
                break;
            }
        }
        Ok(fit)
    }
}
