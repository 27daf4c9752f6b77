//! The measure that every answer is judged by. It passes only what an exact residual would pass.

use sparsum_backend::{Backend, Diagonal, Epilogue, Result, Shape};
use sparsum_direct::HIDDEN_ROW_SLACK;
use sparsum_direct::Measure;
use sparsum_matrix::Scalar;

use super::goal::{Goal, RowWeights};
use super::norm::largest;
use super::system::Problem;

/// A residual in twice the precision.
pub struct Accurate<V> {
    pub r: V,
    /// A bound on the measure of the exact residual.
    pub measure: Measure,
    /// What rounding alone may leave in each row, and the measure of that.
    pub floors: V,
    pub floor: Measure,
}

impl<B: Backend, T: Scalar> Problem<B, T> {
    /// Where rows differ enough to hide each other, also judges with each scaled to a largest entry of
    /// one; and a definite matrix with a unit diagonal, since the rows between unknowns of mixed units
    /// hide under the former.
    pub fn choose_row_weights(&mut self, may_be_definite: bool) -> Result<()> {
        let (backend, a, survey) = (&self.backend, &self.matrix, &self.survey);
        if survey.largest_scale <= HIDDEN_ROW_SLACK * survey.smallest_scale {
            let terms = survey.longest_row as f64 * (a.all_rows() as f64).sqrt();
            self.row_sums = vec![terms.min(a.all_entries() as f64) * survey.largest_scale];
            return Ok(());
        }
        self.row_weights = RowWeights(vec![backend.diagonal(a, Diagonal::InverseLargest)?]);
        if may_be_definite {
            self.row_weights.0.push(backend.diagonal(a, Diagonal::InverseRoot)?);
        }
        let mut spare = self.scratch()?;
        self.row_sums = self.norms(&backend.absolute_sums(a)?, &mut spare)?;
        self.spares.give([spare]);
        Ok(())
    }

    pub fn goal(
        &self,
        b: B::Vector<T>,
        tolerance: f64,
        spare: &mut B::Vector<T>,
    ) -> Result<Goal<B, T>> {
        self.row_weights.goal(&self.backend, b, tolerance, spare)
    }

    fn norms(&self, x: &B::Vector<T>, spare: &mut B::Vector<T>) -> Result<Vec<f64>> {
        self.row_weights.norms(&self.backend, x, spare)
    }

    /// Judges `x`, and leaves its residual in `r`.
    pub fn measure(
        &self,
        goal: &Goal<B, T>,
        x: &B::Vector<T>,
        [r, spare]: [&mut B::Vector<T>; 2],
    ) -> Result<Measure> {
        self.backend.apply::<T>(&self.operator, x, r, Epilogue::Residual(&goal.b));
        let measure = goal.relative(&self.norms(r, spare)?);

        // It may be small by an accident of rounding, as for the huge "solution" of a singular system.
        if goal.is_met_by(measure)
            && !goal.is_met_by(measure.plus(1.0, self.rounding_bound(goal, x)?))
        {
            let accurate = self.accurately(goal, x, spare)?;
            if !goal.is_met_by(accurate.measure) {
                *r = accurate.r;
                return Ok(accurate.measure);
            }
        }
        Ok(measure)
    }

    /// The most by which rounding can change the measure of `x`, found without a pass over the matrix.
    pub fn rounding_bound(&self, goal: &Goal<B, T>, x: &B::Vector<T>) -> Result<Measure> {
        let (share, largest) = (self.terms() * f64::EPSILON, self.backend.largest::<T>(x)?);
        let bounds =
            self.row_sums.iter().zip(&goal.norms).map(|(sum, b)| share * (sum * largest + b));
        Ok(goal.relative(&bounds.collect::<Vec<_>>()))
    }

    pub fn accurately(
        &self,
        goal: &Goal<B, T>,
        x: &B::Vector<T>,
        spare: &mut B::Vector<T>,
    ) -> Result<Accurate<B::Vector<T>>> {
        let [r, floors] = self.backend.accurate_residual(&self.matrix, x, &goal.b)?;
        let floor = goal.relative(&self.norms(&floors, spare)?);
        let measure = goal.relative(&self.norms(&r, spare)?);
        Ok(Accurate { r, measure: self.with_own_rounding(measure, floor), floors, floor })
    }

    /// A bound on the exact measure, from that of an ordinary residual and of its floors.
    pub fn with_rounding(&self, ordinary: Measure, floor: Measure) -> Measure {
        ordinary.plus(self.terms(), floor)
    }

    /// Twice the precision has its rounding too.
    pub fn with_own_rounding(&self, accurate: Measure, floor: Measure) -> Measure {
        accurate.plus(self.terms().powi(2) * f64::EPSILON, floor)
    }

    /// The scales under which a residual is judged too.
    pub fn weights(&self) -> &[B::Vector<T>] {
        &self.row_weights.0
    }

    /// The relative error of `x` if its residual `r` acted on the softest couplings of an uneven matrix,
    /// as it does on a stiff part that lies among them. Preconditioners often miss such parts. Below
    /// `negligible`, a bound will do. `of_x` are the [sizes](Self::sizes) of `x`.
    pub fn error_in_soft_rows(
        &self,
        (of_x, r): ([f64; 2], &B::Vector<T>),
        negligible: f64,
        spare: &mut B::Vector<T>,
    ) -> Result<f64> {
        let (backend, Some(inverse_scales)) = (&self.backend, self.row_weights.0.first()) else {
            return Ok(0.0);
        };
        // Where every diagonal outweighs its row, no part hangs on its couplings.
        if self.survey.very_dominant == self.matrix.all_rows() as u64 {
            return Ok(0.0);
        }
        // Identity and penalty rows are solved apart, and are neither stiff nor soft.
        let mask = self.coupled();
        let relative = |[largest, norm]: [f64; 2]| (largest / of_x[0]).max(norm / of_x[1]);
        let on_softest_row = largest::<B, T>(backend, mask, inverse_scales, spare)?
            * relative(self.sizes(mask, r, spare)?);
        if on_softest_row <= negligible {
            return Ok(on_softest_row);
        }
        // A gradual contrast, or rows in other units, leave no soft coupling within a stiff row.
        let mut weights = backend.diagonal(&self.matrix, Diagonal::InverseSmallest)?;
        if let Some(mask) = mask {
            backend.multiply_pointwise::<T>(1.0, mask, &weights, spare);
            std::mem::swap(&mut weights, spare);
        }
        Ok(on_softest_row.min(relative(self.sizes(Some(&weights), r, spare)?)))
    }

    /// The largest modulus and the norm of `weights x`.
    pub fn sizes(
        &self,
        weights: Option<&B::Vector<T>>,
        x: &B::Vector<T>,
        spare: &mut B::Vector<T>,
    ) -> Result<[f64; 2]> {
        Ok([largest::<B, T>(&self.backend, weights, x, spare)?, self.norm(weights, x, spare)?])
    }

    /// The most roundings in a row of a residual, in units of `ε`, which is two of them.
    fn terms(&self) -> f64 {
        (self.survey.longest_row + 2) as f64 * if T::IS_COMPLEX { 1.0 } else { 0.5 }
    }
}
