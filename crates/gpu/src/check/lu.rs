//! Solves a random dense system, and judges the backward error.

use std::time::Instant;

use sparsum_backend::{Error, Result, random_unit};
use sparsum_direct::Factorable;
use sparsum_direct::dense::{Goal, Machine, Precision, Rows, Solver};
use sparsum_matrix::Complex64;

use super::noise::fill_with_noise;
use crate::dense::DenseCard;

/// What to factor, and where.
pub struct LuTest {
    /// The number of the first card.
    pub device: usize,
    /// The cards to spread a double-precision factorisation over, through cuSOLVERMg.
    pub gpus: Option<usize>,
    /// The side of the matrix.
    pub side: usize,
    /// Whether its entries are complex.
    pub is_complex: bool,
    /// The arithmetic of the factors.
    pub precision: Precision,
}

/// One factorisation and solve.
pub struct LuLoop {
    /// The arithmetic of the factors that gave the solution.
    pub precision: Precision,
    /// The time of their elimination.
    pub factor_seconds: f64,
    /// The time from the matrix on the card to a checked solution.
    pub total_seconds: f64,
    /// The substitutions.
    pub iterations: usize,
    /// `‖b - A x‖₂ / ‖b‖₂`.
    pub residual: f64,
    /// The backward error in units of `ε √n`.
    pub scaled_residual: f64,
}

impl LuLoop {
    /// The largest scaled residual of a sound card.
    pub const LIMIT: f64 = 16.0;
}

impl LuTest {
    /// Warms up, and then runs loops for as long as `observer` returns true.
    pub fn run(&self, observer: &mut dyn FnMut(LuLoop) -> bool) -> Result<()> {
        let card = DenseCard::open(self.device, self.gpus)?;
        match self.is_complex {
            true => self.run_as::<Complex64>(&card, observer),
            false => self.run_as::<f64>(&card, observer),
        }
    }

    fn run_as<T: Factorable>(
        &self,
        card: &DenseCard,
        observer: &mut dyn FnMut(LuLoop) -> bool,
    ) -> Result<()> {
        let mut matrix = card.matrix::<T>(self.side)?;
        fill_with_noise(&matrix.a, 8, 0);
        let element = |i| T::from_parts(random_unit(i, 1), random_unit(i, 2));
        let b = [(0..self.side).map(element).collect()];
        // Refining double-precision factors would hide the faults that this looks for.
        let max_iterations = if self.precision == Precision::Double { 1 } else { 1000 };
        let mut once = || -> Result<_> {
            let start = Instant::now();
            let rows = Rows::new(&matrix.row_sizes()?).map_err(|row| {
                Error::Device(format!("the GPU has damaged row {} of the test matrix", row + 1))
            })?;
            let mut solver = Solver::new(&mut matrix, &rows, None, self.precision)?;
            let goal = Goal { tolerance: 0.5, max_iterations };
            let attempts = solver.solve(&b, None, goal, &mut |_, _| {})?.remove(0).attempts;
            let last = attempts[attempts.len() - 1];
            Ok(LuLoop {
                precision: solver.precision,
                factor_seconds: solver.factor_seconds,
                total_seconds: start.elapsed().as_secs_f64(),
                iterations: attempts.iter().map(|attempt| attempt.iterations).sum(),
                residual: last.measure.residual,
                scaled_residual: last.backward / (f64::EPSILON * (self.side as f64).sqrt()),
            })
        };
        once()?;
        while observer(once()?) {}
        Ok(())
    }
}
