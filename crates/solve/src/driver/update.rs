//! New values in an old pattern: the method and its coarsenings stay, for as long as they serve.

use std::sync::Arc;
use std::time::Instant;

use sparsum_backend::{Backend, Error, Result};
use sparsum_matrix::{Csr, Scalar};

use super::{Attempt, Observer, Report, Solver, Status, aim, choose};
use crate::precond::Solvable;
use crate::precond::amg::Skeletons;
use crate::problem::Problem;

/// Old coarsenings are given up when they cost this many times the iterations of fresh ones.
const DECAY: f64 = 2.0;

/// What a solver carries over from the values that it had before.
pub struct Reuse<B: Backend, T: Scalar> {
    /// Whether the analysis and the coarsenings are those of earlier values.
    pub is_stale: bool,
    /// For the next setup.
    pub skeletons: Option<Skeletons<B, T>>,
    /// Those of a stale method, which the fresh one goes on from.
    pub failed_attempts: Vec<Attempt>,
    /// The most iterations that a solve took on the last fresh setup, and those of the last solve.
    fresh_iterations: usize,
    last_iterations: usize,
}

impl<B: Backend, T: Scalar> Default for Reuse<B, T> {
    fn default() -> Self {
        Self {
            is_stale: false,
            skeletons: None,
            failed_attempts: Vec::new(),
            fresh_iterations: 0,
            last_iterations: 0,
        }
    }
}

impl<B: Backend, T: Scalar> Reuse<B, T> {
    /// The iterations after which old coarsenings count as worn out.
    pub fn patience(&self) -> usize {
        10 + (DECAY * self.fresh_iterations as f64) as usize
    }
}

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
        problem.weigh_rows(self.analysis.may_be_definite())?;
        problem.candidates = self.problem.candidates.take();
        (self.problem, self.options.expects_updates) = (problem, true);

        if let Some(method) = self.method.take() {
            self.reuse.skeletons = method.skeletons.map(Skeletons::handed_on);
        }
        self.reuse.is_stale = true;
        if self.reuse.skeletons.is_none() || self.reuse.last_iterations > self.reuse.patience() {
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
}

/// Solves with what there is, and again from a fresh setup if that was stale and has failed.
pub fn solve<B: Backend, T: Solvable>(
    solver: &mut Solver<B, T>,
    b: &[T],
    x: &mut [T],
    from_guess: bool,
    observer: &mut Observer<'_>,
) -> Result<Report> {
    let mut report = aim::solve(solver, b, x, from_guess, observer)?;
    let is_spent = solver.chain.iteration_limit().is_some_and(|limit| report.iterations >= limit);
    let mut iterations = report.iterations;
    if solver.reuse.is_stale
        && !is_spent
        && !matches!(report.status, Status::Converged | Status::Cancelled)
    {
        solver.clock.seconds = report.seconds;
        solver.start_afresh()?;
        solver.clock.charge(&solver.problem.backend, |seconds| &mut seconds.setup)?;
        solver.reuse.failed_attempts = report.attempts;
        report = aim::solve(solver, b, x, true, observer)?;
        iterations = report.iterations - iterations;
    }
    let reuse = &mut solver.reuse;
    reuse.last_iterations = iterations;
    if !reuse.is_stale {
        reuse.fresh_iterations = reuse.fresh_iterations.max(iterations);
    }
    Ok(report)
}
