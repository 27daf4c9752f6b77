//! The two other aims of a solve, each turned into a relative tolerance for a right-hand side: an
//! absolute residual, and a null vector.

use sparsum_backend::{Backend, Epilogue, Result};

use super::solver::Solver;
use super::{Observer, Report, attempts};
use crate::input;
use crate::precond::Solvable;

pub fn solve<B: Backend, T: Solvable>(
    solver: &mut Solver<B, T>,
    b: &[T],
    x: &mut [T],
    from_guess: bool,
    observer: &mut Observer<'_>,
) -> Result<Report> {
    let is_search = from_guess && solver.candidate.plan.seeks_null_vector;
    if !is_search
        || solver
            .problem
            .backend
            .communicator()
            .on_any_rank(b.iter().any(|&value| value != T::ZERO))
    {
        relax_tolerance(solver, b);
        return attempts::solve(solver, b, x, from_guess, observer);
    }
    // What is left of the guess without the part that makes its product is a null vector.
    input::check_finite(&solver.problem.backend, "the initial guess", x)?;
    let (problem, backend) = (&solver.problem, &solver.problem.backend);
    let (mut product, mut image) = (problem.vector()?, b.to_vec());
    backend.apply::<T>(&problem.operator, &backend.vector(x)?, &mut product, Epilogue::Set);
    backend.read_vector(&product, &mut image)?;
    drop(product);
    relax_tolerance(solver, &image);
    let mut part = b.to_vec();
    let report = attempts::solve(solver, &image, &mut part, false, observer)?;
    x.iter_mut().zip(part).for_each(|(x, part)| *x -= part);
    Ok(report)
}

/// Raises the tolerance to what the absolute one means for `b`.
fn relax_tolerance<B: Backend, T: Solvable>(solver: &mut Solver<B, T>, b: &[T]) {
    let plan = &mut solver.candidate.plan;
    if plan.absolute > 0.0 {
        let norm = b.iter().fold(0.0, |norm: f64, value| value.modulus().hypot(norm));
        let norm =
            solver.problem.backend.communicator().each_rank(norm).into_iter().fold(0.0, f64::hypot);
        plan.tolerance = solver.chain.tolerance.max(plan.absolute / norm).min(1.0);
    }
}
