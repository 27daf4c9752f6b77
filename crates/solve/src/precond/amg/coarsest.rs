//! The exact solve on the last level, which may be singular.

use sparsum_backend::{Backend, Epilogue, MAX_DENSE_BLOCK, Result, Shape};
use sparsum_matrix::Scalar;

use crate::krylov::Map;
use crate::precond::direct::Direct;
use crate::precond::interface::{Description, Hints, Solvable};

pub type Coarsest<B, U> = Box<dyn Map<B, U> + Send>;

/// A dense inverse: one product, where substitution would be a chain of small steps.
struct Inverse<B: Backend, U: Scalar> {
    backend: B,
    inverse: B::Operator<U>,
}

pub fn build<B: Backend, T: Solvable, U: Scalar>(
    backend: &B,
    a: &B::Matrix<T>,
    factor: f64,
    hints: Hints<'_, B, T>,
    description: &mut Description,
) -> Result<Coarsest<B, U>> {
    if a.all_rows() > MAX_DENSE_BLOCK {
        let factors = Direct::<B, T, U>::new(backend, a, [factor, 0.0], hints)?;
        description.add(&factors.description());
        return Ok(Box::new(factors));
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
