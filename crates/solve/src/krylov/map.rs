//! What a Krylov method applies to a vector: a preconditioner, or a matrix that is never formed.

use sparsum_backend::{Backend, Result};
use sparsum_matrix::Scalar;

/// A map of vectors, which is linear unless it iterates.
pub trait Map<B: Backend, T: Scalar> {
    /// Sets `y` to the image of `x`. What `y` held does not matter.
    fn apply(&mut self, x: &B::Vector<T>, y: &mut B::Vector<T>) -> Result<()>;

    /// The same; then `result = xᴴ y`.
    fn apply_and_dot(
        &mut self,
        backend: &B,
        x: &B::Vector<T>,
        y: &mut B::Vector<T>,
        result: &B::Number<T>,
    ) -> Result<()> {
        self.apply(x, y).map(|()| backend.dot::<T>(x, y, result))
    }

    /// Whether `apply` only issues kernels, always the same ones, so that it can be replayed.
    fn is_replayable(&self) -> bool {
        true
    }
}

/// No preconditioner.
pub struct Identity<B>(pub B);

impl<B: Backend, T: Scalar> Map<B, T> for Identity<B> {
    fn apply(&mut self, x: &B::Vector<T>, y: &mut B::Vector<T>) -> Result<()> {
        self.0.copy::<T>(x, y);
        Ok(())
    }
}
