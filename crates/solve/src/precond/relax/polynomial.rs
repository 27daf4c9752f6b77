//! Smoothers that are a polynomial in `W A` for a diagonal or sparse `W`: damped Jacobi, SPAI-0,
//! SPAI-1 and Chebyshev differ only in `W` and the steps.
//!
//! Traffic a step: the matrix once, and four vectors. A step from zero needs no product.

use sparsum_backend::{Backend, Coefficient, Diagonal, Epilogue, Result, Shape};
use sparsum_matrix::Scalar;

use super::smoother::{Iterate, Smoother, Sweep, Target};
use crate::precond::Work;

/// `x += momentum (x - previous x) + gain W (b - A x)`.
#[derive(Debug, Clone, Copy)]
pub struct Step {
    pub momentum: f64,
    pub gain: f64,
}

impl Step {
    /// A polynomial of degree one.
    pub fn single(gain: f64) -> Vec<Self> {
        vec![Self { momentum: 0.0, gain }]
    }
}

/// An approximate inverse that is cheap to apply.
pub enum Weights<B: Backend, U: Scalar> {
    Diagonal(B::Vector<U>),
    Matrix { inverse: B::Operator<U>, residual: B::Vector<U>, correction: B::Vector<U>, work: Work },
}

impl<B: Backend, U: Scalar> Weights<B, U> {
    pub fn diagonal<T: Scalar>(target: &Target<'_, B, T, U>, kind: Diagonal) -> Result<Self> {
        target.diagonal(kind).map(Self::Diagonal)
    }

    /// The inverse of the diagonal, or of the diagonal blocks where a node has several unknowns.
    pub fn inverse<T: Scalar>(target: &Target<'_, B, T, U>) -> Result<Self> {
        if target.block == 1 {
            return Self::diagonal(target, Diagonal::Inverse);
        }
        Self::matrix(target, &target.backend.invert_blocks(target.a, target.block)?)
    }

    /// A sparse approximation of the inverse of the target's matrix.
    pub fn matrix<T: Scalar>(target: &Target<'_, B, T, U>, inverse: &B::Matrix<T>) -> Result<Self> {
        let (backend, rows) = (target.backend, target.a.rows());
        Ok(Self::Matrix {
            inverse: backend.to_solve_format::<T, U>(inverse, 1.0 / target.factor)?,
            residual: backend.zeros(rows)?,
            correction: backend.zeros(rows)?,
            work: Work::product::<U>(inverse, target.block)
                + Work::vectors::<U>(3, inverse.all_rows()) * 2,
        })
    }

    /// `y = W x`.
    pub fn apply(&self, backend: &B, x: &B::Vector<U>, y: &mut B::Vector<U>) {
        match self {
            Self::Diagonal(weights) => backend.multiply_pointwise::<U>(1.0, weights, x, y),
            Self::Matrix { inverse, .. } => backend.apply::<U>(inverse, x, y, Epilogue::Set),
        }
    }
}

pub struct Polynomial<B: Backend, U: Scalar> {
    pub backend: B,
    pub weights: Weights<B, U>,
    pub steps: Vec<Step>,
}

impl<B: Backend, U: Scalar> Smoother<B, U> for Polynomial<B, U> {
    fn smooth(
        &mut self,
        a: &B::Operator<U>,
        b: &B::Vector<U>,
        iterate: &mut Iterate<B::Vector<U>>,
        sweep: Sweep,
    ) {
        let from_zero = sweep == Sweep::FromZero;
        let (backend, Iterate { x, spare }) = (&self.backend, iterate);
        for (index, &Step { momentum, gain }) in self.steps.iter().enumerate() {
            let keep = 1.0 + momentum;
            let recall = if from_zero && index == 1 { 0.0 } else { -momentum };
            match (&mut self.weights, from_zero && index == 0) {
                (Weights::Diagonal(weights), true) => {
                    backend.multiply_pointwise::<U>(gain, weights, b, spare)
                }
                (Weights::Diagonal(weights), false) => {
                    backend.apply::<U>(
                        a,
                        x,
                        spare,
                        Epilogue::Relax { b, weights, keep, recall, gain },
                    );
                }
                (Weights::Matrix { inverse, correction, .. }, true) => {
                    backend.apply::<U>(inverse, b, correction, Epilogue::Set);
                    backend.convert::<U, U>(gain, correction, spare);
                }
                (Weights::Matrix { inverse, residual, correction, .. }, false) => {
                    backend.apply::<U>(a, x, residual, Epilogue::Residual(b));
                    backend.apply::<U>(inverse, residual, correction, Epilogue::Set);
                    backend.axpby::<U>(
                        Coefficient::real(keep),
                        x,
                        Coefficient::real(recall),
                        spare,
                    );
                    backend.add_scaled(U::from_real(gain), correction, spare);
                }
            }
            std::mem::swap(x, spare);
        }
    }

    fn as_one_step(&self) -> Option<(&B::Vector<U>, f64)> {
        match (&self.weights, &self.steps[..]) {
            (Weights::Diagonal(weights), [step]) if step.momentum == 0.0 => {
                Some((weights, step.gain))
            }
            _ => None,
        }
    }

    fn work(&self, product: Work) -> Work {
        let own = match self.weights {
            Weights::Diagonal(_) => Work { steps: 1.0, ..Work::default() },
            Weights::Matrix { work, .. } => work * self.steps.len(),
        };
        own + product * (self.steps.len() - 1)
    }
}
