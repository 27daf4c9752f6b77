//! When a solve takes the [`Shortcut`], and when it gives that up.

use sparsum_backend::{Backend, Diagonal, Epilogue, Result};

use super::solver::Solver;
use crate::auto::Shortcut;
use crate::precond::Solvable;

/// A residual is rough if the matrix, with rows scaled to a largest entry of one, keeps this share of it. It keeps
/// all of white noise, 0.4 of a load on one face, and 0.1 of a smooth source with a tenth of noise.
const ROUGH: f64 = 0.3;
/// Iterations before their rate means anything.
const FEWEST_TO_JUDGE: usize = 4;

/// Follows the shortcut through all rounds of a solve.
pub struct Trial {
    target: f64,
    budget: f64,
    /// Whether no mass term keeps it from slowing down.
    slows: bool,
    /// The least residual so far, at the start and after each iteration.
    records: Vec<f64>,
}

impl Trial {
    /// For a residual that is to fall from `start` by the factor `needed`.
    pub fn new(start: f64, needed: f64, lost: f64, slows: bool) -> Self {
        Self {
            slows,
            target: start * needed,
            budget: Shortcut::budget(-needed.log10(), lost),
            records: vec![start],
        }
    }

    pub fn note(&mut self, residual: f64) {
        self.records.push(residual.min(self.records[self.records.len() - 1]));
    }

    /// Whether multigrid would end sooner, at the rate of the later half of the run.
    pub fn is_lost(&self) -> bool {
        let done = self.records.len() - 1;
        let (earlier, recent) = (self.records[done / 2], self.records[done]);
        // How often that half's gain is still needed. A run that slows down gains as much only by doubling.
        let times = (recent / self.target).ln() / (earlier / recent).ln();
        let left = if self.slows {
            done as f64 * (times.exp2() - 1.0)
        } else {
            times * done.div_ceil(2) as f64
        };
        done >= FEWEST_TO_JUDGE && (left > self.budget || done as f64 > self.budget)
    }
}

impl<B: Backend, T: Solvable> Solver<B, T> {
    /// Puts the shortcut before a method that is yet to be set up, if it is likely to lower `r` by the factor `needed` sooner.
    pub(super) fn weigh_shortcut(
        &mut self,
        needed: f64,
        [r, spare]: [&mut B::Vector<T>; 2],
    ) -> Result<()> {
        let Self { chain, candidate, problem, experience, method: None, .. } = self else {
            return Ok(());
        };
        let Some(shortcut) = chain
            .shortcut_before(candidate, -needed.log10())
            .filter(|_| self.reuse.outdated.is_none())
        else {
            return Ok(());
        };
        let (digits, lost, backend) =
            (-needed.log10(), experience.lost_to_shortcut, &problem.backend);
        let mut is_taken =
            chain.shortcut.as_ref().is_some_and(|shortcut| shortcut.is_promising(digits, lost));
        if !is_taken && Shortcut::has_a_chance(candidate.plan.limits.tolerance, digits, lost) {
            let (mut image, weights) =
                (problem.vector()?, backend.diagonal(&problem.matrix, Diagonal::InverseLargest)?);
            backend.apply::<T>(&problem.operator, r, &mut image, Epilogue::Set);
            is_taken = problem.norm(Some(&weights), &image, spare)?
                >= ROUGH * problem.norm(None, r, spare)?;
        }
        if is_taken {
            chain.postpone(std::mem::replace(candidate, shortcut));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_trial_ends_when_its_forecast_or_its_past_is_too_dear() {
        let end = |residual: fn(f64) -> f64, lost, slows| {
            let mut trial = Trial::new(1.0, 1e-4, lost, slows);
            (1..).find(|&done| {
                trial.note(residual(done.into()));
                trial.is_lost() || residual(done.into()) <= 1e-4
            })
        };
        let steady: fn(f64) -> f64 = |done| 0.8f64.powf(done);
        assert_eq!([end(steady, 0.0, false), end(steady, 40.0, false)], [Some(42), Some(4)]);
        assert_eq!(end(|_| 2.0, 0.0, false), Some(4));
        assert_eq!(end(|done| 0.01 / done.sqrt(), 0.0, true), Some(4));
        assert_eq!(end(|done| 0.00305 / done, 0.0, true), Some(31));
    }
}
