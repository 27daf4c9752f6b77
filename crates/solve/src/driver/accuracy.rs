//! How wrong an iterate may be, whatever its residual, and the rounds that lower that.
//!
//! The error is `A⁻¹ r`, for which the preconditioned residual stands. As in LAPACK's forward bounds,
//! `r` includes what rounding the entries of `A` and `b` would add: no solution is better than its data.

use sparsum_backend::{Backend, Diagonal, Result};

use super::method::{Course, Method, State};
use super::verdict::{ERROR_SLACK, is_near_floor};
use crate::krylov::{Stop, Watcher};
use crate::precond::Solvable;
use crate::problem::{Goal, Problem};

/// A residual this many times the bound on its rounding needs no second look.
const CLEAR_OF_ROUNDING: f64 = 10.0;
/// A round aims this far below the error that is allowed, since the estimate lags.
const MARGIN: f64 = 0.03;
/// The factors between which a round lowers the residual.
const DEPTHS: [f64; 2] = [1e-8, 0.1];
/// The share of a residual that does not cancel within a stiff part. On the families of
/// `bench/accuracy.py` it was up to 0.06 where the preconditioner missed such a part.
const UNCANCELLED: f64 = 0.01;
/// The steps of plain refinement that show whether it contracts.
const CONTRACTION_STEPS: usize = 4;
/// After so many steps, the power method is short by about the 2k-th root of the rows at worst.
const POWER_STEPS: usize = 4;
const POWER_SHORTFALL: f64 = 10.0;

#[derive(Clone, Copy)]
pub struct Estimate {
    /// Of x and relative to it, in the 2-norm or the largest element, whichever is more.
    pub error: f64,
    /// Whether no method could do better, as the residual is mere rounding.
    pub is_final: bool,
}

impl Estimate {
    pub const UNKNOWN: Self = Self { error: f64::INFINITY, is_final: false };
}

impl<B: Backend, T: Solvable> Method<B, T> {
    /// Applies the preconditioner once, and uses up the residual. `null` are the components whose
    /// constants count as no error.
    pub fn estimate(
        &mut self,
        problem: &Problem<B, T>,
        (goal, null): (&Goal<B, T>, Option<&B::Labels>),
        State { x, r, spare, measure }: &mut State<B::Vector<T>>,
    ) -> Result<Estimate> {
        let backend = &problem.backend;
        let mut is_final = false;
        let bound = problem.rounding_bound(goal, x)?;
        if let Some(inverse) = self.inverse_norm(problem, spare)?.filter(|_| null.is_none()) {
            let error = inverse * (measure.residual + bound.residual) * goal.norms[0]
                / problem.norm(None, x, spare)?;
            if error <= MARGIN * ERROR_SLACK * goal.tolerance {
                return Ok(Estimate { error, is_final });
            }
        }
        if measure.residual < CLEAR_OF_ROUNDING * bound.residual
            || measure.weighted < CLEAR_OF_ROUNDING * bound.weighted
        {
            let accurate = problem.accurately(goal, x, spare)?;
            is_final = is_near_floor(accurate.measure, accurate.floor, 0.0);
            backend.randomize::<T>(spare, 3);
            backend.multiply_pointwise::<T>(1.0, &accurate.floors, spare, r);
            backend.add_scaled(T::ONE, &accurate.r, r);
        }
        let project = |x: &mut B::Vector<T>| {
            null.map(|null| backend.project_out_null_space::<T>(null, x)).transpose()
        };
        project(r)?;
        let is_exact = self.plan.precond.is_exact();
        let of_x = problem.sizes(None, x, spare)?;
        let unseen = if is_exact {
            0.0
        } else {
            problem.error_in_soft_rows((of_x, r), measure.residual / UNCANCELLED, spare)?
        };
        if self.blindness > 0.0 {
            // The blindness outweighs whatever the smoother's products would add to this.
            let inverse = match &mut self.inverse_diagonal {
                Some(known) => known,
                none => none.insert(backend.diagonal(&problem.matrix, Diagonal::Inverse)?),
            };
            backend.multiply_pointwise::<T>(1.0, inverse, r, spare);
            std::mem::swap(r, spare);
        } else {
            self.precondition(problem, [r, spare])?;
        }
        project(r)?;
        let [largest, norm] = problem.sizes(None, r, spare)?;
        let ratio = self.gain * (norm / of_x[1]).max(largest / of_x[0]);
        let error = if !is_exact {
            (ratio * self.shortfall())
                .max((ratio * self.blindness).min(1.0))
                .max(measure.residual)
                .max(UNCANCELLED * unseen)
        } else if self.describe().perturbed_pivots
            > null.map_or(0, |null| backend.label_count(null)) + problem.survey.empty as usize
        {
            // The factors hide a null vector, any multiple of which may be in x.
            is_final = true;
            ratio.max(1.0)
        } else {
            ratio
        };
        Ok(Estimate { error: if error.is_nan() { f64::INFINITY } else { error }, is_final })
    }

    /// `‖A⁻¹‖₂` by the power method, for Hermitian factors that have served some solves. The bound that it gives
    /// spares every later one the second substitution, which is half of its time.
    fn inverse_norm(
        &mut self,
        problem: &Problem<B, T>,
        spare: &mut B::Vector<T>,
    ) -> Result<Option<f64>> {
        self.estimates.0 += 1;
        if self.estimates.0 == POWER_STEPS + 1
            && self.as_exact().is_some_and(|factors| factors.is_hermitian())
            && self.describe().perturbed_pivots == 0
        {
            let (mut mode, mut growth) = (problem.vector()?, 0.0);
            problem.backend.randomize::<T>(&mut mode, 5);
            for _ in 0..POWER_STEPS {
                let before = problem.norm(None, &mode, spare)?;
                problem.backend.convert::<T, T>(1.0 / before, &mode, spare);
                self.precondition(problem, [spare, &mut mode])?;
                std::mem::swap(spare, &mut mode);
                growth = problem.norm(None, &mode, spare)?;
            }
            self.estimates.1 = Some(POWER_SHORTFALL * growth).filter(|norm| norm.is_normal());
        }
        Ok(self.estimates.1)
    }

    /// By how much the preconditioner may understate `A⁻¹`: that is what slows a Krylov method.
    fn shortfall(&self) -> f64 {
        let [iterations, gain] = self.progress;
        1.0 + (iterations / gain.max(1.0)).powf(1.5)
    }

    /// Goes on from an iterate that passes, while its estimate is too high and falls. What it leaves
    /// passes too. Returns the iterations.
    pub fn lower_error(
        &mut self,
        problem: &Problem<B, T>,
        (goal, null): (&Goal<B, T>, Option<&B::Labels>),
        (state, estimate): (&mut State<B::Vector<T>>, &mut Estimate),
        limit: usize,
        watcher: &mut dyn Watcher,
    ) -> Result<usize> {
        let (backend, allowed) = (&problem.backend, ERROR_SLACK * goal.tolerance);
        let (mut done, mut idle_rounds) = (0, 0);
        let (mut best, mut best_measure) = (problem.vector()?, state.measure);
        backend.copy::<T>(&state.x, &mut best);
        // Single precision cannot see the rows that made the error.
        self.is_mixed = false;
        let mut latest = estimate.error;
        while estimate.error > allowed && !estimate.is_final && idle_rounds < 2 && done < limit {
            let State { x, r, spare, measure } = state;
            *r = problem.accurately(goal, x, spare)?.r;
            let target = (MARGIN * allowed / latest).clamp(DEPTHS[0], DEPTHS[1]);
            let course = Course { start: measure.residual, target, limit: limit - done };
            let (mut stop, iterations) =
                self.correct(problem, x, [r, spare], course, &mut None, watcher)?;
            done += iterations;
            problem.measure(goal, x, [r, spare])?;
            problem.settle(x, [r, spare]);
            *measure = problem.measure(goal, x, [r, spare])?;
            if stop == Stop::Converged && done < limit {
                let iterations;
                (stop, iterations) = self.refine(problem, goal, state, limit - done, watcher)?;
                done += iterations;
            }
            idle_rounds += 1;
            if state.measure.error() <= goal.tolerance {
                let found = self.estimate(problem, (goal, null), state)?;
                latest = found.error;
                if found.error < 0.5 * estimate.error {
                    idle_rounds = 0;
                }
                if found.error < estimate.error || found.is_final {
                    (*estimate, best_measure) = (found, state.measure);
                    backend.copy::<T>(&state.x, &mut best);
                }
            }
            if stop != Stop::Converged {
                break;
            }
        }
        (state.x, state.measure) = (best, best_measure);
        Ok(done)
    }

    /// Whether refinement by the preconditioner alone [contracts].
    pub fn contracts(&mut self, problem: &Problem<B, T>) -> Result<bool> {
        let (backend, zero, mut spare) = (&problem.backend, problem.vector()?, problem.vector()?);
        contracts::<B, T>(backend, problem.rows(), &mut |error| {
            let [mut r, _] = backend.accurate_residual(&problem.matrix, error, &zero)?;
            self.precondition(problem, [&mut r, &mut spare]).map(|()| r)
        })
    }
}

type Correction<'a, V> = &'a mut dyn FnMut(&V) -> Result<V>;

/// Whether adding `-M A e` shrinks every error `e`, which proves the matrix regular: a null vector
/// would stay as it is.
pub fn contracts<B: Backend, T: Solvable>(
    backend: &B,
    rows: usize,
    correction: Correction<'_, B::Vector<T>>,
) -> Result<bool> {
    let mut error = backend.zeros(rows)?;
    backend.randomize::<T>(&mut error, 4);
    let mut sizes = [0.0, backend.largest::<T>(&error)?];
    for _ in 0..CONTRACTION_STEPS {
        backend.add_scaled(T::ONE, &correction(&error)?, &mut error);
        sizes = [sizes[1], backend.largest::<T>(&error)?];
    }
    Ok(sizes[1] <= 0.5 * sizes[0] && sizes[0].is_finite())
}
