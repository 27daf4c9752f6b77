//! New values in the old pattern. The next solve keeps the method and the interpolations of its
//! multigrid or the ordering of its factors, and computes the rest anew. When those no longer serve, it starts afresh by itself.

use std::sync::Arc;

use sparsum_backend::{Backend, Error, Result, Shape};
use sparsum_matrix::{Csr, Shared};

use super::solver::Solver;
use crate::precond::Solvable;
use crate::problem::Problem;

/// After an error in the new matrix, the old one remains.
impl<B: Backend, T: Solvable> Solver<B, T> {
    /// Takes a matrix with the same pattern.
    pub fn update(&mut self, a: Arc<Csr<T>>) -> Result<()> {
        self.guarded(|solver| {
            if !a.has_pattern_of(solver.problem.host()?) {
                return Err(Error::Input("an update must store the same entries as the matrix that it replaces; another pattern needs a new solver".into()));
            }
            let matrix = solver.problem.backend.upload_values(a.shared_values(), &solver.problem.matrix)?;
            solver.replace((!B::IS_HOST).then_some(a), matrix)
        })
    }

    /// Takes a value for each entry. Only a host backend keeps the array.
    pub fn update_values(&mut self, values: &Shared<T>) -> Result<()> {
        let Problem { backend, matrix, migration, .. } = &self.problem;
        let entries = migration.as_ref().map_or(matrix.entries(), |migration| migration.given()[1]);
        backend.communicator().agree(check_count(values.len(), entries))?;
        self.guarded(|solver| {
            let Problem { backend, matrix, migration, .. } = &solver.problem;
            let moved = migration
                .as_ref()
                .map(|migration| migration.values(values, matrix.entries()).into());
            solver.replace(None, backend.upload_values(moved.as_ref().unwrap_or(values), matrix)?)
        })
    }

    /// Takes a matrix that the backend has, and that shares the pattern of the present one.
    pub fn update_on_backend(&mut self, matrix: B::Matrix<T>) -> Result<()> {
        self.guarded(|solver| solver.replace(None, matrix))
    }

    fn replace(&mut self, host: Option<Arc<Csr<T>>>, matrix: B::Matrix<T>) -> Result<()> {
        let Problem { backend, budget, migration, .. } = &self.problem;
        self.clock.charge(backend, |seconds| &mut seconds.upload)?;
        let mut problem =
            Problem::new(backend.clone(), host, (matrix, migration.clone()), *budget)?;
        problem.spares = std::mem::take(&mut self.problem.spares);
        problem.single_spares = std::mem::take(&mut self.problem.single_spares);
        problem.expect_more_solves();
        problem.choose_row_weights(self.analysis.may_be_definite())?;
        problem.candidates = self.problem.candidates.take();
        problem.has_outline = self.problem.has_outline;
        problem.nodes = self.problem.nodes.take();
        problem.operators = self.problem.operators.take();
        (self.problem, self.options.expects_updates, self.twin) = (problem, true, None);

        if let Some(method) = self.method.take() {
            self.reuse.outdated = method.into_updatable();
        }
        self.reuse.is_stale = true;
        self.reuse.is_spoilt |= self.experience.note_update();
        self.reuse.is_spoilt |= self.reuse.outdated.is_none()
            || !self.reuse.wear.may_keep_transfers()
            || self.candidate.shortcut.is_none()
                && self.reuse.last_iterations > self.reuse.patience();
        if self.reuse.is_spoilt {
            // The matrix has been replaced, so a failure is left for the next solve to meet again.
            _ = sparsum_backend::host_memory::guarded(|| self.start_afresh());
        }
        self.clock.charge(&self.problem.backend, |seconds| &mut seconds.setup)
    }
}

/// Fails unless there is a value for each entry.
fn check_count(values: usize, entries: usize) -> Result<()> {
    let fault = || Error::Input(format!("there are {values} new values for {entries} entries"));
    if values == entries { Ok(()) } else { Err(fault()) }
}
