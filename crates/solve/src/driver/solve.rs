//! A new right-hand side: the method stays, for as long as it serves.

use sparsum_backend::{Backend, Error, Result};

use super::aim;
use super::report::{Observer, Report, Status};
use super::solver::Solver;
use super::vectors::{Sink, Source, largest};
use crate::precond::Solvable;

impl<B: Backend, T: Solvable> Solver<B, T> {
    /// Solves `A x = b`, from the guess in `x` if `from_guess` is set and else from zero.
    ///
    /// When the tolerance is missed, the report says why and `x` is the best iterate.
    pub fn solve(
        &mut self,
        b: Source<'_, T>,
        mut x: Sink<'_, T>,
        from_guess: bool,
        observer: &mut Observer<'_>,
    ) -> Result<Report> {
        b.check_length(&self.problem, "the right-hand side")?;
        x.as_source().check_length(
            &self.problem,
            if from_guess { "the initial guess" } else { "the solution" },
        )?;
        self.guarded(|solver| solver.solve_or_start_afresh(b, &mut x, from_guess, observer))
    }

    /// Sets `z` to what the preconditioner of the next solve takes for `A⁻¹ r`.
    pub fn precondition(&mut self, r: Source<'_, T>, mut z: Sink<'_, T>) -> Result<()> {
        r.check_length(&self.problem, "the residual")?;
        z.as_source().check_length(&self.problem, "the correction")?;
        self.guarded(|solver| {
            solver.set_up_any()?;
            let (problem, method) =
                (&solver.problem, solver.method.as_mut().expect("it has been set up"));
            let (mut r, mut spare) = (r.load(problem)?, problem.vector()?);
            largest(problem, "the residual", &r)?;
            method.precondition(problem, [&mut r, &mut spare])?;
            z.store(problem, &r)
        })
    }

    /// Sets up the first method that can be.
    pub(super) fn set_up_any(&mut self) -> Result<()> {
        if self.reuse.is_spoilt {
            self.start_afresh()?;
        }
        while let Err(error) = self.set_up().map(drop) {
            if matches!(error, Error::OutOfMemory(_)) && self.chain.has_alternatives() {
                self.chain.note_shortage();
            }
            if matches!(error, Error::Device(_)) || !self.next_candidate(|_| true) {
                self.reuse.is_spoilt = true;
                return Err(error);
            }
        }
        Ok(())
    }

    fn solve_or_start_afresh(
        &mut self,
        b: Source<'_, T>,
        x: &mut Sink<'_, T>,
        from_guess: bool,
        observer: &mut Observer<'_>,
    ) -> Result<Report> {
        if self.reuse.is_spoilt {
            self.start_afresh()?;
        }
        self.factorise_if_repaid()?;
        // Other values or another right-hand side have chosen this method, and may have misled.
        let is_carried_over = self.reuse.is_stale || self.chain.has_advanced();
        let mut report = aim::solve(self, b, x, from_guess, observer)?;
        let is_spent = self.chain.iteration_limit().is_some_and(|limit| report.iterations >= limit);
        let mut iterations = report.iterations;
        let is_final = match report.status {
            Status::Converged => !(self.reuse.is_stale && self.reuse.is_spoilt),
            Status::PrecisionLimit | Status::Incompatible => !self.reuse.is_stale,
            status => status == Status::Cancelled,
        };
        if is_carried_over && !is_spent && !is_final {
            self.clock.seconds = report.seconds;
            self.start_afresh()?;

            self.reuse.failed_attempts = report.attempts;
            // What a failed method has left may be worse than nothing: it can lie far along a null vector.
            let is_of_use = report.error_estimate < 1.0 || from_guess;
            report = aim::solve(self, b, x, is_of_use, observer)?;
            iterations = report.iterations - iterations;
        }
        self.reuse.last_iterations = iterations;
        if !self.reuse.is_stale && report.status == Status::Converged {
            self.reuse.fresh_iterations = self.reuse.fresh_iterations.max(iterations);
        }
        Ok(report)
    }
}
