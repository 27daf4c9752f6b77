//! Smoothers, which also serve as preconditioners on their own.

mod chebyshev;
mod ilu;
mod polynomial;
mod spectrum;
mod split_jacobi;

use std::cell::OnceCell;

use sparsum_matrix::Scalar;

use polynomial::{Polynomial, Step, Weights};
pub use spectrum::largest_eigenvalue;

use crate::Result;
use crate::params::{Keys, choice};
use crate::precond::{Boxed, Description, Field, Preconditioner, Symmetry};
use crate::seam::{Backend, Diagonal, Shape};

choice! {
    /// The smoothers.
    RelaxKind { Spai0 = "spai0", Jacobi = "damped_jacobi", SplitJacobi = "cf_jacobi", Chebyshev = "chebyshev", Ilu0 = "ilu0", Ilut = "ilut" }
}

#[derive(Debug, Clone, PartialEq)]
pub struct RelaxParams {
    pub kind: RelaxKind,
    /// The method's usual damping when absent.
    pub damping: Option<f64>,
    pub chebyshev: chebyshev::Params,
    pub fill: f64,
    pub tau: f64,
}

impl Default for RelaxParams {
    fn default() -> Self {
        Self::of(RelaxKind::Chebyshev)
    }
}

impl RelaxParams {
    pub fn of(kind: RelaxKind) -> Self {
        Self { kind, damping: None, chebyshev: chebyshev::Params::default(), fill: 2.0, tau: 0.01 }
    }

    pub fn visit(&mut self, keys: &mut Keys) {
        use RelaxKind::{Chebyshev, Ilu0, Ilut, Jacobi, SplitJacobi};
        keys.any("type", &mut self.kind, "the smoother");
        keys.when(matches!(self.kind, Jacobi | SplitJacobi | Ilu0 | Ilut), |keys| {
            let mut damping = self.damping();
            keys.within(
                "damping",
                &mut damping,
                0.001..=2.0,
                "damped_jacobi, cf_jacobi, ilu0, ilut: the share of the correction to take",
            );
            self.damping = Some(damping);
        });
        keys.when(self.kind == Chebyshev, |keys| self.chebyshev.visit(keys));
        keys.when(self.kind == Ilut, |keys| {
            keys.within(
                "p",
                &mut self.fill,
                0.0..=1e6,
                "ilut: entries kept in a row, as a multiple of the matrix's",
            );
            keys.within(
                "tau",
                &mut self.tau,
                0.0..=1.0,
                "ilut: the drop threshold, relative to the row's norm",
            );
        });
    }

    fn damping(&self) -> f64 {
        self.damping.unwrap_or(match self.kind {
            RelaxKind::Jacobi => 0.72,
            RelaxKind::SplitJacobi => 0.8,
            _ => 1.0,
        })
    }

    pub fn is_symmetric(&self) -> bool {
        !matches!(self.kind, RelaxKind::Ilut | RelaxKind::SplitJacobi)
    }

    pub fn build<B: Backend, T: Field, U: Scalar>(
        &self,
        target: &Target<'_, B, T, U>,
    ) -> Result<Box<dyn Smoother<B, U>>> {
        let sweep = |gain| vec![Step { momentum: 0.0, gain }];
        let (weights, steps) = match self.kind {
            RelaxKind::Spai0 => (Weights::diagonal(target, Diagonal::LeastSquares)?, sweep(1.0)),
            RelaxKind::Jacobi => (Weights::inverse(target)?, sweep(self.damping())),
            RelaxKind::Chebyshev => self.chebyshev.design(target)?,
            RelaxKind::SplitJacobi => return split_jacobi::build(target, self.damping()),
            RelaxKind::Ilu0 | RelaxKind::Ilut => return ilu::build(self, target),
        };
        Ok(Box::new(Polynomial { backend: target.backend.clone(), weights, steps }))
    }
}

/// The matrix that a smoother is built for.
pub struct Target<'a, B: Backend, T: Scalar, U: Scalar> {
    pub backend: &'a B,
    pub a: &'a B::Matrix<T>,
    /// Holds [`Target::operator`] once somebody has asked for it.
    pub frozen: &'a OnceCell<B::Operator<U>>,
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

    /// `factor * a`, frozen. This is what the smoother will act on.
    pub fn operator(&self) -> Result<&B::Operator<U>> {
        if let Some(operator) = self.frozen.get() {
            return Ok(operator);
        }
        let operator = self.backend.freeze::<T, U>(self.a, self.factor)?;
        Ok(self.frozen.get_or_init(|| operator))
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
}

pub fn standalone<B: Backend, T: Field>(
    backend: &B,
    a: &B::Matrix<T>,
    params: &RelaxParams,
    symmetry: Symmetry,
) -> Result<Boxed<B, T>> {
    let frozen = OnceCell::from(backend.freeze::<T, T>(a, 1.0)?);
    let smoother = params.build::<B, T, T>(&Target {
        backend,
        a,
        frozen: &frozen,
        factor: 1.0,
        block: 1,
        symmetry,
        is_finest: true,
        coarse_points: None,
    })?;
    let iterate = Iterate { x: backend.zeros(a.rows())?, spare: backend.zeros(a.rows())? };
    Ok(Box::new(Standalone {
        backend: backend.clone(),
        a: frozen.into_inner().expect("frozen above"),
        smoother,
        iterate,
    }))
}

impl<B: Backend, T: Scalar> Preconditioner<B, T> for Standalone<B, T> {
    fn apply(&mut self, b: &B::Vector<T>, x: &mut B::Vector<T>) -> Result<()> {
        self.smoother.smooth(&self.a, b, &mut self.iterate, Sweep::FromZero);
        self.backend.copy::<T>(&self.iterate.x, x);
        Ok(())
    }

    fn describe(&self, description: &mut Description) {
        self.smoother.describe(description);
    }
}
