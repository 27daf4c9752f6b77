//! New right-hand sides and new values: the method and its coarsenings stay, for as long as they serve.

use std::sync::Arc;
use std::time::Instant;

use sparsum_backend::{Backend, Error, Result};
use sparsum_matrix::Csr;

use super::reuse::Reuse;
use super::solver::{Solver, choose};
use super::{Observer, Report, Status, aim};
use crate::input;
use crate::precond::Solvable;
use crate::precond::amg::Skeletons;
use crate::problem::Problem;

impl<B: Backend, T: Solvable> Solver<B, T> {
    /// Takes a matrix with the same pattern and other values. After an error, the old one remains.
    ///
    /// The next solve keeps the method and the interpolations of its multigrid, and computes the
    /// rest anew. When those no longer serve, it starts afresh by itself.
    pub fn update(&mut self, a: Arc<Csr<T>>) -> Result<()> {
        self.clock.since = Instant::now();
        let Problem { backend, host, matrix, .. } = &self.problem;
        if !a.has_pattern_of(host) {
            return Err(Error::Input("an update must store the same entries as the matrix that it replaces; another pattern needs a new solver".into()));
        }
        let matrix = backend.upload_values(&a, matrix)?;
        self.clock.charge(backend, |seconds| &mut seconds.upload)?;
        let mut problem = Problem::new(backend.clone(), a, matrix)?;
        problem.choose_row_weights(self.analysis.may_be_definite())?;
        problem.candidates = self.problem.candidates.take();
        (self.problem, self.options.expects_updates) = (problem, true);

        if let Some(method) = self.method.take() {
            self.reuse.skeletons = method.skeletons.map(Skeletons::handed_on);
        }
        self.reuse.is_stale = true;
        if self.reuse.skeletons.is_none()
            || self.reuse.is_spoilt
            || self.reuse.last_iterations > self.reuse.patience()
        {
            self.start_afresh()?;
        }
        self.clock.charge(&self.problem.backend, |seconds| &mut seconds.setup)
    }

    /// Forgets all that was learnt from earlier values.
    fn start_afresh(&mut self) -> Result<()> {
        (self.analysis, self.chain, self.candidate) = choose(&mut self.problem, &self.options)?;
        (self.method, self.reuse) = (None, Reuse::default());
        Ok(())
    }

    /// Solves `A x = b`, from the guess in `x` if `from_guess` is set and else from zero.
    ///
    /// When the tolerance is missed, the report says why and `x` is the best iterate.
    pub fn solve(
        &mut self,
        b: &[T],
        x: &mut [T],
        from_guess: bool,
        observer: &mut Observer<'_>,
    ) -> Result<Report> {
        let (backend, rows) = (&self.problem.backend, self.problem.rows());
        backend.communicator().agree(input::check_length("the right-hand side", b, rows))?;
        backend.communicator().agree(input::check_length("the initial guess", x, rows))?;
        self.clock.since = Instant::now();
        if self.reuse.is_spoilt {
            self.start_afresh()?;
            self.clock.charge(&self.problem.backend, |seconds| &mut seconds.setup)?;
        }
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
            self.clock.charge(&self.problem.backend, |seconds| &mut seconds.setup)?;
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
