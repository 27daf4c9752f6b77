//! A smoother as a preconditioner: one sweep from zero.

use std::cell::OnceCell;

use sparsum_backend::{Backend, Result, Shape};
use sparsum_matrix::Scalar;

use super::params::{RelaxKind, RelaxParams};
use super::smoother::{Iterate, Smoother, Sweep, Target};
use crate::krylov::Map;
use crate::precond::interface::{Boxed, Description, Hints, Preconditioner, Solvable, Symmetry};

struct Standalone<B: Backend, T: Scalar> {
    backend: B,
    a: B::Operator<T>,
    smoother: Box<dyn Smoother<B, T>>,
    iterate: Iterate<B::Vector<T>>,
    params: RelaxParams,
}

pub fn standalone<B: Backend, T: Solvable>(
    backend: &B,
    a: &B::Matrix<T>,
    params: &RelaxParams,
    symmetry: Symmetry,
) -> Result<Boxed<B, T>> {
    let converted = OnceCell::from(backend.to_solve_format::<T, T>(a, 1.0)?);
    let smoother = params.build::<B, T, T>(&Target {
        backend,
        a,
        converted: &converted,
        factor: 1.0,
        block: 1,
        symmetry,
        is_finest: true,
        coarse_points: None,
    })?;
    let iterate = Iterate { x: backend.zeros(a.rows())?, spare: backend.zeros(a.rows())? };
    Ok(Box::new(Standalone {
        backend: backend.clone(),
        a: converted.into_inner().expect("converted above"),
        smoother,
        iterate,
        params: params.clone(),
    }))
}

impl<B: Backend, T: Scalar> Map<B, T> for Standalone<B, T> {
    fn apply(&mut self, b: &B::Vector<T>, x: &mut B::Vector<T>) -> Result<()> {
        self.smoother.smooth(&self.a, b, &mut self.iterate, Sweep::FromZero);
        // A sweep that has a direction takes a second one back, for symmetry.
        if self.params.kind == RelaxKind::GaussSeidel {
            self.smoother.smooth(&self.a, b, &mut self.iterate, Sweep::After);
        }
        self.backend.copy::<T>(&self.iterate.x, x);
        Ok(())
    }
}

impl<B: Backend, T: Solvable> Preconditioner<B, T> for Standalone<B, T> {
    fn update(self: Box<Self>, a: &B::Matrix<T>, hints: Hints<'_, B, T>) -> Result<Boxed<B, T>> {
        let (backend, params) = (self.backend.clone(), self.params.clone());
        drop(self);
        standalone(&backend, a, &params, hints.symmetry)
    }

    fn describe(&self, description: &mut Description) {
        self.smoother.describe(description);
    }
}
