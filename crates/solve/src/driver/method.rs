//! A plan that has been set up, and what it can do to a residual.

use sparsum_backend::{Backend, Epilogue, Result, Shape, host_memory};
use sparsum_direct::Target;
use sparsum_matrix::{Dense, Scalar};

use super::transform::Transform;
use super::{border, nested};
use crate::auto::{Analysis, FallbackChain, Machine};
use crate::config::{Arithmetic, Plan, Scaling};
use crate::krylov::{
    Krylov, KrylovKind, Monitor, Product, Stop, System, Watcher, Workspace, solve_in_single,
};
use crate::precond::composite::Nestable;

use crate::precond::direct::{Direct, Request, gathered, order};
use crate::precond::{Boxed, Class, Description, Exact, Hints, Single, Solvable, Symmetry, Work};
use crate::problem::{Measure, Problem, unit_scale};

const SLOW_MODE_CYCLES: usize = 4;

pub struct Method<B: Backend, T: Scalar> {
    pub plan: Plan,
    krylov: Krylov<B, T>,
    transform: Option<Transform<B, T>>,
    preconditioner: Boxed<B, T>,
    /// Whether rounds run in single precision, which they do until one disappoints.
    pub is_mixed: bool,

    /// For a smoother alone, the times by which the inverse diagonal may understate the inverse, if the choice has
    /// estimated that; and that diagonal, once it has been needed.
    pub blindness: f64,
    pub inverse_diagonal: Option<B::Vector<T>>,
    /// What makes an approximate inverse of the preconditioner: one, unless there is none.
    pub gain: f64,
    /// The iterations so far, and the natural logarithm of what they took from the residuals.
    pub progress: [f64; 2],
    /// Whether its preconditioner can take new values.
    is_updatable: bool,
    /// The estimates of the error so far, and after a few the norm of the inverse, if it has symmetric factors.
    pub estimates: (usize, Option<f64>),
}

/// What a setup has from earlier values, and owes to later ones.
pub struct Renewal<'a, B: Backend, T: Scalar> {
    pub expects_updates: bool,
    pub outdated: Option<Boxed<B, T>>,
    pub leeway: f64,
    /// The same plan, set up for the transposed matrix.
    pub mirror: Option<&'a Method<B, T>>,
}

impl<B: Backend, T: Scalar> Renewal<'_, B, T> {
    pub const NONE: Self =
        Self { expects_updates: false, outdated: None, leeway: 0.0, mirror: None };
}

/// An iterate with its residual and its measure.
pub struct State<V> {
    pub x: V,
    pub r: V,
    pub spare: V,
    pub measure: Measure,
}

/// What the single-precision rounds of a solve share.
pub struct Rounds<B: Backend> {
    r: B::Vector<f32>,
    x: B::Vector<f32>,
    workspace: Workspace<B, f32>,
}

impl<B: Backend> Rounds<B> {
    pub fn into_vectors(self) -> impl Iterator<Item = B::Vector<f32>> {
        [self.r, self.x].into_iter().chain(self.workspace.into_vectors())
    }
}

/// Where a round starts, the factor by which its residual is to fall, and its most iterations.
pub struct Course {
    pub start: f64,
    pub target: f64,
    pub limit: usize,
}

impl<B: Backend, T: Solvable> Method<B, T> {
    pub fn new(
        problem: &Problem<B, T>,
        plan: &Plan,
        analysis: &Analysis,
        chain: &mut FallbackChain,
        renewal: Renewal<'_, B, T>,
    ) -> Result<Self> {
        let Renewal { expects_updates, outdated, leeway, mirror } = renewal;
        let (backend, rows, entries) = (&problem.backend, problem.rows(), problem.matrix.entries());
        if plan.border {
            let preconditioner = border::build(
                problem,
                plan,
                analysis,
                chain,
                (expects_updates, mirror.map(|mirror| &*mirror.preconditioner)),
            )?;
            let (plan, krylov) = (plan.clone(), Krylov::new(&plan.solver));
            return Ok(Self {
                plan,
                krylov,
                transform: None,
                preconditioner,
                is_mixed: false,
                gain: 1.0,
                blindness: 0.0,
                inverse_diagonal: None,
                progress: [0.0; 2],
                is_updatable: false,
                estimates: (0, None),
            });
        }
        let is_direct = plan.precond.class == Class::Direct;
        // New values may be matched to other rows, which old interpolations would not fit.
        let is_reusable = expects_updates || is_direct;
        let outdated = outdated.filter(|_| is_reusable && plan.scaling != Scaling::Matching);
        let on_host = if B::IS_HOST { plan.added_bytes::<T>(rows, entries) } else { 0 };
        backend.communicator().agree(host_memory::check_budget(on_host, problem.budget))?;
        if outdated.is_none() {
            backend.check_room(plan.least_bytes::<T>(rows, entries, B::IS_HOST))?;
        }
        let (transform, matrix) =
            Transform::new(problem, plan, mirror.and_then(|mirror| mirror.transform.as_ref()))?
                .unzip();
        let survey = matrix.as_ref().map_or(Ok(problem.survey), |matrix| backend.survey(matrix))?;
        let given = problem
            .slow_modes
            .as_ref()
            .filter(|_| plan.takes_slow_mode)
            .or(problem.candidates.as_ref());
        let moved = transform
            .as_ref()
            .zip(given)
            .map(|(transform, given)| transform.move_candidates(problem, given))
            .transpose()?;
        let given = moved.as_ref().or(given);
        let candidates = given.map(|given| backend.vector(given.values())).transpose()?;
        let hints = Hints {
            symmetry: if plan.keeps_symmetry() { analysis.symmetry } else { Symmetry::General },
            candidates: candidates.as_ref().zip(given.map(Dense::cols)),
            bare: None,
            nodes: problem.nodes.as_ref(),
            operators: problem.operators.as_ref().filter(|_| transform.is_none()),
            stars: analysis.stars.filter(|_| transform.is_none()),
            interpolation: None,
            expects_updates: is_reusable,
            leeway,
            budget: problem.budget - on_host,
            has_hubs: analysis.has_hubs(),
            block_solver: Some(nested::block_solver),
            block_order: analysis.block_order.as_deref().filter(|_| transform.is_none()),
            scales: [survey.smallest_scale, survey.largest_scale],
        };
        let matrix = matrix.as_ref().unwrap_or(&problem.matrix);
        let mut preconditioner = if let Some(mirror) = mirror {
            mirror.preconditioner.for_transpose(matrix, hints)?
        } else if is_direct && transform.is_none() && outdated.is_none() {
            factorize(problem, plan, chain, hints)?
        } else {
            plan.precond.renew(outdated, backend, matrix, hints)?
        };
        Ok(Self {
            plan: plan.clone(),
            krylov: Krylov::new(&plan.solver),
            transform,
            is_mixed: plan.arithmetic == Arithmetic::Mixed && preconditioner.in_single().is_some(),
            preconditioner,
            blindness: 0.0,
            inverse_diagonal: None,
            gain: if plan.precond.is_identity() { 1.0 / survey.largest_scale } else { 1.0 },
            progress: [0.0; 2],
            is_updatable: expects_updates
                || is_direct
                || matches!(plan.precond.class, Class::Amg | Class::Relaxation),
            estimates: (0, None),
        })
    }

    /// What new values can be given to.
    pub fn into_updatable(self) -> Option<Boxed<B, T>> {
        self.is_updatable.then_some(self.preconditioner)
    }

    /// Its factors, if they are exact ones of the matrix as it was given.
    pub fn as_exact(&mut self) -> Option<&mut dyn Exact<B, T>> {
        self.preconditioner.as_exact().filter(|_| self.transform.is_none())
    }

    /// The method for the transposed matrix: right if the matrix is symmetric, or if it [is exact](Self::as_exact).
    pub fn transposed(mut self) -> Self {
        self.as_exact().into_iter().for_each(Exact::transpose);
        // What the Krylov method has recorded would multiply by the other matrix.
        Self { krylov: Krylov::new(&self.plan.solver), ..self }
    }

    pub fn describe(&self) -> Description {
        let mut description = Description::default();
        if self.plan.renumbers() {
            description.note_host_work("ordering");
        }
        self.preconditioner.describe(&mut description);
        description.pivots.take_if(|_| self.transform.is_some() || !self.plan.precond.is_exact());
        description
    }

    /// The counted time of one iteration, on the slowest rank.
    pub fn iteration_seconds(&self, problem: &Problem<B, T>, machine: Machine) -> f64 {
        let (a, (applications, steps)) = (&problem.matrix, self.plan.solver.traffic());
        let (product, update) = match self.is_mixed {
            true => (Work::product::<f32>(a, 1), Work::vectors::<f32>(3, a.all_rows())),
            false => (Work::product::<T>(a, 1), Work::vectors::<T>(3, a.all_rows())),
        };
        let own = machine.seconds((self.describe().work + product) * applications + update * steps);
        problem.backend.communicator().each_rank(own).into_iter().fold(own, f64::max)
    }

    /// Forgets what solves have taught it.
    pub fn reset(&mut self) {
        self.is_mixed =
            self.plan.arithmetic == Arithmetic::Mixed && self.preconditioner.in_single().is_some();
        self.krylov.forget();
        self.progress = [0.0; 2];
    }

    /// Overwrites `r` with what the preconditioner takes for `A⁻¹ r`.
    pub fn precondition(
        &mut self,
        problem: &Problem<B, T>,
        [r, spare]: [&mut B::Vector<T>; 2],
    ) -> Result<()> {
        let backend = &problem.backend;
        self.transform.iter().for_each(|transform| transform.enter(backend, r, spare));
        let scale = unit_scale(backend.largest::<T>(r)?);
        backend.convert::<T, T>(scale, r, spare);
        self.preconditioner.apply(spare, r)?;
        self.transform.iter().for_each(|transform| transform.leave(backend, r, spare));
        backend.convert::<T, T>(1.0 / scale, r, spare);
        std::mem::swap(r, spare);
        Ok(())
    }

    /// The constant, and what is left of an iterate once the method has taken what it can from it as an
    /// error: the modes that it is slow on (Brezina et al., "Adaptive smoothed aggregation", 2004).
    pub fn slow_modes(
        &mut self,
        problem: &Problem<B, T>,
        x: &B::Vector<T>,
    ) -> Result<Option<Dense<T>>> {
        let backend = &problem.backend;
        let (mut mode, mut image, mut spare) =
            (problem.vector()?, problem.vector()?, problem.vector()?);
        backend.copy::<T>(x, &mut mode);
        for _ in 0..SLOW_MODE_CYCLES {
            // v -= M A v
            backend.apply::<T>(&problem.operator, &mode, &mut image, Epilogue::Set);
            self.precondition(problem, [&mut image, &mut spare])?;
            backend.add_scaled(-T::ONE, &image, &mut mode);
        }
        let (largest, mode) =
            (backend.largest::<T>(&mode)?, backend.to_host::<T>(&mode, problem.rows())?);
        let value = |row: usize, k: usize| [T::ONE, mode[row].scaled(1.0 / largest)][k];
        Ok(largest.is_normal().then(|| Dense::from_fn(problem.rows(), 2, value)))
    }

    /// Adds to `x` one Krylov solve for the residual `r`.
    pub fn correct(
        &mut self,
        problem: &Problem<B, T>,
        x: &mut B::Vector<T>,
        [r, spare]: [&mut B::Vector<T>; 2],
        Course { start, target, limit }: Course,
        rounds: &mut Option<Rounds<B>>,
        watcher: &mut dyn Watcher,
    ) -> Result<(Stop, usize)> {
        let backend = &problem.backend;
        if let Some(coupled) = problem.coupled() {
            // The rounding noise of penalty rows would drown the rest in the inner products.
            backend.multiply_pointwise::<T>(1.0, coupled, r, spare);
            std::mem::swap(r, spare);
        }
        if let Some(transform) = &self.transform {
            transform.enter(backend, r, spare);
        }
        let norm = problem.norm(None, r, spare)?;
        if !norm.is_normal() {
            return Ok((Stop::Converged, 0));
        }
        let (rows, (residual, correction)) = (problem.rows(), (spare, r));
        let single = if self.is_mixed { self.preconditioner.in_single() } else { None };
        let outcome = if let Some(Single { a, factor, preconditioner }) = single {
            let mut monitor = Monitor::new((backend, rows), [start, target], limit, watcher);
            let Rounds { r: low_r, x: low_x, workspace } = match rounds {
                Some(rounds) => rounds,
                None => rounds.insert(Rounds {
                    r: problem.single_spares.take(backend, rows)?,
                    x: problem.single_spares.take(backend, rows)?,
                    workspace: Workspace::beginning_with(problem.single_spares.take_idle(backend)),
                }),
            };
            backend.convert::<T, f32>(1.0 / norm, correction, low_r);
            backend.fill(low_x, 0f32);
            let replays = preconditioner.is_replayable();
            let system = System { backend, rows, a: Product::Stored(&*a), preconditioner, replays };
            let stop = solve_in_single(
                self.plan.solver.kind,
                system,
                low_r,
                low_x,
                &mut monitor,
                workspace,
            )?;
            let iterations = monitor.finish(low_x);
            if matches!(stop, Stop::Diverged | Stop::Breakdown | Stop::Indefinite) {
                return Ok((stop, iterations));
            }
            backend.convert::<f32, T>(factor, low_x, correction);
            (stop, iterations)
        } else {
            *rounds = None;
            let mut monitor = Monitor::new((backend, rows), [start, target], limit, watcher);
            backend.convert::<T, T>(1.0 / norm, correction, residual);
            backend.fill(correction, T::ZERO);
            let a =
                self.transform.as_ref().map_or(&problem.operator, |transform| &transform.operator);
            let system = System::new(backend, rows, a, &mut *self.preconditioner);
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

/// The factors of the matrix as it was given, in the order that has priced them if there is one.
fn factorize<B: Backend, T: Solvable>(
    problem: &Problem<B, T>,
    plan: &Plan,
    chain: &mut FallbackChain,
    hints: Hints<'_, B, T>,
) -> Result<Boxed<B, T>> {
    let (backend, a, params) = (&problem.backend, &problem.matrix, plan.precond.direct);
    let request = Request { params, is_refined: plan.solver.kind != KrylovKind::Preonly };
    let target = params.target(B::IS_HOST);
    let mut ordering =
        chain.take_ordering(target).filter(|plan| plan.fronts().row_order.len() == a.all_rows());
    if const { B::IS_SPREAD } {
        return gathered::build(backend, (a, problem.whole()?), ordering, request, hints);
    }
    if let Some(outline) = problem.outline() {
        let outlined = ordering.map_or_else(|| order(&outline, hints.symmetry, target), Ok)?;
        if target == Target::Device
            && let Some(direct) = Direct::outlined(backend, a, &outlined, request, hints.budget)?
        {
            return Ok(Box::new(direct));
        }
        ordering = outlined.rescaled(problem.host()?).ok();
    }
    Ok(Box::new(Direct::ordered(backend, (a, problem.host()?), ordering, request, hints)?))
}
