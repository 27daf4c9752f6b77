//! One right-hand side: tries methods in turn and keeps the best iterate.

use std::ops::ControlFlow;
use std::time::Instant;

use sparsum_backend::{Backend, Error, Result};

use super::accuracy::Estimate;
use super::method::{Method, State};
use super::outcome::Outcome;
use super::report::{Attempt, Event, Observer, Report, Status};
use super::solver::{Solver, recovering};
use super::trial::Trial;
use super::vectors::largest;
use super::verdict::{ERROR_SLACK, Evidence};
use super::watch::Watch;
use crate::auto::Candidate;
use crate::config::Scaling;

use crate::krylov::Stop;
use crate::precond::{Class, Description, Solvable, Symmetry};
use crate::problem::{Goal, Measure};

/// What a factorisation may take that only serves to say why there is no solution.
const DIAGNOSIS_SECONDS: f64 = 30.0;

struct Attempts<'a, 'o, B: Backend, T: Solvable> {
    solver: &'a mut Solver<B, T>,
    observer: &'a mut Observer<'o>,
    /// The power of two by which `b` and `x` are multiplied on the backend.
    scale: f64,
    goal: Goal<B, T>,
    /// The same without what lies along null vectors, when that is enough to disturb a method.
    reachable: Option<Goal<B, T>>,
    state: State<B::Vector<T>>,
    /// The method that made the iterate.
    author: (Candidate, Description),
    /// How wrong that method takes it to be.
    estimate: Estimate,
    /// Whether the method in use has failed this right-hand side.
    has_failed: bool,
    /// Why an iterative method found no memory, if that was before any had run.
    shortage: Option<String>,
    attempts: Vec<Attempt>,
    evidence: Evidence,
}

/// Returns the best iterate, and its report without the times.
pub fn solve<B: Backend, T: Solvable>(
    solver: &mut Solver<B, T>,
    b: B::Vector<T>,
    guess: Option<B::Vector<T>>,
    observer: &mut Observer<'_>,
) -> Result<(B::Vector<T>, Report)> {
    let attempts = std::mem::take(&mut solver.reuse.failed_attempts);
    let (problem, backend, from_guess) =
        (&solver.problem, solver.problem.backend.clone(), guess.is_some());
    let (mut spare, mut r) = (b, guess.map_or_else(|| problem.scratch(), Ok)?);
    let largest = largest(problem, "the right-hand side", &spare)?;
    let scale = problem.scale_for(&spare, largest)?;
    let (mut scaled_b, mut start) = (problem.scratch()?, problem.scratch()?);
    backend.convert::<T, T>(scale, &spare, &mut scaled_b);
    let tolerance = solver.candidate.plan.limits.tolerance;
    let goal = problem.goal(scaled_b, tolerance, &mut spare)?;
    problem.check_empty_rows(&goal)?;
    let mut measure = Measure { residual: 0.0, weighted: 0.0 };
    if largest == 0.0 {
        backend.fill(&mut start, T::ZERO);
    } else if from_guess {
        backend.convert::<T, T>(scale, &r, &mut start);
        if let Some(parts) = problem.singular_components() {
            // A large constant in a singular component would cost the residual its accuracy.
            backend.project_out_null_space::<T>(parts, &mut start)?;
        }
        measure = problem.measure(&goal, &start, [&mut r, &mut spare])?;
    }
    // A guess that is worse than zero by all the digits of a double cannot be corrected.
    if largest > 0.0 && (!from_guess || measure.error() > 1.0 / f64::EPSILON) {
        backend.fill(&mut start, T::ZERO);
        backend.copy::<T>(&goal.b, &mut r);
        measure = Measure { residual: 1.0, weighted: 1.0 };
    }
    if measure.error() > 0.0 {
        solver.weigh_shortcut(tolerance / measure.error(), [&mut r, &mut spare])?;
    }
    let evidence =
        Evidence { measure, tolerance, named: solver.chain.is_named(), ..Evidence::default() };
    let author = (solver.candidate.clone(), Description::default());
    // A zero is wrong by all of the solution, unless that is zero too.
    let error = if largest == 0.0 { 0.0 } else { 1.0 };
    let estimate = if from_guess && largest > 0.0 {
        Estimate::UNKNOWN
    } else {
        Estimate { error, is_final: false }
    };
    let state = State { x: start, r, spare, measure };
    let mut run = Attempts {
        solver,
        observer,
        scale,
        goal,
        reachable: None,
        state,
        author,
        estimate,
        has_failed: false,
        shortage: None,
        attempts,
        evidence,
    };
    // A guess that passes needs a method too, for its estimate.
    if measure.error() > tolerance || from_guess && largest > 0.0 {
        let result = run.try_candidates(from_guess);
        run.leave_no_harm(result.is_err());
        result?;
    }
    run.finish()
}

impl<B: Backend, T: Solvable> Attempts<'_, '_, B, T> {
    /// Tries methods until the tolerance is met or cannot be.
    fn try_candidates(&mut self, mut has_start: bool) -> Result<()> {
        // A named method gets no second attempt, so it must know beforehand.
        if self.solver.problem.survey.zero_sum > 0 && self.evidence.named {
            self.solver.problem.look_for_singular_components()?;
        }
        self.project()?;
        // A free body has more null vectors than the constant, and no iteration gets past those.
        self.evidence.is_body =
            self.solver.analysis.node() > 1 && self.solver.analysis.constant.is_none();
        let is_hopeless = self.evidence.is_body && self.evidence.unreachable > self.goal.tolerance;
        let Solver { chain, problem, .. } = &mut *self.solver;
        if is_hopeless && chain.direct_seconds(&*problem, DIAGNOSIS_SECONDS) < DIAGNOSIS_SECONDS {
            self.solver.next_candidate(|plan| plan.precond.is_exact());
        } else if is_hopeless
            && !self.evidence.named
            && !self.solver.candidate.plan.precond.is_exact()
        {
            return Ok(());
        }
        loop {
            let stop = self.attempt(has_start)?;
            has_start = true;
            let limit = self.solver.chain.iteration_limit().unwrap_or(usize::MAX);
            let is_spent = iterations(&self.attempts) >= limit;
            self.evidence.out_of_iterations |= is_spent;
            self.evidence.cancelled = stop == Some(Stop::Cancelled);
            // A stale method that fails is not followed by others, but by a fresh start.
            if !self.has_failed || is_spent || self.evidence.cancelled || self.solver.reuse.is_stale
            {
                return Ok(());
            }
            if self.passes() {
                // Only the error is left, which a one-level method can neither see nor lower.
                if self.solver.next_candidate(|plan| plan.precond.class != Class::Relaxation) {
                    continue;
                }
                return Ok(());
            }
            if self.solver.problem.look_for_singular_components()? && self.start_afresh()? {
                continue;
            }
            if stop == Some(Stop::Stalled) && self.solver.candidate.shortcut.is_none()
                || self.solver.candidate.plan.precond.class == Class::Direct
            {
                let State { x, spare, measure, .. } = &mut self.state;
                if !self.evidence.is_regular || self.evidence.floor.error() == 0.0 {
                    self.evidence.floor =
                        self.solver.problem.accurately(&self.goal, x, spare)?.floor;
                }
                self.evidence.measure = *measure;
                // A factorisation of a nearly singular matrix may have found a needlessly huge x.
                if self.evidence.is_at_floor() && self.author.1.perturbed_pivots == 0 {
                    self.has_failed = false;
                    return Ok(());
                }
            }
            if self.evidence.has_conflict || !self.solver.next_candidate(|_| true) {
                return Ok(());
            }
        }
    }

    /// Whether the iterate meets the tolerance, as far as the right-hand side allows.
    fn passes(&self) -> bool {
        self.state.measure.error() <= self.reachable.as_ref().unwrap_or(&self.goal).tolerance
    }

    /// Sees to it that the next right-hand side does not meet a method that this one has fallen back
    /// on in vain.
    fn leave_no_harm(&mut self, is_broken: bool) {
        let Solver { chain, method, reuse, .. } = &mut *self.solver;
        if is_broken || self.has_failed && !self.evidence.cancelled {
            reuse.is_spoilt = is_broken || reuse.is_stale || chain.has_advanced();
            method.iter_mut().for_each(Method::reset);
        }
    }

    /// Sets aside the part of the right-hand side that no solution can produce.
    fn project(&mut self) -> Result<()> {
        let (problem, symmetry) = (&self.solver.problem, self.solver.analysis.symmetry);
        let Some(parts) = problem.singular_components() else { return Ok(()) };
        let (tolerance, mut share) = (self.goal.tolerance, 0.0);
        if symmetry != Symmetry::General {
            problem.backend.copy::<T>(&self.goal.b, &mut self.state.spare);
            share = problem.backend.project_out_null_space::<T>(parts, &mut self.state.spare)?
                / self.goal.norms[0];
        }
        // Rows may sum to nearly nothing and yet not to nothing, as beside a stiff spring.
        if (share > tolerance || symmetry == Symmetry::General)
            && problem.are_constants_regular(parts)?
        {
            self.evidence.is_regular = true;
            return Ok(());
        }
        self.evidence.unreachable = share;
        if share > 1e-3 * tolerance {
            let b = std::mem::replace(&mut self.state.spare, problem.vector()?);
            // The two parts are orthogonal, so their squares share the tolerance.
            let left = if share < tolerance {
                (tolerance * tolerance - share * share).sqrt()
            } else {
                tolerance
            };
            let mut reachable = problem.goal(b, 0.999 * left, &mut self.state.spare)?;
            reachable.norms.clone_from(&self.goal.norms);
            let State { x, r, spare, measure } = &mut self.state;
            *measure = problem.measure(&reachable, x, [r, spare])?;
            self.reachable = Some(reachable);
        }
        Ok(())
    }

    /// Takes newly found singular components into account. Tells whether the method deserves another try.
    fn start_afresh(&mut self) -> Result<bool> {
        self.project()?;
        let Some(goal) = &self.reachable else { return Ok(false) };
        // The iterate has drifted far along the null vectors.
        let State { x, r, spare, measure } = &mut self.state;
        self.solver.problem.backend.fill(x, T::ZERO);
        *measure = self.solver.problem.measure(goal, x, [r, spare])?;
        self.estimate.error = 1.0;
        Ok(self.solver.method.is_some())
    }

    /// Runs the current candidate from the best iterate so far. Its setup may fail.
    fn attempt(&mut self, has_start: bool) -> Result<Option<Stop>> {
        let (name, before) = (self.solver.candidate.plan.to_string(), self.state.measure.error());
        self.evidence.direct_was_tried |= self.solver.candidate.plan.precond.is_exact();
        self.has_failed = true;
        let (backend, since) = (self.solver.problem.backend.clone(), Instant::now());
        let result = recovering(&backend, || match self.set_up(&name)? {
            ControlFlow::Continue(()) => self.iterate(has_start),
            ControlFlow::Break(()) => Ok((Stop::Cancelled, 0, self.state.measure.residual)),
        });
        let (stop, iterations, residual, outcome) = match result {
            Ok((Stop::Converged, iterations, residual)) if self.has_failed => (
                Some(Stop::Converged),
                iterations,
                residual,
                "converged, but with a large error".into(),
            ),
            Ok((stop, iterations, residual)) => {
                (Some(stop), iterations, residual, stop.name().into())
            }
            Err(Error::OutOfMemory(why)) => {
                self.go_on_without_memory(&why)?;
                (None, 0, self.state.measure.residual, why)
            }
            Err(Error::Breakdown(why)) => (None, 0, self.state.measure.residual, why),
            Err(Error::Parameter(why)) if !self.evidence.named => {
                (None, 0, self.state.measure.residual, why)
            }
            Err(Error::Singular(why)) => {
                // A part of a preconditioner may be singular when the matrix is not.
                if self.solver.candidate.plan.scaling == Scaling::Matching
                    || self.solver.candidate.plan.precond.class == Class::Direct
                {
                    self.evidence.singular = Some(why.clone());
                }
                (None, 0, self.state.measure.residual, why)
            }
            Err(error) => return Err(error),
        };
        // More iterations are worth advising only for a method that was getting somewhere.
        self.evidence.out_of_iterations =
            stop == Some(Stop::OutOfIterations) && self.state.measure.error() < 0.1 * before;
        let has_stalled = matches!(stop, Some(Stop::Stalled | Stop::OutOfIterations));
        self.evidence.failure = (!has_stalled).then(|| outcome.clone());
        self.attempts.push(Attempt {
            method: name,
            iterations,
            residual,
            outcome,
            seconds: since.elapsed().as_secs_f64(),
        });
        Ok(stop)
    }

    /// Frees the method that has run out of memory. Fails if there is nothing else to try.
    fn go_on_without_memory(&mut self, why: &str) -> Result<()> {
        self.solver.method = None;
        let State { x, r, spare, measure } = &mut self.state;
        if !self.solver.chain.has_alternatives() && measure.error() > self.goal.tolerance {
            return Err(Error::OutOfMemory(why.into()));
        }
        *measure = self.solver.problem.measure(
            self.reachable.as_ref().unwrap_or(&self.goal),
            x,
            [r, spare],
        )?;
        if self.solver.candidate.plan.precond.class != Class::Direct {
            self.solver.chain.note_shortage();
            if iterations(&self.attempts) == 0 && !self.solver.reuse.is_stale {
                self.shortage.get_or_insert(why.into());
            }
        }
        Ok(())
    }

    fn set_up(&mut self, name: &str) -> Result<ControlFlow<()>> {
        if self.solver.method.is_some() {
            return Ok((self.observer)(Event::Resumed));
        }
        self.solver.clock.charge(&self.solver.problem.backend, |seconds| &mut seconds.solve)?;
        if (self.observer)(Event::Setup(name)).is_break() {
            return Ok(ControlFlow::Break(()));
        }
        Ok((self.observer)(Event::Levels(&self.solver.set_up()?.describe().levels)))
    }

    /// Returns how the method ended, its iterations, and the residual that it reached.
    fn iterate(&mut self, has_start: bool) -> Result<(Stop, usize, f64)> {
        let Solver { problem, chain, candidate, method, reuse, experience, .. } = &mut *self.solver;
        let (backend, state) = (&problem.backend, &mut self.state);
        let method = method.as_mut().expect("the method was just set up");
        let goal = self.reachable.as_ref().unwrap_or(&self.goal);
        let before = state.measure;
        let mut start = has_start.then(|| problem.scratch()).transpose()?;
        start.iter_mut().for_each(|start| backend.copy::<T>(&state.x, start));

        let count = iterations(&self.attempts);
        let limit = chain
            .iteration_limit()
            .map_or(usize::MAX, |limit| limit - count)
            .min(candidate.plan.limits.iterations)
            .min(if reuse.is_stale && candidate.shortcut.is_none() {
                3 * reuse.patience()
            } else {
                usize::MAX
            });
        let trial = candidate.shortcut.and(chain.shortcut.as_ref()).map(|shortcut| {
            let (needed, lost) = (goal.tolerance / before.error(), experience.lost_to_shortcut);
            Trial::new(before.residual, needed, lost, !shortcut.is_promising(-needed.log10(), 0.0))
        });
        let mut watch = Watch {
            observer: self.observer,
            count,
            seconds_per_iteration: method.iteration_seconds(problem, chain.machine),
            chain,
            candidate,
            a: &*problem,
            is_cancelled: false,
            trial,
        };
        let null = problem.singular_components().filter(|_| !self.evidence.is_regular);
        let (had_passed, mut estimate) = (before.error() <= goal.tolerance, Estimate::UNKNOWN);
        let allowed =
            if self.evidence.named { f64::INFINITY } else { ERROR_SLACK * goal.tolerance };
        let is_exact = candidate.plan.precond.is_exact();
        let result = recovering(backend, || {
            let (mut stop, mut done) = method.refine(problem, goal, state, limit, &mut watch)?;
            // What follows a shortcut that has been given up makes its own estimate.
            if state.measure.error().is_finite() && (stop != Stop::Stalled || watch.trial.is_none())
            {
                estimate = method.estimate(problem, (goal, null), state)?;
                // A method that does not see the error which another has seen must earn its lower estimate.
                if had_passed && !is_exact && self.estimate.error.is_finite() {
                    estimate.error = estimate.error.max(self.estimate.error);
                }
                if stop == Stop::Converged && estimate.error > allowed {
                    done += method.lower_error(
                        problem,
                        (goal, null),
                        (state, &mut estimate),
                        limit - done,
                        &mut watch,
                    )?;
                }
                if watch.is_cancelled && estimate.error > allowed {
                    stop = Stop::Cancelled;
                }
            }
            if is_exact && !matches!(stop, Stop::Converged | Stop::Cancelled) {
                let zero_pivots = method.describe().perturbed_pivots;
                self.evidence.singular = Some(match zero_pivots {
                    0 => "to working precision, since not even a factorisation solves it".into(),
                    count => format!("the factorisation met {count} zero pivots"),
                });
                self.evidence.is_regular |= zero_pivots == 0 && method.contracts(problem)?;
                self.evidence.floor = problem.accurately(goal, &state.x, &mut state.spare)?.floor;
                if !self.evidence.is_regular
                    && let Some(conflict) = method.conflict(problem, &self.goal)?
                {
                    (self.evidence.singular, self.evidence.has_conflict) = (Some(conflict), true);
                }
            }
            Ok((stop, done))
        });
        let (reached, stop) = (state.measure, result.as_ref().ok().map(|&(stop, _)| stop));
        let is_slow = matches!(stop, Some(Stop::Stalled | Stop::OutOfIterations));
        let slow_modes = match is_slow && chain.wants_slow_mode() {
            // Running out of memory here loses a hint, and no more.
            true => recovering(backend, || method.slow_modes(problem, &state.x)).unwrap_or(None),
            false => None,
        };
        let is_better = match stop {
            None => false,
            // What `preonly` gives is wanted for itself, however good it is.
            Some(Stop::AppliedOnce) => reached.error().is_finite(),
            Some(_) if had_passed => is_exact || estimate.error < self.estimate.error,
            Some(_) => reached.error() < before.error(),
        };
        if is_better {
            (self.author, self.estimate) = ((candidate.clone(), method.describe()), estimate);
            problem.spares.give(start);
        } else {
            match start {
                Some(start) => state.x = start,
                None => backend.fill(&mut state.x, T::ZERO),
            }
        }
        self.has_failed = stop != Some(Stop::Converged)
            || self.estimate.error > allowed && !self.estimate.is_final;
        let iterations = result.as_ref().map_or(0, |&(_, done)| done);
        let digits = (before.error() / reached.error()).log10().clamp(0.0, 16.0);
        reuse.wear.note(iterations * candidate.plan.solver.traffic().0, digits);
        if candidate.shortcut.is_some() {
            experience.note_shortcut(
                (!self.has_failed || stop == Some(Stop::Cancelled)).then_some((iterations, digits)),
            );
        }
        if self.has_failed || !is_better {
            state.measure = problem.measure(goal, &state.x, [&mut state.r, &mut state.spare])?;
        }
        if slow_modes.is_some() {
            problem.slow_modes = slow_modes;
        }
        result.map(|(stop, iterations)| (stop, iterations, reached.residual))
    }

    fn finish(mut self) -> Result<(B::Vector<T>, Report)> {
        let backend = self.solver.problem.backend.clone();
        let solved = !self.attempts.is_empty();
        let singular_components = self
            .solver
            .problem
            .singular_components()
            .filter(|_| solved && !self.evidence.is_regular);
        if let Some(parts) = singular_components {
            // Of all solutions, the one without null vectors in it is the shortest.
            backend.project_out_null_space::<T>(parts, &mut self.state.x)?;
            self.evidence.singular.get_or_insert("constants are in its null space".into());
        }
        // The verdict is on the very numbers that the caller gets, should they leave the range.
        let State { x: scaled, r, spare, measure } = &mut self.state;
        let (risky, before) =
            (solved && self.solver.problem.may_leave_range(scaled, self.scale)?, measure.error());
        if risky {
            backend.convert::<T, T>(1.0 / self.scale, scaled, spare);
            backend.convert::<T, T>(self.scale, spare, scaled);
        }
        if self.reachable.is_some() || risky || singular_components.is_some() {
            *measure = self.solver.problem.measure(&self.goal, scaled, [r, spare])?;
        }
        self.evidence.measure = *measure;
        self.evidence.out_of_range =
            risky && measure.error() > 2.0 * before.max(self.goal.tolerance / 2.0);

        backend.convert::<T, T>(1.0 / self.scale, &self.state.x, &mut self.state.spare);

        let status = self.evidence.verdict().0;
        let is_unlimited = self.solver.chain.iteration_limit().is_none();
        if status == Status::Stagnation || status == Status::OutOfIterations && is_unlimited {
            // More memory is the remedy, and a GPU's caller can turn to the host.
            self.shortage.map_or(Ok(()), |why| Err(Error::OutOfMemory(why)))?;
        }
        let outcome = Outcome {
            evidence: self.evidence,
            error: self.estimate.error,
            attempts: self.attempts,
        };
        self.solver.problem.spares.give([self.state.x, self.state.r, self.goal.b]);
        Ok((self.state.spare, self.solver.report(self.author, outcome)))
    }
}

fn iterations(attempts: &[Attempt]) -> usize {
    attempts.iter().map(|attempt| attempt.iterations).sum()
}
