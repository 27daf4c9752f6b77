//! A plan that has been set up, and the refinement loop that drives it to the tolerance.

use sparsum_matrix::Scalar;

use super::Plan;
use super::problem::{Goal, Measure, Problem};
use super::transform::Transform;
use crate::Result;
use crate::auto::{Analysis, Ladder};
use crate::composite::{factorize, order};
use crate::krylov::{Krylov, Monitor, Stop, System, Watcher};
use crate::precond::{Boxed, Class, Context, Description, Field, Symmetry};
use crate::seam::Backend;

pub struct Method<B: Backend, T: Scalar> {
    plan: Plan,
    krylov: Krylov<B, T>,
    transform: Option<Transform<B, T>>,
    preconditioner: Boxed<B, T>,
}

/// An iterate with its residual and its measure.
pub struct State<V> {
    pub x: V,
    pub r: V,
    pub spare: V,
    pub measure: Measure,
}

impl<B: Backend, T: Field> Method<B, T> {
    pub fn new(
        problem: &Problem<B, T>,
        plan: &Plan,
        analysis: &Analysis,
        ladder: &mut Ladder,
    ) -> Result<Self> {
        let backend = &problem.backend;
        backend.check_room(plan.memory::<T>(
            problem.host.rows(),
            problem.host.entries(),
            B::IS_HOST,
        ))?;
        let (transform, matrix) = Transform::new(problem, plan)?.unzip();
        let survey = matrix.as_ref().map_or(Ok(problem.survey), |matrix| backend.survey(matrix))?;
        let moved = match (&transform, &problem.candidates) {
            (Some(transform), Some(candidates)) => {
                Some(transform.move_candidates(backend, candidates)?)
            }
            _ => None,
        };
        let context = Context {
            symmetry: if plan.keeps_symmetry() { analysis.symmetry } else { Symmetry::General },
            candidates: moved.as_ref().or(problem.candidates.as_ref()),
            scales: [survey.smallest_scale, survey.largest_scale],
        };
        let matrix = matrix.as_ref().unwrap_or(&problem.matrix);
        let preconditioner = if plan.precond.class == Class::Direct && transform.is_none() {
            let ordering = ladder
                .take_ordering()
                .map_or_else(|| order(&problem.host, context.symmetry), Ok)?;
            factorize(backend, &problem.host, ordering, 1.0)?
        } else {
            plan.precond.build(backend, matrix, context)?
        };
        Ok(Self {
            plan: plan.clone(),
            krylov: Krylov::new(&plan.solver),
            transform,
            preconditioner,
        })
    }

    pub fn describe(&self) -> Description {
        let mut description = Description::default();
        if self.plan.renumbers() {
            description.note_host_work("ordering");
        }
        self.preconditioner.describe(&mut description);
        description
    }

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
        let (backend, State { x, r, spare, measure }) = (&problem.backend, state);
        let (mut done, mut idle_rounds) = (0, 0);
        for round in 0.. {
            if problem.settle(x, [r, spare]) {
                *measure = problem.measure(goal, x, [r, spare])?;
            }
            let before = *measure;
            if before.error() <= goal.tolerance {
                break;
            }
            if let Some(coupled) = problem.coupled() {
                // The rounding noise of penalty rows would drown the rest in the inner products.
                backend.weigh::<T>(1.0, coupled, r, spare);
                std::mem::swap(r, spare);
            }
            // The first round trusts the estimate; after it has failed once, aim lower.
            let target =
                (goal.tolerance / before.error() * if round == 0 { 1.0 } else { 0.3 }).max(1e-15);
            let monitor = Monitor::new(
                (backend, problem.host.rows()),
                [before.residual, target],
                limit - done,
                watcher,
            );
            let (stop, iterations) = self.correct(problem, x, [r, spare], monitor)?;
            done += iterations;
            *measure = problem.measure(goal, x, [r, spare])?;
            if measure.error() <= goal.tolerance {
                break;
            }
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
        Ok((Stop::Converged, done))
    }

    /// Adds to `x` one Krylov solve for the residual `r`.
    fn correct(
        &mut self,
        problem: &Problem<B, T>,
        x: &mut B::Vector<T>,
        [r, spare]: [&mut B::Vector<T>; 2],
        mut monitor: Monitor<'_, B, T>,
    ) -> Result<(Stop, usize)> {
        let backend = &problem.backend;
        if let Some(transform) = &self.transform {
            transform.enter(backend, r, spare);
        }
        let norm = backend.norm::<T>(r)?;
        if !norm.is_normal() {
            return Ok((Stop::Converged, 0));
        }
        backend.convert::<T, T>(1.0 / norm, r, spare);
        let (residual, correction) = (spare, r);
        backend.fill(correction, T::ZERO);
        let a = self.transform.as_ref().map_or(&problem.operator, |transform| &transform.operator);
        let system = System::new(backend, problem.host.rows(), a, &mut self.preconditioner);
        let stop = self.krylov.solve(system, residual, correction, &mut monitor)?;
        let iterations = monitor.finish(correction);
        if let Some(transform) = &self.transform {
            transform.leave(backend, correction, residual);
        }
        backend.add_scaled(T::from_real(norm), correction, x);
        Ok((stop, iterations))
    }
}
