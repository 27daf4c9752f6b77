//! Gauss-Seidel in the order of the rows: forwards before the coarse correction and backwards after
//! it, which keeps a cycle symmetric (Saad, "Iterative methods for sparse linear systems", 2003).

use sparsum_backend::{Backend, Epilogue, Result, Shape};
use sparsum_direct::Incomplete;
use sparsum_matrix::Scalar;

use super::smoother::{Iterate, Smoother, Sweep, Target};
use super::triangles::{self, Substitution, Triangular};
use crate::precond::Work;
use crate::precond::interface::Description;

struct GaussSeidel<B: Backend, U: Scalar> {
    backend: B,
    forward: Substitution<B, U>,
    backward: Substitution<B, U>,
    correction: B::Vector<U>,
    work: Work,
}

pub fn build<B: Backend, T: Scalar, U: Scalar>(
    target: &Target<'_, B, T, U>,
    block: usize,
) -> Result<Box<dyn Smoother<B, U>>> {
    let (backend, exact) = (target.backend, triangles::Params::EXACT);
    let (forward, backward) = if block == 1 {
        let Incomplete { lower, upper, inverse_diagonal } =
            triangles::split(&*backend.download(target.a)?);
        let prepare = |strict, is_upper| {
            let triangle = Triangular(strict, &inverse_diagonal, is_upper);
            Substitution::new(backend, triangle, target.factor, exact)
        };
        (prepare(lower, false)?, prepare(upper, true)?)
    } else {
        // Divided by its diagonal blocks, a triangle of blocks is one of single entries too.
        let inverse = backend.invert_blocks(target.a, block)?;
        let divided = backend.download(&backend.multiply(&inverse, target.a)?)?;
        let prepare = |is_upper| {
            Substitution::unit(
                backend,
                triangles::side(&divided, block, is_upper),
                is_upper,
                exact,
            )?
            .after(backend, &inverse, target.factor)
        };
        (prepare(false)?, prepare(true)?)
    };
    let correction = backend.zeros(target.a.rows())?;
    let work = Work::substitution::<U>(target.a.all_entries() / 2);
    Ok(Box::new(GaussSeidel::<B, U> {
        backend: backend.clone(),
        forward,
        backward,
        correction,
        work,
    }))
}

impl<B: Backend, U: Scalar> Smoother<B, U> for GaussSeidel<B, U> {
    fn smooth(
        &mut self,
        a: &B::Operator<U>,
        b: &B::Vector<U>,
        Iterate { x, spare }: &mut Iterate<B::Vector<U>>,
        sweep: Sweep,
    ) {
        let backend = &self.backend;
        let triangle = if sweep == Sweep::After { &mut self.backward } else { &mut self.forward };
        if sweep == Sweep::FromZero {
            return triangle.solve(backend, b, x);
        }
        backend.apply::<U>(a, x, spare, Epilogue::Residual(b));
        triangle.solve(backend, spare, &mut self.correction);
        backend.add_scaled(U::ONE, &self.correction, x);
    }

    fn work(&self, _: Work) -> Work {
        self.work
    }

    fn describe(&self, description: &mut Description) {
        description.note_host_work("scheduling of Gauss-Seidel");
    }
}
