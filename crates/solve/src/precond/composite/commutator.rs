//! The least-squares commutator (Elman, Howle, Shadid, Shuttleworth and Tuminaro, 2006): the inverse
//! of a Schur complement as `-S⁻¹ (Kpu D⁻¹ Kuu D⁻¹ Kup) S⁻¹`, which follows convection.

use sparsum_backend::{Backend, Epilogue, Result, Shape};
use sparsum_matrix::Scalar;

use crate::krylov::Map;
use crate::precond::interface::Boxed;

/// What stands for the inverse of a Schur complement: `S⁻¹` itself, or the commutator around it.
pub struct SchurInverse<B: Backend, T: Scalar> {
    backend: B,
    /// The commutator's factors from right to left, the first negated, each with room for its product.
    factors: Vec<(B::Operator<T>, B::Vector<T>)>,
    /// What stands for `S⁻¹`.
    pub solver: Boxed<B, T>,
}

impl<B: Backend, T: Scalar> SchurInverse<B, T> {
    pub fn plain(backend: &B, solver: Boxed<B, T>) -> Self {
        Self { backend: backend.clone(), factors: Vec::new(), solver }
    }

    pub fn add_commutator(
        &mut self,
        [divergence, momentum, gradient]: [&B::Matrix<T>; 3],
    ) -> Result<()> {
        for (matrix, sign) in [(gradient, -1.0), (momentum, 1.0), (divergence, 1.0)] {
            let factor = self.backend.to_solve_format::<T, T>(matrix, sign)?;
            self.factors.push((factor, self.backend.zeros(matrix.rows())?));
        }
        Ok(())
    }
}

impl<B: Backend, T: Scalar> Map<B, T> for SchurInverse<B, T> {
    fn apply(&mut self, b: &B::Vector<T>, x: &mut B::Vector<T>) -> Result<()> {
        self.solver.apply(b, x)?;
        let mut last = &*x;
        for (factor, product) in &mut self.factors {
            self.backend.apply::<T>(factor, last, product, Epilogue::Set);
            last = product;
        }
        self.factors.last().map_or(Ok(()), |(_, product)| self.solver.apply(product, x))
    }

    fn is_replayable(&self) -> bool {
        self.solver.is_replayable()
    }
}
