//! The two other aims of a solve, each turned into a relative tolerance for a right-hand side: an
//! absolute residual, and a null vector.

use sparsum_backend::{Backend, Epilogue, Result};

use super::attempts;
use super::report::{Observer, Report};
use super::solver::Solver;
use super::vectors::{Sink, Source, largest};
use crate::precond::Solvable;

pub fn solve<B: Backend, T: Solvable>(
    solver: &mut Solver<B, T>,
    b: Source<'_, T>,
    x: &mut Sink<'_, T>,
    from_guess: bool,
    observer: &mut Observer<'_>,
) -> Result<Report> {
    let (problem, backend) = (&solver.problem, solver.problem.backend.clone());
    let (mut b, guess) =
        (b.load(problem)?, from_guess.then(|| x.as_source().load(problem)).transpose()?);
    solver.clock.charge(&backend, |seconds| &mut seconds.upload)?;
    guess.as_ref().map(|guess| largest(problem, "the initial guess", guess)).transpose()?;

    // What is left of the guess without the part that makes its product is a null vector.
    let is_search = solver.candidate.plan.seeks_null_vector && backend.largest::<T>(&b)? == 0.0;
    let (whole, mut guess) = if is_search { (guess, None) } else { (None, guess) };
    whole
        .iter()
        .for_each(|whole| backend.apply::<T>(&problem.operator, whole, &mut b, Epilogue::Set));

    let limits = &mut solver.candidate.plan.limits;
    if limits.absolute > 0.0 {
        let norm = problem.norm(None, &b, &mut problem.vector()?)?;
        limits.tolerance = solver.chain.tolerance.max(limits.absolute / norm).min(1.0);
    }
    solver.improve_guess(&b, &mut guess)?;
    let (mut found, mut report) = attempts::solve(solver, b, guess, observer)?;
    if let Some(mut whole) = whole {
        backend.add_scaled(-T::ONE, &found, &mut whole);
        found = whole;
    }
    solver.clock.charge(&backend, |seconds| &mut seconds.solve)?;
    x.store(&solver.problem, &found)?;
    solver.learn(found, &report);
    solver.clock.charge(&backend, |seconds| &mut seconds.upload)?;
    report.seconds = std::mem::take(&mut solver.clock.seconds);
    Ok(report)
}
