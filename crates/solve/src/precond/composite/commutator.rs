//! The least-squares commutator (Elman, Howle, Shadid, Shuttleworth and Tuminaro, 2006): the inverse
//! of a Schur complement as `-S⁻¹ (Kpu D⁻¹ Kuu D⁻¹ Kup) S⁻¹`, which follows convection.

use sparsum_backend::{Backend, Epilogue, Result, Shape};
use sparsum_matrix::Scalar;

use crate::precond::{Boxed, Description, Preconditioner};

pub struct Commutator<B: Backend, T: Scalar> {
    backend: B,
    /// The three factors from right to left, the first negated, each with room for its product.
    factors: [(B::Operator<T>, B::Vector<T>); 3],
    /// What stands for `S⁻¹`.
    solver: Boxed<B, T>,
}

impl<B: Backend, T: Scalar> Commutator<B, T> {
    pub fn new(
        backend: &B,
        [divergence, momentum, gradient]: [&B::Matrix<T>; 3],
        solver: Boxed<B, T>,
    ) -> Result<Self> {
        let factor = |matrix: &B::Matrix<T>, sign| -> Result<_> {
            Ok((backend.to_solve_format::<T, T>(matrix, sign)?, backend.zeros(matrix.rows())?))
        };
        let factors = [factor(gradient, -1.0)?, factor(momentum, 1.0)?, factor(divergence, 1.0)?];
        Ok(Self { backend: backend.clone(), factors, solver })
    }
}

impl<B: Backend, T: Scalar> Preconditioner<B, T> for Commutator<B, T> {
    fn apply(&mut self, b: &B::Vector<T>, x: &mut B::Vector<T>) -> Result<()> {
        self.solver.apply(b, x)?;
        let mut last = &*x;
        for (factor, product) in &mut self.factors {
            self.backend.apply::<T>(factor, last, product, Epilogue::Set);
            last = product;
        }
        self.solver.apply(&self.factors[2].1, x)
    }

    fn is_replayable(&self) -> bool {
        self.solver.is_replayable()
    }

    fn describe(&self, description: &mut Description) {
        self.solver.describe(description);
    }
}
