//! The user's system on the backend, and the measure that every answer is judged by.

use std::sync::Arc;

use sparsum_matrix::{Csr, Dense, Scalar};

use crate::Result;
use crate::seam::{Backend, Diagonal, Finish, Survey};

/// With every row scaled to a largest entry of one, the residual may be this many times the
/// tolerance. More than that means that large rows are hiding unsolved ones.
pub const HIDDEN_ROW_SLACK: f64 = 100.0;

/// The matrix as it was given.
pub struct Problem<B: Backend, T: Scalar> {
    pub backend: B,
    pub host: Arc<Csr<T>>,
    pub matrix: B::Matrix<T>,
    pub operator: B::Operator<T>,
    pub survey: Survey,
    pub candidates: Option<Dense<T>>,
    /// The scale that evens out the rows, where they differ enough to hide each other.
    row_weights: Option<B::Vector<T>>,
    /// The inverse diagonal of identity and penalty rows, and the mask of all other rows.
    decoupled: Option<[B::Vector<T>; 2]>,
}

/// A right-hand side, scaled to a largest element of about one.
pub struct Goal<B: Backend, T: Scalar> {
    pub b: B::Vector<T>,
    pub tolerance: f64,
    pub norm: f64,
    weighted_norm: f64,
}

impl<B: Backend, T: Scalar> Goal<B, T> {
    /// Makes residuals relative to another right-hand side.
    pub fn measure_like(&mut self, other: &Self) {
        (self.norm, self.weighted_norm) = (other.norm, other.weighted_norm);
    }
}

/// How good an iterate is.
#[derive(Debug, Clone, Copy)]
pub struct Measure {
    /// The relative residual.
    pub residual: f64,
    /// The same with evenly scaled rows, where that can differ much.
    pub weighted: f64,
}

impl Measure {
    /// What is held against the tolerance.
    pub fn error(self) -> f64 {
        let finite = self.residual.is_finite() && self.weighted.is_finite();
        if finite { self.residual.max(self.weighted / HIDDEN_ROW_SLACK) } else { f64::INFINITY }
    }
}

impl<B: Backend, T: Scalar> Problem<B, T> {
    pub fn new(
        backend: B,
        host: Arc<Csr<T>>,
        matrix: B::Matrix<T>,
        survey: Survey,
        candidates: Option<Dense<T>>,
    ) -> Result<Self> {
        let diagonal = |kind| backend.diagonal(&matrix, kind);
        let uneven = survey.largest_scale > HIDDEN_ROW_SLACK * survey.smallest_scale;
        let row_weights = if uneven {
            let mut weights = backend.zeros(host.rows())?;
            // Centred on one, so that the squares of weighted residuals stay in range.
            let centre = survey.largest_scale.sqrt() * survey.smallest_scale.sqrt();
            backend.convert::<T, T>(centre, &diagonal(Diagonal::InverseLargest)?, &mut weights);
            Some(weights)
        } else {
            None
        };
        let decoupled = match survey.decoupled {
            0 => None,
            _ => Some([diagonal(Diagonal::InverseDecoupled)?, diagonal(Diagonal::Coupled)?]),
        };
        let operator = backend.freeze::<T, T>(&matrix, 1.0)?;
        Ok(Self { backend, host, matrix, operator, survey, candidates, row_weights, decoupled })
    }

    pub fn vector(&self) -> Result<B::Vector<T>> {
        self.backend.zeros(self.host.rows())
    }

    /// One for each row that is neither an identity row nor a penalty row, if some row is.
    pub fn coupled(&self) -> Option<&B::Vector<T>> {
        self.decoupled.as_ref().map(|[_, coupled]| coupled)
    }

    pub fn goal(
        &self,
        b: B::Vector<T>,
        tolerance: f64,
        spare: &mut B::Vector<T>,
    ) -> Result<Goal<B, T>> {
        Ok(Goal {
            norm: self.backend.norm::<T>(&b)?,
            weighted_norm: self.weighted_norm(&b, spare)?,
            b,
            tolerance,
        })
    }

    fn weighted_norm(&self, x: &B::Vector<T>, spare: &mut B::Vector<T>) -> Result<f64> {
        let Some(weights) = &self.row_weights else { return Ok(0.0) };
        self.backend.weigh::<T>(1.0, weights, x, spare);
        self.backend.norm::<T>(spare)
    }

    /// Judges `x`, and leaves its residual in `r`.
    pub fn measure(
        &self,
        goal: &Goal<B, T>,
        x: &B::Vector<T>,
        [r, spare]: [&mut B::Vector<T>; 2],
    ) -> Result<Measure> {
        self.backend.apply::<T>(&self.operator, x, r, Finish::Residual(&goal.b));
        Ok(Measure {
            residual: self.backend.norm::<T>(r)? / goal.norm,
            weighted: self.weighted_norm(r, spare)? * goal.weighted_norm.inverse_or_zero(),
        })
    }

    /// Solves the identity and penalty rows by themselves, given the residual `r` of `x`.
    /// Returns whether there are any.
    pub fn settle(&self, x: &mut B::Vector<T>, [r, spare]: [&mut B::Vector<T>; 2]) -> bool {
        let Some([inverse, _]) = &self.decoupled else { return false };
        self.backend.weigh::<T>(1.0, inverse, r, spare);
        self.backend.add_scaled(T::ONE, spare, x);
        true
    }
}
