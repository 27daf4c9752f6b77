//! Smoothers, which also serve as preconditioners on their own.

mod chebyshev;
mod ilu;
mod polynomial;
mod spectrum;

use sparsum_matrix::Scalar;

use polynomial::{Polynomial, Step, Weights};
pub use spectrum::largest_eigenvalue;

use crate::Result;
use crate::params::{Keys, choice};
use crate::precond::{Boxed, Description, Field, Preconditioner, Symmetry};
use crate::seam::{Backend, Diagonal, Shape};

choice! {
    /// The smoothers.
    RelaxKind { Spai0 = "spai0", Jacobi = "damped_jacobi", Chebyshev = "chebyshev", Ilu0 = "ilu0", Ilut = "ilut" }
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
        use RelaxKind::{Chebyshev, Ilu0, Ilut, Jacobi};
        keys.any("type", &mut self.kind, "the smoother");
        keys.when(matches!(self.kind, Jacobi | Ilu0 | Ilut), |keys| {
            let mut damping = self.damping();
            keys.within(
                "damping",
                &mut damping,
                0.001..=2.0,
                "damped_jacobi, ilu0, ilut: the share of the correction to take",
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
        self.damping.unwrap_or(if self.kind == RelaxKind::Jacobi { 0.72 } else { 1.0 })
    }

    pub fn is_symmetric(&self) -> bool {
        self.kind != RelaxKind::Ilut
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
            RelaxKind::Ilu0 | RelaxKind::Ilut => return ilu::build(self, target),
        };
        Ok(Box::new(Polynomial { backend: target.backend.clone(), weights, steps }))
    }
}

/// The matrix that a smoother is built for.
pub struct Target<'a, B: Backend, T: Scalar, U: Scalar> {
    pub backend: &'a B,
    pub a: &'a B::Matrix<T>,
    /// `factor * a`, frozen. This is what the smoother will act on.
    pub operator: &'a B::Operator<U>,
    pub factor: f64,
    /// The unknowns of a node.
    pub block: usize,
    pub symmetry: Symmetry,
    pub is_finest: bool,
}

/// An iterate and a spare vector of its size. A smoother may swap them.
pub struct Iterate<V> {
    pub x: V,
    pub spare: V,
}

/// A cheap iteration that damps the rough part of the error.
pub trait Smoother<B: Backend, U: Scalar> {
    /// Improves `iterate.x`, which counts as zero when `from_zero` is set.
    fn smooth(
        &mut self,
        a: &B::Operator<U>,
        b: &B::Vector<U>,
        iterate: &mut Iterate<B::Vector<U>>,
        from_zero: bool,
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
    let operator = backend.freeze::<T, T>(a, 1.0)?;
    let smoother = params.build::<B, T, T>(&Target {
        backend,
        a,
        operator: &operator,
        factor: 1.0,
        block: 1,
        symmetry,
        is_finest: true,
    })?;
    let iterate = Iterate { x: backend.zeros(a.rows())?, spare: backend.zeros(a.rows())? };
    Ok(Box::new(Standalone { backend: backend.clone(), a: operator, smoother, iterate }))
}

impl<B: Backend, T: Scalar> Preconditioner<B, T> for Standalone<B, T> {
    fn apply(&mut self, b: &B::Vector<T>, x: &mut B::Vector<T>) -> Result<()> {
        self.smoother.smooth(&self.a, b, &mut self.iterate, true);
        self.backend.copy::<T>(&self.iterate.x, x);
        Ok(())
    }

    fn describe(&self, description: &mut Description) {
        self.smoother.describe(description);
    }
}
