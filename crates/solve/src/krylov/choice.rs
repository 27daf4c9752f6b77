//! The choice of a Krylov method at run time, and the side of its preconditioner.

use sparsum_backend::{Backend, Result};
use sparsum_matrix::Scalar;

use super::map::Identity;
use super::monitor::{Monitor, Stop};
use super::params::{KrylovKind, KrylovParams, Side};
use super::system::{Left, Product, System};
use super::workspace::Workspace;
use super::{bicgstab, bicgstabl, cg, fgmres, gmres, idrs, lgmres, minres, preonly, richardson};

/// A Krylov method, with what it keeps from one solve to the next.
pub struct Krylov<B: Backend, T: Scalar> {
    params: KrylovParams,
    /// The latest corrections of LGMRES, newest first.
    corrections: Vec<B::Vector<T>>,
}

impl<B: Backend, T: Scalar> Krylov<B, T> {
    pub fn new(params: &KrylovParams) -> Self {
        Self { params: params.clone(), corrections: Vec::new() }
    }

    /// Drops what it has kept of earlier solves.
    pub fn forget(&mut self) {
        self.corrections.clear();
    }

    /// Solves `A x = r` into an `x` of zeros, and destroys `r`, whose norm is one.
    pub fn solve(
        &mut self,
        mut system: System<'_, B, T>,
        r: &mut B::Vector<T>,
        x: &mut B::Vector<T>,
        monitor: &mut Monitor<'_, B, T>,
    ) -> Result<Stop> {
        if self.params.side == Side::Right {
            return self.iterate(&mut system, r, x, monitor);
        }
        let System { backend, rows, replays, .. } = system;
        let mut product = system.vector()?;
        system.preconditioner.apply(r, &mut product)?;
        let factor = 1.0 / backend.norm::<T>(&product)?;
        if !factor.is_normal() {
            return Ok(Stop::Breakdown);
        }
        backend.convert::<T, T>(factor, &product, r);
        let (mut left, mut identity) =
            (Left { system, factor, product }, Identity(backend.clone()));
        let (a, preconditioner) = (Product::Implicit(&mut left), &mut identity);
        self.iterate(&mut System { backend, rows, a, preconditioner, replays }, r, x, monitor)
    }

    fn iterate(
        &mut self,
        system: &mut System<'_, B, T>,
        r: &mut B::Vector<T>,
        x: &mut B::Vector<T>,
        monitor: &mut Monitor<'_, B, T>,
    ) -> Result<Stop> {
        let params = &self.params;
        match params.kind {
            KrylovKind::Cg => cg::solve(system, r, x, monitor, &mut Workspace::default()),
            KrylovKind::Bicgstab => {
                bicgstab::solve(system, r, x, monitor, &mut Workspace::default())
            }
            KrylovKind::BicgstabL => bicgstabl::solve(system, r, x, monitor, &params.bicgstabl),
            KrylovKind::Gmres => gmres::solve(system, r, x, monitor, params.restart),
            KrylovKind::Fgmres => fgmres::solve(system, r, x, monitor, params.restart),
            KrylovKind::Lgmres => lgmres::solve(
                system,
                r,
                x,
                monitor,
                (params.restart, &params.lgmres),
                &mut self.corrections,
            ),
            KrylovKind::Idrs => idrs::solve(system, r, x, monitor, &params.idrs),
            KrylovKind::Minres => minres::solve(system, r, x, monitor),
            KrylovKind::Richardson => richardson::solve(system, r, x, monitor, params.damping),
            KrylovKind::Preonly => preonly::solve(system, r, x, monitor),
        }
    }
}

/// [`Krylov::solve`] for the two methods that [restart cheaply](KrylovParams::restarts_cheaply).
pub fn solve_in_single<B: Backend>(
    kind: KrylovKind,
    mut system: System<'_, B, f32>,
    r: &mut B::Vector<f32>,
    x: &mut B::Vector<f32>,
    monitor: &mut Monitor<'_, B, f32>,
    workspace: &mut Workspace<B, f32>,
) -> Result<Stop> {
    let solve = if kind == KrylovKind::Cg { cg::solve } else { bicgstab::solve };
    solve(&mut system, r, x, monitor, workspace)
}
