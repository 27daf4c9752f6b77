//! A plan that has been set up, and the refinement loop that drives it to the tolerance.

use sparsum_backend::{Backend, Result};
use sparsum_matrix::{Dense, Scalar};

use super::rounds::SingleRound;
use super::transform::Transform;
use crate::auto::{Analysis, FallbackChain};
use crate::config::{Arithmetic, Plan, Scaling};
use crate::krylov::{Krylov, KrylovKind, Map, Monitor, Stop, System, Watcher, solve_in_single};
use crate::precond::amg::Skeletons;
use crate::precond::direct::{factorize, order};
use crate::precond::{Boxed, Class, Context, Description, Single, Solvable, Symmetry};
use crate::problem::{Goal, Measure, Problem};

pub struct Method<B: Backend, T: Scalar> {
    plan: Plan,
    krylov: Krylov<B, T>,
    transform: Option<Transform<B, T>>,
    preconditioner: Boxed<B, T>,
    /// Whether rounds run in single precision, which they do until one disappoints.
    is_mixed: bool,
    pub skeletons: Option<Skeletons<B, T>>,
}

/// An iterate with its residual and its measure.
pub struct State<V> {
    pub x: V,
    pub r: V,
    pub spare: V,
    pub measure: Measure,
}

/// Where a round starts, the factor by which its residual is to fall, and its most iterations.
struct Course {
    start: f64,
    target: f64,
    limit: usize,
}

impl<B: Backend, T: Solvable> Method<B, T> {
    pub fn new(
        problem: &Problem<B, T>,
        plan: &Plan,
        analysis: &Analysis,
        chain: &mut FallbackChain,
        skeletons: Option<Skeletons<B, T>>,
    ) -> Result<Self> {
        let backend = &problem.backend;
        backend.check_room(plan.memory::<T>(problem.rows(), problem.host.entries(), B::IS_HOST))?;
        let (transform, matrix) = Transform::new(problem, plan)?.unzip();
        let survey = matrix.as_ref().map_or(Ok(problem.survey), |matrix| backend.survey(matrix))?;
        let moved = match (&transform, &problem.candidates) {
            (Some(transform), Some(given)) => Some(transform.move_candidates(problem, given)?),
            _ => None,
        };
        let given = moved.as_ref().or(problem.candidates.as_ref());
        let candidates = given.map(|given| backend.vector(given.values())).transpose()?;
        let context = Context {
            symmetry: if plan.keeps_symmetry() { analysis.symmetry } else { Symmetry::General },
            candidates: candidates.as_ref().zip(given.map(Dense::cols)),
            // New values may be matched to other rows, which old interpolations would not fit.
            skeletons: skeletons.as_ref().filter(|_| plan.scaling != Scaling::Matching),
            scales: [survey.smallest_scale, survey.largest_scale],
        };
        let matrix = matrix.as_ref().unwrap_or(&problem.matrix);
        // This way may factorise in single precision, which takes refinement.
        let is_refined = plan.solver.kind != KrylovKind::Preonly;
        let mut preconditioner =
            if plan.precond.class == Class::Direct && transform.is_none() && is_refined {
                let ordering = chain
                    .take_ordering()
                    .map_or_else(|| order(&problem.host, context.symmetry), Ok)?;
                factorize(backend, &problem.host, ordering, plan.precond.compression)?
            } else {
                plan.precond.build(backend, matrix, context)?
            };
        Ok(Self {
            plan: plan.clone(),
            krylov: Krylov::new(&plan.solver),
            transform,
            is_mixed: plan.arithmetic == Arithmetic::Mixed && preconditioner.in_single().is_some(),
            preconditioner,
            skeletons,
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
        let (mut done, mut idle_rounds, mut has_failed) = (0, 0, false);
        loop {
            if problem.settle(x, [r, spare]) {
                *measure = problem.measure(goal, x, [r, spare])?;
            }
            let before = *measure;
            if before.error() <= goal.tolerance {
                break;
            }
            if let Some(coupled) = problem.coupled() {
                // The rounding noise of penalty rows would drown the rest in the inner products.
                backend.multiply_pointwise::<T>(1.0, coupled, r, spare);
                std::mem::swap(r, spare);
            }
            let needed = goal.tolerance / before.error();
            let single =
                self.is_mixed.then(|| SingleRound::towards(needed, before.residual >= 1.0));
            let course = match &single {
                Some(round) => Course {
                    start: before.residual,
                    target: round.target,
                    limit: round.limit.min(limit - done),
                },
                // A round trusts the estimate; after that has failed once, aim lower.
                None => Course {
                    start: before.residual,
                    target: (needed * if has_failed { 0.3 } else { 1.0 }).max(1e-15),
                    limit: limit - done,
                },
            };
            let (stop, iterations) = self.correct(problem, x, [r, spare], course, watcher)?;
            done += iterations;
            *measure = problem.measure(goal, x, [r, spare])?;
            if measure.error() <= goal.tolerance {
                break;
            }
            if let Some(round) = single {
                self.is_mixed = round.has_paid(stop, measure.error() / before.error());
                match stop {
                    Stop::Cancelled => return Ok((stop, done)),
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
        Ok((Stop::Converged, done))
    }

    /// Adds to `x` one Krylov solve for the residual `r`.
    fn correct(
        &mut self,
        problem: &Problem<B, T>,
        x: &mut B::Vector<T>,
        [r, spare]: [&mut B::Vector<T>; 2],
        Course { start, target, limit }: Course,
        watcher: &mut dyn Watcher,
    ) -> Result<(Stop, usize)> {
        let backend = &problem.backend;
        if let Some(transform) = &self.transform {
            transform.enter(backend, r, spare);
        }
        let norm = backend.norm::<T>(r)?;
        if !norm.is_normal() {
            return Ok((Stop::Converged, 0));
        }
        let (rows, (residual, correction)) = (problem.rows(), (spare, r));
        let single = if self.is_mixed { self.preconditioner.in_single() } else { None };
        let outcome = if let Some(Single { a, factor, preconditioner }) = single {
            let mut monitor = Monitor::new((backend, rows), [start, target], limit, watcher);
            let (mut low_r, mut low_x) = (backend.zeros(rows)?, backend.zeros(rows)?);
            backend.convert::<T, f32>(1.0 / norm, correction, &mut low_r);
            let replays = preconditioner.is_replayable();
            let system = System { backend, rows, a: Map::Stored(&*a), preconditioner, replays };
            let stop = solve_in_single(
                self.plan.solver.kind,
                system,
                &mut low_r,
                &mut low_x,
                &mut monitor,
            )?;
            let iterations = monitor.finish(&mut low_x);
            if matches!(stop, Stop::Diverged | Stop::Breakdown | Stop::Indefinite) {
                return Ok((stop, iterations));
            }
            backend.convert::<f32, T>(factor, &low_x, correction);
            (stop, iterations)
        } else {
            let mut monitor = Monitor::new((backend, rows), [start, target], limit, watcher);
            backend.convert::<T, T>(1.0 / norm, correction, residual);
            backend.fill(correction, T::ZERO);
            let a =
                self.transform.as_ref().map_or(&problem.operator, |transform| &transform.operator);
            let system = System::new(backend, rows, a, &mut self.preconditioner);
            (
                self.krylov.solve(system, residual, correction, &mut monitor)?,
                monitor.finish(correction),
            )
        };
        if let Some(transform) = &self.transform {
            transform.leave(backend, correction, residual);
        }
        backend.add_scaled(T::from_real(norm), correction, x);
        Ok(outcome)
    }
}
