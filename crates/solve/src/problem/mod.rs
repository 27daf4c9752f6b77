//! The user's system on the backend, and the measure that every answer is judged by.

mod rounding;

use std::sync::Arc;

use sparsum_direct::HIDDEN_ROW_SLACK;
pub use sparsum_direct::Measure;
use sparsum_matrix::{Csr, Dense, Scalar};

use crate::input;
use sparsum_backend::Result;
use sparsum_backend::{Backend, Diagonal, Epilogue, Shape, Survey};

/// The matrix as it was given.
pub struct Problem<B: Backend, T: Scalar> {
    pub backend: B,
    /// Of a matrix that is spread over ranks, this rank's [whole rows](sparsum_backend::Storage::whole_rows).
    pub host: Arc<Csr<T>>,
    pub matrix: B::Matrix<T>,
    pub operator: B::Operator<T>,
    pub survey: Survey,
    pub candidates: Option<Dense<T>>,
    /// Scales that even out the rows, where those differ enough to hide each other.
    row_weights: Vec<B::Vector<T>>,
    /// The inverse diagonal of identity and penalty rows, and the mask of all other rows.
    decoupled: Option<[B::Vector<T>; 2]>,
    /// The parts on which constants solve `A x = 0`, once they have been looked for.
    singular_components: Option<B::Labels>,
}

/// A right-hand side, scaled to a largest element of about one.
pub struct Goal<B: Backend, T: Scalar> {
    pub b: B::Vector<T>,
    pub tolerance: f64,
    pub norm: f64,
    weighted_norms: Vec<f64>,
}

/// The power of two that brings a largest element to about one.
pub fn unit_scale(largest: f64) -> f64 {
    if largest == 0.0 {
        1.0
    } else {
        2f64.powi(-largest.log2().round().clamp(-1000.0, 1000.0) as i32)
    }
}

impl<B: Backend, T: Scalar> Goal<B, T> {
    /// Makes residuals relative to another right-hand side.
    pub fn measure_like(&mut self, other: &Self) {
        (self.norm, self.weighted_norms) = (other.norm, other.weighted_norms.clone());
    }
}

impl<B: Backend, T: Scalar> Problem<B, T> {
    /// Checks the values of a matrix that is on the backend.
    pub fn new(backend: B, host: Arc<Csr<T>>, matrix: B::Matrix<T>) -> Result<Self> {
        let survey = backend.survey(&matrix)?;
        input::check_values(&backend, &matrix, &host, &survey)?;
        let diagonal = |kind| backend.diagonal(&matrix, kind);
        let uneven = survey.largest_scale > HIDDEN_ROW_SLACK * survey.smallest_scale;
        let row_weights =
            if uneven { vec![diagonal(Diagonal::InverseLargest)?] } else { Vec::new() };
        let decoupled = match survey.decoupled {
            0 => None,
            _ => Some([diagonal(Diagonal::InverseDecoupled)?, diagonal(Diagonal::Coupled)?]),
        };
        let operator = backend.to_solve_format::<T, T>(&matrix, 1.0)?;
        let all_sum_to_zero =
            survey.zero_sum > 0 && survey.zero_sum + survey.decoupled == matrix.all_rows() as u64;
        let singular_components =
            all_sum_to_zero.then(|| backend.singular_components(&matrix)).transpose()?;
        Ok(Self {
            backend,
            host,
            matrix,
            operator,
            survey,
            candidates: None,
            row_weights,
            decoupled,
            singular_components,
        })
    }

    /// The singular components, if any are known.
    pub fn singular_components(&self) -> Option<&B::Labels> {
        self.singular_components.as_ref().filter(|parts| self.backend.label_count(parts) > 0)
    }

    /// Makes the search that is skipped at first where some rows are anchored. Tells whether it
    /// has found anything new.
    pub fn look_for_singular_components(&mut self) -> Result<bool> {
        if self.singular_components.is_some() {
            return Ok(false);
        }
        self.singular_components = Some(self.backend.singular_components(&self.matrix)?);
        Ok(self.singular_components().is_some())
    }

    /// Also judges a definite matrix by the scaling to a unit diagonal. Where its unknowns have
    /// mixed units, the rows between them hide under the other weights.
    pub fn weigh_rows(&mut self, may_be_definite: bool) -> Result<()> {
        self.row_weights.truncate(1);
        if !self.row_weights.is_empty() && may_be_definite {
            self.row_weights.push(self.backend.diagonal(&self.matrix, Diagonal::InverseRoot)?);
        }
        Ok(())
    }

    /// The rows of this rank.
    pub fn rows(&self) -> usize {
        self.matrix.rows()
    }

    pub fn vector(&self) -> Result<B::Vector<T>> {
        self.backend.zeros(self.rows())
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
            weighted_norms: self.weighted_norms(&b, spare)?,
            b,
            tolerance,
        })
    }

    fn weighted_norms(&self, x: &B::Vector<T>, spare: &mut B::Vector<T>) -> Result<Vec<f64>> {
        let backend = &self.backend;
        let norm = |weights| {
            backend.multiply_pointwise::<T>(1.0, weights, x, spare);
            let norm = backend.norm::<T>(spare)?;
            if (1e-140..1e140).contains(&norm) {
                return Ok(norm);
            }
            // The squares have left the range of a double.
            let largest = backend.largest::<T>(spare)?;
            if !largest.is_normal() {
                return Ok(largest);
            }
            backend.multiply_pointwise::<T>(1.0 / largest, weights, x, spare);
            Ok(largest * backend.norm::<T>(spare)?)
        };
        self.row_weights.iter().map(norm).collect()
    }

    /// Judges `x`, and leaves its residual in `r`.
    pub fn measure(
        &self,
        goal: &Goal<B, T>,
        x: &B::Vector<T>,
        [r, spare]: [&mut B::Vector<T>; 2],
    ) -> Result<Measure> {
        self.backend.apply::<T>(&self.operator, x, r, Epilogue::Residual(&goal.b));
        let weighted = self.weighted_norms(r, spare)?.into_iter().zip(&goal.weighted_norms);
        let mut measure = Measure {
            residual: self.backend.norm::<T>(r)? / goal.norm,
            weighted: weighted.map(|(r, b)| r * b.inverse_or_zero()).fold(0.0, f64::max),
        };
        if measure.error() <= goal.tolerance && self.may_have_cancelled(goal, x)? {
            let accurate = self.measure_on_host(goal, x, rounding::accurate_residual)?;
            if accurate > 2.0 * goal.tolerance || accurate.is_nan() {
                measure.residual = accurate;
            }
        }
        Ok(measure)
    }

    /// Whether a small residual may be an accident of rounding, as it can be for the huge "solution"
    /// of a singular system. In many rows at once that takes far larger terms than in a few.
    fn may_have_cancelled(&self, goal: &Goal<B, T>, x: &B::Vector<T>) -> Result<bool> {
        let noise =
            f64::EPSILON * self.survey.largest_scale * self.backend.largest::<T>(x)? / goal.norm;
        Ok(noise > goal.tolerance * if self.matrix.all_rows() < 10_000 { 0.1 } else { 1e3 })
    }

    fn on_host(&self, x: &B::Vector<T>) -> Result<Vec<T>> {
        let mut values = vec![T::ZERO; self.rows()];
        self.backend.read_vector(x, &mut values).map(|()| values)
    }

    /// The relative residual that rounding alone may leave for `x`.
    pub fn rounding_floor(&self, goal: &Goal<B, T>, x: &B::Vector<T>) -> Result<f64> {
        self.measure_on_host(goal, x, rounding::floor)
    }

    /// The norm of what `of_rows(a, x, b)` finds for each row, relative to that of `b`.
    fn measure_on_host(
        &self,
        goal: &Goal<B, T>,
        x: &B::Vector<T>,
        of_rows: impl Fn(&Csr<T>, &[T], &[T]) -> Vec<f64>,
    ) -> Result<f64> {
        let x = self.backend.with_ghosts(&self.matrix, self.on_host(x)?);
        let b = self.on_host(&goal.b)?;
        let sizes = of_rows(&self.host, &x, &b);
        // The elements of `b` are at most about one.
        let own = [
            sizes.iter().map(|size| size * size).sum(),
            b.iter().map(|b| b.modulus_squared()).sum(),
        ];
        let add = |sum: [f64; 2], own: [f64; 2]| [sum[0] + own[0], sum[1] + own[1]];
        let [above, below] =
            self.backend.communicator().each_rank(own).into_iter().fold([0.0; 2], add);
        Ok((above / below).sqrt())
    }

    /// What a look at a sample of so many leading rows finds, on the rank that has the most.
    pub fn sample(&self, look: impl FnOnce(&Csr<T>, usize) -> usize) -> usize {
        let rows = self.rows();
        let findings = self
            .backend
            .communicator()
            .each_rank([rows, if rows > 0 { look(&self.host, rows) } else { 0 }]);
        findings.into_iter().max().map_or(0, |[_, finding]| finding)
    }

    /// The same for a size of blocks, if those suit every rank.
    pub fn sample_blocks(
        &self,
        look: impl FnOnce(&Csr<T>, usize) -> Option<usize>,
    ) -> Option<usize> {
        let block = self.sample(|a, rows| look(a, rows).unwrap_or(0));
        input::check_blocks(&self.backend, self.rows(), block).ok().map(|()| block)
    }

    /// Solves the identity and penalty rows by themselves, given the residual `r` of `x`.
    /// Returns whether there are any.
    pub fn settle(&self, x: &mut B::Vector<T>, [r, spare]: [&mut B::Vector<T>; 2]) -> bool {
        let Some([inverse, _]) = &self.decoupled else { return false };
        self.backend.multiply_pointwise::<T>(1.0, inverse, r, spare);
        self.backend.add_scaled(T::ONE, spare, x);
        true
    }
}
