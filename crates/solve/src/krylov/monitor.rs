//! Decides when an iteration ends, and keeps its best iterate.

use sparsum_backend::{Backend, Result};
use sparsum_matrix::Scalar;

use super::lanczos::Lanczos;

/// Why an iteration ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stop {
    Converged,
    OutOfIterations,
    Stalled,
    Diverged,
    Breakdown,
    /// Conjugate gradients or MINRES met curvature of both signs.
    Indefinite,
    /// The method was to apply its preconditioner and no more.
    AppliedOnce,
    Cancelled,
}

impl Stop {
    pub fn name(self) -> &'static str {
        match self {
            Self::Converged => "converged",
            Self::OutOfIterations => "out of iterations",
            Self::Stalled => "stalled",
            Self::Cancelled => "cancelled",
            Self::Diverged => "diverged",
            Self::Breakdown => "broke down",
            Self::Indefinite => "found the matrix or the preconditioner indefinite",
            Self::AppliedOnce => "applied its preconditioner once, which is all that preonly does",
        }
    }
}

/// A residual this many times the first one will not come back with any accuracy.
const DIVERGENCE: f64 = 1e8;
/// Iterations between copies of the iterate; a quick solve makes none.
const CHECKPOINT_SPACING: usize = 25;

/// Iterations before the rate of progress means anything.
const FEWEST_TO_JUDGE: usize = 24;
/// The most by which a bad forecast shortens the trial of a method.
const MOST_HASTE: f64 = 3.0;
/// Whatever its forecast, a method gets this share of the time that giving it up would cost. On a
/// device, with the host's methods next, that outlasts any early plateau.
const LEAST_TRIAL: f64 = 1.0 / 16.0;

/// Follows a run from outside.
pub trait Watcher {
    /// Takes the estimated relative residual after an iteration.
    fn iteration(&mut self, residual: f64);
    /// Whether the run is to end at once.
    fn is_cancelled(&self) -> bool {
        false
    }
    /// Whether it has found by itself that another method would end sooner.
    fn gives_up(&self) -> bool {
        false
    }
    /// Whether another method is waiting, so that slow progress is a reason to stop.
    fn has_alternative(&self) -> bool {
        false
    }
    /// How many iterations take as long as the next method is expected to, unless that is the sure one.
    fn next_method_iterations(&self) -> f64 {
        0.0
    }
    /// How many iterations take as long as a method that is sure to succeed; it may be infinite.
    /// The answer need only be good enough to compare with `needed`.
    fn worthwhile_iterations(&mut self, _needed: f64) -> f64 {
        f64::INFINITY
    }
}

pub struct Unwatched;

impl Watcher for Unwatched {
    fn iteration(&mut self, _: f64) {}
}

/// Watches the residual norms of one run, which start from one.
pub struct Monitor<'a, B: Backend, T: Scalar> {
    backend: &'a B,
    rows: usize,
    /// The relative residual that a norm of one stands for.
    start: f64,
    target: f64,
    limit: usize,
    watcher: &'a mut dyn Watcher,
    history: Vec<f64>,
    lanczos: Lanczos,
    checkpoint: Option<Checkpoint<B::Vector<T>>>,
}

struct Checkpoint<V> {
    x: V,
    residual: f64,
    iteration: usize,
}

impl<'a, B: Backend, T: Scalar> Monitor<'a, B, T> {
    pub fn new(
        (backend, rows): (&'a B, usize),
        [start, target]: [f64; 2],
        limit: usize,
        watcher: &'a mut dyn Watcher,
    ) -> Self {
        Self {
            backend,
            rows,
            start,
            target,
            limit,
            watcher,
            history: Vec::new(),
            lanczos: Lanczos::default(),
            checkpoint: None,
        }
    }

    /// Whether a run should end as soon as its method proves unsuitable.
    pub fn is_impatient(&self) -> bool {
        self.watcher.has_alternative()
    }

    /// Takes the `(r, z)` and `(p, A p)` of a step of conjugate gradients.
    pub fn note_cg_step(&mut self, rho: f64, curvature: f64) {
        self.lanczos.push(rho, curvature);
    }

    pub fn is_reached(&self, residual: f64) -> bool {
        residual <= self.target
    }

    /// Takes the residual after one more iteration, and tells whether to stop.
    pub fn check(&mut self, residual: f64) -> Option<Stop> {
        self.history.push(residual);
        self.watcher.iteration(self.start * residual);
        if self.watcher.is_cancelled() {
            Some(Stop::Cancelled)
        } else if self.is_reached(residual) {
            Some(Stop::Converged)
        } else if !residual.is_finite() {
            Some(Stop::Breakdown)
        } else if residual > DIVERGENCE {
            Some(Stop::Diverged)
        } else if self.history.len() >= self.limit {
            Some(Stop::OutOfIterations)
        } else {
            (self.watcher.gives_up() || self.is_impatient() && self.is_hopeless())
                .then_some(Stop::Stalled)
        }
    }

    /// Whether, at the recent rate, the run would miss its limit by far or lose to a sure method.
    fn is_hopeless(&mut self) -> bool {
        let done = self.history.len();
        if done < FEWEST_TO_JUDGE {
            return false;
        }
        // Minima over stretches, since residuals need not fall steadily and often rise at first.
        let least = |from: usize, to: usize| {
            self.history[from..to].iter().copied().fold(f64::INFINITY, f64::min)
        };
        let (earlier, recent) = (least(done / 4, done / 2), least(done / 2, done));
        let rate = (earlier / recent).ln().max(0.0) / (done / 2) as f64;
        let left = (recent / self.target).ln();
        // Asking costs a pass over the matrix, which a run that is nearly there need not pay.
        let is_near = |needed: f64| {
            needed < 3.0 * done as f64 && done + needed as usize <= self.limit.saturating_mul(2)
        };
        // The spectrum takes a time to look at that grows with the run.
        if is_near(left / rate) || !done.is_multiple_of(1 + done / 64) {
            return false;
        }
        // The residual of conjugate gradients may stay level while the error falls as the spectrum promises.
        let promised = self.lanczos.condition().map_or(0.0, |condition| 2.0 / condition.sqrt());
        let needed = left / rate.max(promised);
        if is_near(needed) {
            return false;
        }
        let worthwhile = self.watcher.worthwhile_iterations(needed.min(self.limit as f64 / 4.0));
        let grace = (self.limit as f64 / 8.0).min(worthwhile / 2.0);
        // A plateau may yet end, but a forecast that loses by far earns less patience.
        let haste = if needed > worthwhile { MOST_HASTE.min(needed / worthwhile) } else { 1.0 };
        let next = self.watcher.next_method_iterations().min(worthwhile);
        done as f64 >= LEAST_TRIAL * next
            && haste * done as f64 >= grace
            && needed > worthwhile.min(2.0 * self.limit as f64 - done as f64)
    }

    /// Now and then copies the iterate that has the last checked residual, if that is a record.
    pub fn remember(&mut self, x: &B::Vector<T>) -> Result<()> {
        let (iteration, residual) = (self.history.len(), self.residual());
        let (since, record) =
            self.checkpoint.as_ref().map_or((0, 1.0), |old| (old.iteration, old.residual));
        let spacing = if since == 0 { CHECKPOINT_SPACING } else { CHECKPOINT_SPACING / 5 };
        if iteration >= since + spacing && residual < 0.5 * record {
            let mut copy = match self.checkpoint.take() {
                Some(old) => old.x,
                None => self.backend.zeros(self.rows)?,
            };
            self.backend.copy::<T>(x, &mut copy);
            self.checkpoint = Some(Checkpoint { x: copy, residual, iteration });
        }
        Ok(())
    }

    /// Whether neither the next iteration will end the run, at the best rate so far, nor its iterate be remembered.
    pub fn expects_two_more(&self) -> bool {
        let before = [1.0].iter().chain(&self.history);
        let rate =
            self.history.iter().zip(before).map(|(now, before)| now / before).fold(1.0, f64::min);
        let is_early = (2..self.limit.min(CHECKPOINT_SPACING)).contains(&(self.history.len() + 1));
        is_early && self.residual() * rate > 2.0 * self.target
    }

    fn residual(&self) -> f64 {
        self.history.last().copied().unwrap_or(1.0)
    }

    /// Puts the remembered iterate back if the last is worse, and returns the iterations done.
    pub fn finish(self, x: &mut B::Vector<T>) -> usize {
        let last = self.residual();
        if let Some(best) = self.checkpoint.filter(|best| last.is_nan() || best.residual < last) {
            *x = best.x;
        }
        self.history.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use sparsum_cpu::Cpu;

    /// A sure method, and the next one, that take as long as so many iterations.
    struct Rival(f64, f64);

    impl Watcher for Rival {
        fn iteration(&mut self, _: f64) {}
        fn has_alternative(&self) -> bool {
            true
        }
        fn worthwhile_iterations(&mut self, _: f64) -> f64 {
            self.0
        }
        fn next_method_iterations(&self) -> f64 {
            self.1
        }
    }

    /// How and when a steady run ends that would converge in `needed` iterations.
    fn end(needed: f64, rival: f64) -> (Stop, usize) {
        end_before(needed, Rival(rival, 0.0))
    }

    fn end_before(needed: f64, mut rival: Rival) -> (Stop, usize) {
        let mut monitor = Monitor::<_, f64>::new((&Cpu, 1), [1.0, 1e-8], 800, &mut rival);
        let check = |done| Some((monitor.check(1e-8f64.powf(done as f64 / needed))?, done));
        (1..).find_map(check).unwrap()
    }

    #[test]
    fn a_plateau_of_conjugate_gradients_is_judged_by_the_spectrum() {
        // These steps belong to a spectrum that fills the interval from one to the condition number.
        let end = |condition: f64| {
            let (root, mut rival) = (condition.sqrt(), Rival(400.0, 0.0));
            let mut monitor = Monitor::<_, f64>::new((&Cpu, 1), [1.0, 1e-8], 800, &mut rival);
            (1..200).find(|&step| {
                let rho = ((root - 1.0) / (root + 1.0)).powi(2 * step);
                monitor.note_cg_step(rho, rho * (root + 1.0).powi(2) / 4.0);
                monitor.check(1.0).is_some()
            })
        };
        assert_eq!(end(400.0), None);
        assert!(end(1e6).is_some_and(|step| step < 100));
    }

    #[test]
    fn the_worse_the_forecast_the_shorter_the_trial() {
        assert_eq!(end(299.5, 400.0), (Stop::Converged, 300));
        assert!(matches!(end(800.0, 400.0), (Stop::Stalled, 50..60)));
        assert_eq!(end(1e5, 400.0), (Stop::Stalled, 34));
        assert_eq!(end(1e5, f64::INFINITY), (Stop::Stalled, 100));
        assert!(matches!(end_before(1e5, Rival(8000.0, 4000.0)), (Stop::Stalled, 250..255)));
    }
}
