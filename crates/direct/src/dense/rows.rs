//! The sizes of a matrix's rows, and the measure of a solution that follows from them.

use rayon::prelude::*;
use sparsum_matrix::{Dense, Scalar};

use super::norm;
use crate::{HIDDEN_ROW_SLACK, Measure};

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

/// The rows of a matrix, all finite and none empty.
pub struct Rows {
    largest: Vec<f64>,
    /// The square roots of the diagonal, if solutions are judged in that scaling too.
    roots: Option<Vec<f64>>,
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
        Ok(Self { weights: largest.iter().map(weight).collect(), largest, roots: None, frobenius })
    }

    /// Also judges by the scaling to a unit diagonal, if `a` looks definite. Where its unknowns
    /// have mixed units, the rows between them hide under the other scaling.
    pub fn weigh_symmetrically<T: Scalar>(&mut self, a: &Dense<T>) {
        let least = self.largest.iter().copied().fold(f64::INFINITY, f64::min);
        let diagonal = || (0..a.rows()).map(|i| a.row(i)[i]);
        let has_sign = |sign: f64| diagonal().all(|value| sign * value.re() > 0.0);
        let is_uneven = self.largest.iter().any(|&size| size > HIDDEN_ROW_SLACK * least);
        if !is_uneven || !(has_sign(1.0) || has_sign(-1.0)) {
            return;
        }
        let roots: Vec<f64> = diagonal().map(|value| value.modulus().sqrt()).collect();
        let is_mirrored = |mirror: fn(T) -> T| {
            (0..a.rows()).into_par_iter().all(|i| {
                let gap = |j: usize| (a.row(i)[j] - mirror(a.row(j)[i])).modulus();
                (0..i).all(|j| gap(j) <= 1e-10 * roots[i] * roots[j])
            })
        };
        if is_mirrored(T::conj) || (T::IS_COMPLEX && is_mirrored(|value| value)) {
            self.roots = Some(roots);
        }
    }

    pub(super) fn weigh<T: Scalar>(&self, x: &[T]) -> Vec<T> {
        x.iter().zip(&self.weights).map(|(value, &weight)| value.scaled(weight)).collect()
    }

    /// The norm with every row scaled to a largest entry of one.
    fn even_norm<T: Scalar>(&self, x: &[T]) -> f64 {
        norm_over(x, &self.largest)
    }

    /// About how much of a relative residual may be rounding in `A x`.
    pub(super) fn noise<T: Scalar>(&self, b: &[T], x: &[T]) -> f64 {
        let even = (b.len() as f64).sqrt() / self.even_norm(b) / HIDDEN_ROW_SLACK;
        let symmetric = self
            .roots
            .iter()
            .map(|roots| norm_over(&self.largest, roots) / norm_over(b, roots) / HIDDEN_ROW_SLACK);
        f64::EPSILON * norm(x) * symmetric.fold(even.max(norm(&self.largest) / norm(b)), f64::max)
    }

    /// Judges `x`, whose residual is `r`, and gives its backward error with even rows.
    pub(super) fn measure<T: Scalar>(&self, b: &[T], x: &[T], r: &[T]) -> (Measure, f64) {
        if r.iter().all(|&value| value == T::ZERO) {
            return (Measure::default(), 0.0);
        }
        let (even_r, even_b) = (self.even_norm(r), self.even_norm(b));
        let symmetric = self.roots.iter().map(|roots| norm_over(r, roots) / norm_over(b, roots));
        let weighted = symmetric.fold(even_r / even_b, f64::max);
        let backward = even_r / (self.frobenius * norm(x) + even_b);
        (Measure { residual: norm(r) / norm(b), weighted }, backward)
    }
}

fn norm_over<T: Scalar>(x: &[T], divisors: &[f64]) -> f64 {
    norm(&x.iter().zip(divisors).map(|(value, size)| value.modulus() / size).collect::<Vec<_>>())
}

/// `ε (|A| |x| + |b|)`: the residual that rounding alone may leave.
pub(super) fn floors<T: Scalar>(a: &Dense<T>, x: &[T], b: &[T]) -> Vec<T> {
    let terms = |(row, b): (&[T], &T)| {
        row.iter().zip(x).map(|(&a, &x)| (a * x).modulus()).sum::<f64>() + b.modulus()
    };
    let sizes = a.values().par_chunks(x.len()).zip(b).map(terms);
    sizes.map(|size| T::from_real(f64::EPSILON * size)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_between_mixed_units_does_not_hide() {
        // A chain whose last unknown is in units of 1e-9, which make its neighbour's row look large.
        let units = [1.0, 1.0, 1e9];
        let stencil = |i: usize, j: usize| [2.0, -1.0, 0.0][i.abs_diff(j)];
        let a = Dense::from_fn(3, 3, |i, j| units[i] * stencil(i, j) * units[j]);
        let mut rows = Rows::new(&[0, 1, 2].map(|i| RowSize::of(a.row(i)))).unwrap();
        let error = |rows: &Rows| rows.measure(&units, &[1.0; 3], &[0.0, 0.5, 0.0]).0.error();
        assert!(error(&rows) < 1e-8);
        rows.weigh_symmetrically(&a);
        assert!(error(&rows) > 1e-3);
    }
}
