//! The exact solve on the last level, which may be singular.

use sparsum_backend::{Backend, Epilogue, MAX_DENSE_BLOCK, Result, Shape};
use sparsum_matrix::Scalar;

use crate::krylov::Map;
use crate::precond::direct::{self, DirectParams};
use crate::precond::interface::{Boxed, Description, Hints, Solvable};

pub type Coarsest<B, U> = Box<dyn Map<B, U> + Send>;

/// A dense inverse: one product, where substitution would be a chain of small steps.
struct Inverse<B: Backend, U: Scalar> {
    backend: B,
    inverse: B::Operator<U>,
}

/// The inverse of `factor` times the matrix, for vectors in the hierarchy's precision.
struct Factors<B: Backend, T: Solvable> {
    backend: B,
    direct: Boxed<B, T>,
    factor: f64,
    b: B::Vector<T>,
    x: B::Vector<T>,
}

pub fn build<B: Backend, T: Solvable, U: Scalar>(
    backend: &B,
    a: &B::Matrix<T>,
    factor: f64,
    hints: Hints<'_, B, T>,
    description: &mut Description,
) -> Result<Coarsest<B, U>> {
    if a.all_rows() > MAX_DENSE_BLOCK {
        let (direct, vector) = (direct::build(backend, a, DirectParams::EXACT, hints)?, || {
            backend.zeros::<T>(a.rows())
        });
        direct.describe(description);
        return Ok(Box::new(Factors {
            backend: backend.clone(),
            direct,
            factor,
            b: vector()?,
            x: vector()?,
        }));
    }
    let inverse =
        backend.to_solve_format::<T, U>(&backend.invert_blocks(a, a.all_rows())?, 1.0 / factor)?;
    Ok(Box::new(Inverse { backend: backend.clone(), inverse }))
}

impl<B: Backend, U: Scalar> Map<B, U> for Inverse<B, U> {
    fn apply(&mut self, b: &B::Vector<U>, x: &mut B::Vector<U>) -> Result<()> {
        self.backend.apply::<U>(&self.inverse, b, x, Epilogue::Set);
        Ok(())
    }
}

impl<B: Backend, T: Solvable, U: Scalar> Map<B, U> for Factors<B, T> {
    fn apply(&mut self, b: &B::Vector<U>, x: &mut B::Vector<U>) -> Result<()> {
        self.backend.convert::<U, T>(1.0, b, &mut self.b);
        self.direct.apply(&self.b, &mut self.x)?;
        self.backend.convert::<T, U>(1.0 / self.factor, &self.x, x);
        Ok(())
    }

    fn is_replayable(&self) -> bool {
        self.direct.is_replayable()
    }
}
