//! Krylov methods. All precondition from the right, so they watch the true residual.

mod bicgstab;
mod cg;
mod gmres;
mod monitor;

use sparsum_matrix::Scalar;

pub use monitor::{Monitor, Stop, Watcher};

use crate::Result;
use crate::params::{Keys, choice};
use crate::precond::Boxed;
use crate::seam::Backend;

choice! {
    /// The Krylov methods.
    KrylovKind { Cg = "cg", Bicgstab = "bicgstab", Gmres = "gmres", Fgmres = "fgmres" }
}

#[derive(Debug, Clone, PartialEq)]
pub struct KrylovParams {
    pub kind: KrylovKind,
    pub restart: usize,
}

impl KrylovParams {
    pub fn of(kind: KrylovKind) -> Self {
        Self { kind, restart: 30 }
    }

    pub fn visit(&mut self, keys: &mut Keys) {
        keys.any("type", &mut self.kind, "the Krylov method");
        keys.when(matches!(self.kind, KrylovKind::Gmres | KrylovKind::Fgmres), |keys| {
            keys.within(
                "M",
                &mut self.restart,
                1..=2000,
                "gmres, fgmres: iterations between restarts",
            );
        });
    }

    /// The vectors that the method needs for its first iteration.
    pub fn vectors(&self) -> usize {
        match self.kind {
            KrylovKind::Cg => 2,
            KrylovKind::Gmres => 4,
            KrylovKind::Bicgstab | KrylovKind::Fgmres => 5,
        }
    }

    /// Adds the solution of `A d = r` to `x`, and destroys `r`, whose norm is one.
    pub fn solve<B: Backend, T: Scalar>(
        &self,
        system: &mut System<'_, B, T>,
        r: &mut B::Vector<T>,
        x: &mut B::Vector<T>,
        monitor: &mut Monitor<'_, B, T>,
    ) -> Result<Stop> {
        match self.kind {
            KrylovKind::Cg => cg::solve(system, r, x, monitor),
            KrylovKind::Bicgstab => bicgstab::solve(system, r, x, monitor),
            KrylovKind::Gmres => gmres::solve(system, r, x, monitor, self.restart, false),
            KrylovKind::Fgmres => gmres::solve(system, r, x, monitor, self.restart, true),
        }
    }
}

/// A matrix with its preconditioner.
pub struct System<'a, B: Backend, T: Scalar> {
    pub backend: &'a B,
    pub rows: usize,
    pub a: &'a B::Operator<T>,
    pub preconditioner: &'a mut Boxed<B, T>,
}

impl<B: Backend, T: Scalar> System<'_, B, T> {
    fn vector(&self) -> Result<B::Vector<T>> {
        self.backend.zeros(self.rows)
    }

    /// Runs an iteration that is the same every time, as a replay where that is possible.
    fn repeat(
        &mut self,
        recording: &mut B::Recording,
        iteration: impl FnOnce(&mut Boxed<B, T>) -> Result<()>,
    ) -> Result<()> {
        if self.preconditioner.is_replayable() {
            self.backend.replay(recording, || iteration(self.preconditioner))
        } else {
            iteration(self.preconditioner)
        }
    }
}
