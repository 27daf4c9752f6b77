//! Smoothers, which also serve as preconditioners on their own.

mod chebyshev;
mod chow_patel;
mod gauss_seidel;
mod ilu;
mod jacobi;
mod params;
mod polynomial;
mod spai0;
mod spai1;
mod spectrum;
mod split_jacobi;
mod triangles;

use std::cell::OnceCell;

use sparsum_matrix::Scalar;

pub use params::{RelaxKind, RelaxParams};
use polynomial::Polynomial;
pub use spectrum::{eigenvalue_bound, largest_eigenvalue};

use super::{Boxed, Description, Preconditioner, Solvable, Symmetry};
use crate::input::check_blocks;
use sparsum_backend::Result;
use sparsum_backend::{Backend, Diagonal, Shape};

impl RelaxParams {
    pub fn build<B: Backend, T: Solvable, U: Scalar>(
        &self,
        target: &Target<'_, B, T, U>,
    ) -> Result<Box<dyn Smoother<B, U>>> {
        use RelaxKind::{ChowPatel, Ilu0, Iluk, Ilup, Ilut};
        // Below the finest level, the blocks are the nodes that the coarsening has made.
        let smoother_block = match self.smoother_block_size() {
            2.. if !target.is_finest => target.block,
            size => size,
        };
        if smoother_block > 1 {
            check_blocks(target.backend, target.a.rows(), smoother_block)?;
        }
        let target = &Target {
            block: if smoother_block > 1 { smoother_block } else { target.block },
            ..*target
        };
        let (weights, steps) = match self.kind {
            RelaxKind::Spai0 => spai0::design(target, smoother_block)?,
            RelaxKind::Spai1 => spai1::design(target)?,
            RelaxKind::Jacobi => jacobi::design(target, self.damping())?,
            RelaxKind::Chebyshev => self.chebyshev.design(target, smoother_block)?,
            RelaxKind::SplitJacobi => return split_jacobi::build(target, self.damping()),
            RelaxKind::GaussSeidel => return gauss_seidel::build(target, smoother_block),
            Ilu0 | Iluk | Ilup | Ilut | ChowPatel => {
                return ilu::build(self, target, smoother_block);
            }
        };
        Ok(Box::new(Polynomial { backend: target.backend.clone(), weights, steps }))
    }
}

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
    fn diagonal(&self, kind: Diagonal) -> Result<B::Vector<U>> {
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
pub trait Smoother<B: Backend, U: Scalar> {
    /// Improves `iterate.x`.
    fn smooth(
        &mut self,
        a: &B::Operator<U>,
        b: &B::Vector<U>,
        iterate: &mut Iterate<B::Vector<U>>,
        sweep: Sweep,
    );

    fn describe(&self, _: &mut Description) {}
}

/// One sweep from zero, as a preconditioner.
struct Standalone<B: Backend, T: Scalar> {
    backend: B,
    a: B::Operator<T>,
    smoother: Box<dyn Smoother<B, T>>,
    iterate: Iterate<B::Vector<T>>,
    /// Whether the sweep has a direction, so that symmetry takes a second one back.
    returns: bool,
}

pub fn standalone<B: Backend, T: Solvable>(
    backend: &B,
    a: &B::Matrix<T>,
    params: &RelaxParams,
    symmetry: Symmetry,
) -> Result<Boxed<B, T>> {
    let converted = OnceCell::from(backend.to_solve_format::<T, T>(a, 1.0)?);
    let smoother = params.build::<B, T, T>(&Target {
        backend,
        a,
        converted: &converted,
        factor: 1.0,
        block: 1,
        symmetry,
        is_finest: true,
        coarse_points: None,
    })?;
    let iterate = Iterate { x: backend.zeros(a.rows())?, spare: backend.zeros(a.rows())? };
    Ok(Box::new(Standalone {
        backend: backend.clone(),
        a: converted.into_inner().expect("converted above"),
        smoother,
        iterate,
        returns: params.kind == RelaxKind::GaussSeidel,
    }))
}

impl<B: Backend, T: Scalar> Preconditioner<B, T> for Standalone<B, T> {
    fn apply(&mut self, b: &B::Vector<T>, x: &mut B::Vector<T>) -> Result<()> {
        self.smoother.smooth(&self.a, b, &mut self.iterate, Sweep::FromZero);
        if self.returns {
            self.smoother.smooth(&self.a, b, &mut self.iterate, Sweep::After);
        }
        self.backend.copy::<T>(&self.iterate.x, x);
        Ok(())
    }

    fn describe(&self, description: &mut Description) {
        self.smoother.describe(description);
    }
}
