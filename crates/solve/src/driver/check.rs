//! Judges a solution from elsewhere as one of our own is judged.

use sparsum_backend::{Backend, Result};

use super::solver::Solver;
use super::vectors::{Source, largest};
use super::verdict::shortfall;

use crate::precond::Solvable;
use crate::problem::{Measure, unit_scale};

/// The verdict on a given solution.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Check {
    /// `‖b - A x‖₂ / ‖b‖₂`. For a `b` of zeros, it is zero or infinite.
    pub residual: f64,
    /// How the solution misses the tolerance, if it does.
    pub shortfall: Option<String>,
}

impl<B: Backend, T: Solvable> Solver<B, T> {
    /// Tells whether `x` solves `A x = b` to the relative tolerance, and sets nothing up.
    pub fn check(&self, b: &[T], x: &[T]) -> Result<Check> {
        let (problem, backend) = (&self.problem, &self.problem.backend);
        Source::Host(b).check_length(problem, "the right-hand side")?;
        Source::Host(x).check_length(problem, "the solution")?;
        let (mut r, mut spare) = (Source::Host(b).load(problem)?, Source::Host(x).load(problem)?);
        let [largest, of_x] = [
            largest(problem, "the right-hand side", &r)?,
            largest(problem, "the solution", &spare)?,
        ];
        let (mut scaled_b, mut scaled_x) = (problem.vector()?, problem.vector()?);
        let scale = match largest {
            0.0 => unit_scale(of_x),
            _ => problem.scale_for(&r, largest)?,
        };
        backend.convert::<T, T>(scale, &r, &mut scaled_b);
        backend.convert::<T, T>(scale, &spare, &mut scaled_x);
        let goal = problem.goal(scaled_b, self.chain.tolerance, &mut spare)?;
        let mut measure = problem.measure(&goal, &scaled_x, [&mut r, &mut spare])?;
        if largest == 0.0 {
            // Nothing is small beside zero, so only a null vector passes.
            let [exact, _] = backend.accurate_residual(&problem.matrix, &scaled_x, &goal.b)?;
            let residual = if backend.largest::<T>(&exact)? == 0.0 { 0.0 } else { f64::INFINITY };
            measure = Measure { residual, weighted: 0.0 };
        }
        Ok(Check { residual: measure.residual, shortfall: shortfall(measure, goal.tolerance) })
    }
}
