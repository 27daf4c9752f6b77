//! The two other aims of a solve, each turned into a relative tolerance for a right-hand side: an
//! absolute residual, and a null vector.

use super::{Observer, Report, Solver, climb};
use crate::precond::Field;
use crate::seam::{Backend, Finish};
use crate::{Result, input};

pub fn solve<B: Backend, T: Field>(
    solver: &mut Solver<B, T>,
    b: &[T],
    x: &mut [T],
    from_guess: bool,
    observer: &mut Observer<'_>,
) -> Result<Report> {
    let is_search = from_guess && solver.rung.plan.seeks_null_vector;
    if !is_search || solver.problem.backend.on_any_rank(b.iter().any(|&value| value != T::ZERO)) {
        relax_tolerance(solver, b);
        return climb::solve(solver, b, x, from_guess, observer);
    }
    // What is left of the guess without the part that makes its product is a null vector.
    input::check_finite(&solver.problem.backend, "the initial guess", x)?;
    let (problem, backend) = (&solver.problem, &solver.problem.backend);
    let (mut product, mut image) = (problem.vector()?, b.to_vec());
    backend.apply::<T>(&problem.operator, &backend.vector(x)?, &mut product, Finish::Set);
    backend.read_vector(&product, &mut image)?;
    drop(product);
    relax_tolerance(solver, &image);
    let mut part = b.to_vec();
    let report = climb::solve(solver, &image, &mut part, false, observer)?;
    x.iter_mut().zip(part).for_each(|(x, part)| *x -= part);
    Ok(report)
}

/// Raises the tolerance to what the absolute one means for `b`.
fn relax_tolerance<B: Backend, T: Field>(solver: &mut Solver<B, T>, b: &[T]) {
    let plan = &mut solver.rung.plan;
    if plan.absolute > 0.0 {
        let norm = b.iter().fold(0.0, |norm: f64, value| value.modulus().hypot(norm));
        let norm = solver.problem.backend.each_rank(norm).into_iter().fold(0.0, f64::hypot);
        plan.tolerance = solver.ladder.tolerance.max(plan.absolute / norm).min(1.0);
    }
}
