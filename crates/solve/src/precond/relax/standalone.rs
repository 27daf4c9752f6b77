//! A smoother as a preconditioner: sweeps from zero.

use std::cell::OnceCell;

use sparsum_backend::{Backend, Result, Shape};
use sparsum_matrix::Scalar;

use super::ilu::{self, Ilu};
use super::params::{RelaxKind, RelaxParams};
use super::smoother::{Iterate, Smoother, Sweep, Target};
use crate::input::check_blocks;
use crate::krylov::Map;
use crate::precond::Work;
use crate::precond::interface::{Boxed, Description, Hints, Preconditioner, Solvable, Symmetry};

struct Standalone<B: Backend, T: Scalar> {
    backend: B,
    form: Form<B, T>,
    params: RelaxParams,
    description: Description,
}

enum Form<B: Backend, T: Scalar> {
    Sweep {
        a: B::Operator<T>,
        smoother: Box<dyn Smoother<B, T>>,
        iterate: Iterate<B::Vector<T>>,
    },
    /// These do without a copy of the matrix.
    Factors(Ilu<B, T>),
}

pub fn standalone<B: Backend, T: Solvable>(
    backend: &B,
    a: &B::Matrix<T>,
    params: &RelaxParams,
    symmetry: Symmetry,
) -> Result<Boxed<B, T>> {
    let converted = OnceCell::new();
    let target = Target {
        backend,
        a,
        converted: &converted,
        factor: 1.0,
        block: 1,
        symmetry,
        is_finest: true,
        coarse_points: None,
    };
    let mut description = Description::default();
    let mut describe = |smoother: &dyn Smoother<B, T>| {
        smoother.describe(&mut description);
        let product = Work::product::<T>(a, 1);
        description.work = smoother.work(product) * params.sweeps + product * (params.sweeps - 1);
    };
    let form = if params.kind.is_factorization() {
        check_blocks(backend, a.rows(), params.block)?;
        let factors = ilu::build(params, &target, params.block)?;
        describe(&factors);
        Form::Factors(factors)
    } else {
        target.operator()?;
        let smoother = params.build::<B, T, T>(&target)?;
        describe(&*smoother);
        let iterate = Iterate { x: backend.zeros(a.rows())?, spare: backend.zeros(a.rows())? };
        Form::Sweep { a: converted.into_inner().expect("converted above"), smoother, iterate }
    };
    Ok(Box::new(Standalone { backend: backend.clone(), form, params: params.clone(), description }))
}

impl<B: Backend, T: Scalar> Map<B, T> for Standalone<B, T> {
    fn apply(&mut self, b: &B::Vector<T>, x: &mut B::Vector<T>) -> Result<()> {
        match &mut self.form {
            Form::Factors(factors) => factors.solve(b, x),
            Form::Sweep { a, smoother, iterate } => {
                for sweep in 0..self.params.sweeps {
                    smoother.smooth(
                        a,
                        b,
                        iterate,
                        if sweep == 0 { Sweep::FromZero } else { Sweep::Before },
                    );
                    // A sweep that has a direction takes a second one back, for symmetry.
                    if self.params.kind == RelaxKind::GaussSeidel {
                        smoother.smooth(a, b, iterate, Sweep::After);
                    }
                }
                self.backend.copy::<T>(&iterate.x, x);
            }
        }
        Ok(())
    }
}

impl<B: Backend, T: Solvable> Preconditioner<B, T> for Standalone<B, T> {
    fn update(self: Box<Self>, a: &B::Matrix<T>, hints: Hints<'_, B, T>) -> Result<Boxed<B, T>> {
        let (backend, params) = (self.backend.clone(), self.params.clone());
        drop(self);
        standalone(&backend, a, &params, hints.symmetry)
    }

    fn for_transpose(&self, a: &B::Matrix<T>, hints: Hints<'_, B, T>) -> Result<Boxed<B, T>> {
        let (backend, params) = (self.backend.clone(), self.params.clone());
        if let Form::Factors(own) = &self.form
            && let Some(factors) = own.for_transpose()?
        {
            let (form, description) = (Form::Factors(factors), self.description.clone());
            return Ok(Box::new(Self { backend, form, params, description }));
        }
        standalone(&backend, a, &params, hints.symmetry)
    }

    fn describe(&self, description: &mut Description) {
        description.add(&self.description);
    }
}
