//! The sizes of a matrix's rows, and the measure of a solution that follows from them.

use sparsum_matrix::Scalar;

use super::norm;

/// With evenly scaled rows, the residual may be this many times the tolerance.
const HIDDEN_ROW_SLACK: f64 = 100.0;

/// How large a row is.
#[derive(Debug, Clone, Copy)]
pub struct RowSize {
    /// The largest modulus; infinite if an entry is not finite.
    pub largest: f64,
    /// The sum of the squared moduli, over the square of the largest.
    pub relative_squares: f64,
}

impl RowSize {
    pub(super) fn of<T: Scalar>(row: &[T]) -> Self {
        let size = |value: &T| if value.is_finite() { value.modulus() } else { f64::INFINITY };
        let largest = row.iter().map(size).fold(0.0, f64::max);
        let relative_squares = match largest > 0.0 && largest.is_finite() {
            true => row.iter().map(|value| (value.modulus() / largest).powi(2)).sum(),
            false => 1.0,
        };
        Self { largest, relative_squares }
    }
}

/// How good a solution is.
#[derive(Debug, Clone, Copy, Default)]
pub struct Measure {
    /// `‖b - A x‖₂ / ‖b‖₂`.
    pub residual: f64,
    /// The same with every row scaled to a largest entry of one.
    pub weighted: f64,
    /// `‖b - A x‖₂ / (‖A‖_F ‖x‖₂ + ‖b‖₂)` with those rows.
    pub backward: f64,
}

impl Measure {
    /// What is held against the tolerance.
    pub fn error(self) -> f64 {
        match self.residual.is_finite() && self.weighted.is_finite() {
            true => self.residual.max(self.weighted / HIDDEN_ROW_SLACK),
            false => f64::INFINITY,
        }
    }
}

/// The rows of a matrix, all finite and none empty.
pub struct Rows {
    largest: Vec<f64>,
    /// Powers of two that bring the largest entries between one and two.
    pub(super) weights: Vec<f64>,
    /// The Frobenius norm with every row scaled to a largest entry of one.
    pub(super) frobenius: f64,
}

impl Rows {
    /// Fails with the first row that is not finite, or else the first that is empty.
    pub fn new(sizes: &[RowSize]) -> Result<Self, usize> {
        let largest: Vec<f64> = sizes.iter().map(|size| size.largest).collect();
        let not_finite = largest.iter().position(|size| !size.is_finite());
        if let Some(row) = not_finite.or_else(|| largest.iter().position(|&size| size == 0.0)) {
            return Err(row);
        }
        let weight = |size: &f64| (-size.log2().floor()).clamp(-1022.0, 1022.0).exp2();
        let frobenius = sizes.iter().map(|size| size.relative_squares).sum::<f64>().sqrt();
        Ok(Self { weights: largest.iter().map(weight).collect(), largest, frobenius })
    }

    pub(super) fn weigh<T: Scalar>(&self, x: &[T]) -> Vec<T> {
        x.iter().zip(&self.weights).map(|(value, &weight)| value.scaled(weight)).collect()
    }

    /// The norm with every row scaled to a largest entry of one.
    fn even_norm<T: Scalar>(&self, x: &[T]) -> f64 {
        let sizes = x.iter().zip(&self.largest).map(|(value, size)| value.modulus() / size);
        norm(&sizes.collect::<Vec<_>>())
    }

    /// About how much of a relative residual may be rounding in `A x`.
    pub(super) fn noise<T: Scalar>(&self, b: &[T], x: &[T]) -> f64 {
        let even = (b.len() as f64).sqrt() / self.even_norm(b) / HIDDEN_ROW_SLACK;
        f64::EPSILON * norm(x) * even.max(norm(&self.largest) / norm(b))
    }

    /// Judges `x`, whose residual is `r`.
    pub(super) fn measure<T: Scalar>(&self, b: &[T], x: &[T], r: &[T]) -> Measure {
        if r.iter().all(|&value| value == T::ZERO) {
            return Measure::default();
        }
        let (even_r, even_b) = (self.even_norm(r), self.even_norm(b));
        Measure {
            residual: norm(r) / norm(b),
            weighted: even_r / even_b,
            backward: even_r / (self.frobenius * norm(x) + even_b),
        }
    }
}
