//! What stands for the inverse of a Schur complement, given a preconditioner `S⁻¹` for its sparse
//! likeness `S = Kpp - Kpu D⁻¹ Kup`:
//!
//! - the least-squares commutator `-S⁻¹ (Kpu D⁻¹ Kuu D⁻¹ Kup) S⁻¹`, which follows convection (Elman,
//!   Howle, Shadid, Shuttleworth and Tuminaro, 2006);
//! - the sum `diag(S)⁻¹ / α + S⁻¹ / β` (Cahouet and Chabard, 1988). Viscosity rules the short waves of
//!   the pressure; inertia, or the friction of a long duct, the long ones.

use sparsum_backend::{Backend, Coefficient, Diagonal, Epilogue, Result, Shape};
use sparsum_matrix::Scalar;
use sparsum_matrix::memory::Collect;

use crate::krylov::Map;
use crate::precond::interface::Boxed;

/// The complement's long waves take fewer iterations if its short ones are scaled to this much below
/// one: 35 for 41 in a duct of Taylor-Hood elements.
const UNDERSHOOT: f64 = 1.5;

pub struct SchurInverse<B: Backend, T: Scalar> {
    backend: B,
    /// The commutator's factors from right to left, the first negated, each with room for its product.
    factors: Vec<(B::Operator<T>, B::Vector<T>)>,
    /// For the sum: `diag(S)⁻¹ / α` and room for its product, and `1 / β`.
    sum: Option<([B::Vector<T>; 2], f64)>,
    /// What stands for `S⁻¹`.
    pub solver: Boxed<B, T>,
}

impl<B: Backend, T: Scalar> SchurInverse<B, T> {
    pub fn plain(backend: &B, solver: Boxed<B, T>) -> Self {
        Self { backend: backend.clone(), factors: Vec::new(), sum: None, solver }
    }

    /// Fits `α` and `β` to what the true complement does to a rough and to a smooth pressure.
    pub fn add_diagonal(
        &mut self,
        likeness: &B::Matrix<T>,
        complement: &mut dyn Map<B, T>,
    ) -> Result<()> {
        let backend = &self.backend;
        let vector = || backend.zeros::<T>(likeness.rows());
        let (mut load, mut pressure, mut image, mut diagonal) =
            (vector()?, vector()?, vector()?, vector()?);
        let mut ratio = |load: &B::Vector<T>, pressure: &B::Vector<T>| -> Result<f64> {
            complement.apply(pressure, &mut image)?;
            Ok(backend.inner::<T>(pressure, &image)?.over(backend.inner(pressure, load)?).modulus())
        };
        let inverse = backend.diagonal(likeness, Diagonal::Inverse)?;
        let roots = backend.diagonal(likeness, Diagonal::InverseRoot)?;
        let values = backend.to_host::<T>(&inverse, likeness.rows())?;
        backend
            .write_vector(&values.into_iter().map(T::inverse_or_zero).into_vec(), &mut diagonal)?;
        backend.randomize::<T>(&mut load, 1);
        backend.multiply_pointwise::<T>(1.0, &roots, &load, &mut pressure);
        backend.multiply_pointwise::<T>(1.0, &diagonal, &pressure, &mut load);
        let alpha = ratio(&load, &pressure)?;
        for _ in 0..2 {
            backend.multiply_pointwise::<T>(1.0, &diagonal, &pressure, &mut load);
            self.solver.apply(&load, &mut pressure)?;
        }
        // A constant in the null space can make the ratio as small as it likes.
        let beta = ratio(&load, &pressure)?.max(alpha);
        backend.convert::<T, T>((UNDERSHOOT * alpha).inverse_or_zero(), &inverse, &mut diagonal);
        self.sum = Some(([diagonal, load], beta.inverse_or_zero()));
        Ok(())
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
        if let Some(([weights, product], gain)) = &mut self.sum {
            self.backend.multiply_pointwise::<T>(1.0, weights, b, product);
            self.backend.axpby::<T>(Coefficient::real(1.0), product, Coefficient::real(*gain), x);
        }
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
