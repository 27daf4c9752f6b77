//! Iterative refinement: Krylov solves on the true residual, until that passes.

use sparsum_backend::{Backend, Result};

use super::method::{Course, Method, Rounds, State};
use super::rounds::SingleRound;
use crate::krylov::{Stop, Watcher};
use crate::precond::{Class, Solvable};
use crate::problem::{Goal, Problem};

impl<B: Backend, T: Solvable> Method<B, T> {
    /// Corrects the iterate until the true residual passes, which the Krylov method's own
    /// estimate cannot vouch for. Returns how that ended, and the iterations.
    pub fn refine(
        &mut self,
        problem: &Problem<B, T>,
        goal: &Goal<B, T>,
        state: &mut State<B::Vector<T>>,
        limit: usize,
        watcher: &mut dyn Watcher,
    ) -> Result<(Stop, usize)> {
        let mut rounds = None;
        let State { x, r, spare, measure } = state;
        let (mut done, mut idle_rounds, mut has_failed) = (0, 0, false);
        loop {
            if measure.error() > goal.tolerance && problem.settle(x, [r, spare]) {
                *measure = problem.measure(goal, x, [r, spare])?;
            }
            let before = *measure;
            if before.error() <= goal.tolerance {
                break;
            }
            let needed = goal.tolerance / before.error();
            let single =
                self.is_mixed.then(|| SingleRound::towards(needed, before.residual >= 1.0));
            let course = match &single {
                Some(round) => Course {
                    start: before.residual,
                    target: round.target,
                    // A smoother alone takes many iterations in any precision.
                    limit: if self.plan.precond.class == Class::Relaxation {
                        limit - done
                    } else {
                        round.limit.min(limit - done)
                    },
                },
                // A round trusts the estimate; after that has failed once, aim lower.
                None => Course {
                    start: before.residual,
                    target: (needed * if has_failed { 0.3 } else { 1.0 }).max(1e-15),
                    limit: limit - done,
                },
            };
            let (stop, iterations) =
                self.correct(problem, x, [r, spare], course, &mut rounds, watcher)?;
            done += iterations;
            *measure = problem.measure(goal, x, [r, spare])?;
            self.progress[0] += iterations as f64;
            self.progress[1] +=
                (before.error() / measure.error()).ln().clamp(0.0, -f64::EPSILON.ln());
            if measure.error() <= goal.tolerance {
                break;
            }
            if let Some(round) = single {
                self.is_mixed = round.has_paid(stop, measure.error() / before.error());
                match stop {
                    Stop::Cancelled => return Ok((stop, done)),
                    Stop::Stalled if watcher.gives_up() => return Ok((stop, done)),
                    _ if done >= limit => return Ok((Stop::OutOfIterations, done)),
                    _ => continue,
                }
            }
            has_failed = true;
            idle_rounds = if measure.error() < 0.5 * before.error() { 0 } else { idle_rounds + 1 };
            match stop {
                Stop::Converged | Stop::Breakdown if done >= limit => {
                    return Ok((Stop::OutOfIterations, done));
                }
                Stop::Converged if idle_rounds >= 2 => return Ok((Stop::Stalled, done)),
                Stop::Converged => {}
                // A fresh start often gets past a breakdown that came after real progress.
                Stop::Breakdown if idle_rounds == 0 => {}
                stop => return Ok((stop, done)),
            }
        }
        problem.single_spares.give(rounds.into_iter().flat_map(Rounds::into_vectors));
        Ok((Stop::Converged, done))
    }
}
