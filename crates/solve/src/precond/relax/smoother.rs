//! What every smoother offers, and the level that it is built for.

use std::cell::OnceCell;

use sparsum_backend::{Backend, Diagonal, Result, Shape};
use sparsum_matrix::Scalar;

use crate::precond::Work;
use crate::precond::interface::{Description, Symmetry};

/// The matrix that a smoother is built for.
pub struct Target<'a, B: Backend, T: Scalar, U: Scalar> {
    pub backend: &'a B,
    pub a: &'a B::Matrix<T>,
    /// Holds [`Target::operator`] once somebody has asked for it.
    pub converted: &'a OnceCell<B::Operator<U>>,
    pub factor: f64,
    /// The unknowns of a node.
    pub block: usize,
    pub symmetry: Symmetry,
    pub is_finest: bool,
    /// The rows that the next level keeps, under classical coarsening.
    pub coarse_points: Option<&'a B::Labels>,
}

impl<B: Backend, T: Scalar, U: Scalar> Target<'_, B, T, U> {
    /// A diagonal approximation of the operator's inverse.
    pub(super) fn diagonal(&self, kind: Diagonal) -> Result<B::Vector<U>> {
        let mut weights = self.backend.zeros(self.a.rows())?;
        self.backend.convert::<T, U>(
            1.0 / self.factor,
            &self.backend.diagonal(self.a, kind)?,
            &mut weights,
        );
        Ok(weights)
    }

    /// The transpose that suits the matrix: conjugated, unless that would spoil its symmetry.
    pub fn adjoint(&self, matrix: &B::Matrix<T>) -> Result<B::Matrix<T>> {
        self.backend.transpose(matrix, self.symmetry != Symmetry::ComplexSymmetric)
    }

    /// `factor * a` in the solve format. This is what the smoother will act on.
    pub fn operator(&self) -> Result<&B::Operator<U>> {
        if let Some(operator) = self.converted.get() {
            return Ok(operator);
        }
        let operator = self.backend.to_solve_format::<T, U>(self.a, self.factor)?;
        Ok(self.converted.get_or_init(|| operator))
    }
}

/// An iterate and a spare vector of its size. A smoother may swap them.
pub struct Iterate<V> {
    pub x: V,
    pub spare: V,
}

/// Where in a cycle a smoother is called.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sweep {
    /// First of all: the iterate counts as zero, whatever it holds.
    FromZero,
    /// Again before the coarse correction.
    Before,
    After,
}

/// A cheap iteration that damps the rough part of the error.
pub trait Smoother<B: Backend, U: Scalar>: Send {
    /// Improves `iterate.x`.
    fn smooth(
        &mut self,
        a: &B::Operator<U>,
        b: &B::Vector<U>,
        iterate: &mut Iterate<B::Vector<U>>,
        sweep: Sweep,
    );

    /// The weights and the gain, if a sweep is a single step of Jacobi's kind.
    fn as_one_step(&self) -> Option<(&B::Vector<U>, f64)> {
        None
    }

    /// That of the transposed matrix, if it holds factors. Any other takes a pass or two to build anew.
    fn transposed(&self) -> Result<Option<Box<dyn Smoother<B, U>>>> {
        Ok(None)
    }

    /// That of a sweep from zero, given that of a product. Any other sweep takes one product more.
    fn work(&self, product: Work) -> Work;

    fn describe(&self, _: &mut Description) {}
}
