//! What a composite preconditioner needs of its parts.

use std::fmt::Display;

use sparsum_backend::{Backend, Result};

use crate::keys::Keys;
use crate::precond::interface::{Boxed, Hints, Solvable};

/// The parameters of a preconditioner that can be part of another.
pub trait Nestable: Clone + Default + Display + Send + 'static {
    fn visit(&mut self, keys: &mut Keys);

    /// Whether the preconditioner of a symmetric matrix is symmetric.
    fn is_symmetric(&self) -> bool;

    /// Whether it is a fixed linear map, which an iteration inside it is not.
    fn is_linear(&self) -> bool;

    /// Whether it leaves the system unpreconditioned.
    fn is_identity(&self) -> bool;

    /// The same, with any hierarchy of its own in double precision.
    fn in_double(&self) -> Self;

    /// Tells its own aggregation the unknowns of a node.
    fn set_aggregated_block(&mut self, size: usize);

    /// The unknowns of a node in the aggregation that it does, or one.
    fn aggregated_block(&self) -> usize;

    fn build<B: Backend, T: Solvable>(
        &self,
        backend: &B,
        a: &B::Matrix<T>,
        hints: Hints<'_, B, T>,
    ) -> Result<Boxed<B, T>>;

    /// Updates the `old` one, if there is one.
    fn renew<B: Backend, T: Solvable>(
        &self,
        old: Option<Boxed<B, T>>,
        backend: &B,
        a: &B::Matrix<T>,
        hints: Hints<'_, B, T>,
    ) -> Result<Boxed<B, T>> {
        old.map_or_else(|| self.build(backend, a, hints), |old| old.update(a, hints))
    }
}
