//! Judges a solution from elsewhere as one of our own is judged.

use sparsum_backend::{Backend, Result};

use super::Solver;
use super::verdict::shortfall;
use crate::input;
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
        for (what, values) in [("the right-hand side", b), ("the solution", x)] {
            backend.communicator().agree(input::check_length(what, values, problem.rows()))?;
            input::check_finite(backend, what, values)?;
        }
        let (mut r, mut spare) = (backend.vector(b)?, backend.vector(x)?);
        let scale = unit_scale(backend.largest::<T>(&r)?);
        let (mut scaled_b, mut scaled_x) = (problem.vector()?, problem.vector()?);
        backend.convert::<T, T>(scale, &r, &mut scaled_b);
        backend.convert::<T, T>(scale, &spare, &mut scaled_x);
        let goal = problem.goal(scaled_b, self.chain.tolerance, &mut spare)?;
        let mut measure = problem.measure(&goal, &scaled_x, [&mut r, &mut spare])?;
        if measure.residual.is_nan() {
            // It is zero over zero, or the product has overflowed.
            let is_exact = goal.norm == 0.0 && backend.largest::<T>(&r)? == 0.0;
            measure =
                Measure { residual: if is_exact { 0.0 } else { f64::INFINITY }, weighted: 0.0 };
        }
        Ok(Check { residual: measure.residual, shortfall: shortfall(measure, goal.tolerance) })
    }
}
