//! The scales of a dense matrix's rows, and the measure of a solution that follows from them.

use rayon::prelude::*;
use sparsum_backend::{Backend, Error, Result};
use sparsum_direct::HIDDEN_ROW_SLACK;
use sparsum_direct::dense::RowSize;
use sparsum_matrix::{Dense, Scalar};

use crate::input;
use crate::problem::{Goal, Measure, RowWeights};

/// A backend whose vectors are the host's.
pub trait OnHost<T: Scalar>: Backend<Vector<T> = Vec<T>> {}

impl<T: Scalar, B: Backend<Vector<T> = Vec<T>>> OnHost<T> for B {}

/// The rows of a matrix, all finite and none empty.
pub struct Rows<B: Backend, T: Scalar> {
    pub backend: B,
    /// The first brings each row's largest entry to one.
    weights: RowWeights<B, T>,
    /// The norms of the rows' largest entries.
    sizes: Vec<f64>,
    /// Powers of two that bring those between one and two, so that units do not choose the pivots.
    pub scales: Vec<f64>,
    /// The Frobenius norm under the first weights.
    pub frobenius: f64,
}

/// How good a solution is.
#[derive(Clone, Copy)]
pub struct Quality {
    pub measure: Measure,
    /// `‖b - A x‖₂ / (‖A‖_F ‖x‖₂ + ‖b‖₂)`, with every row scaled to a largest entry of one.
    pub backward: f64,
}

impl<B: OnHost<T>, T: Scalar> Rows<B, T> {
    pub fn new(backend: B, sizes: &[RowSize], a: Option<&Dense<T>>) -> Result<Self> {
        let largest: Vec<f64> = sizes.iter().map(|size| size.largest).collect();
        let not_finite = largest.iter().position(|size| !size.is_finite());
        if let Some(row) = not_finite.or_else(|| largest.iter().position(|&size| size == 0.0)) {
            return Err(bad_row(a, row));
        }
        let inverses = |sizes: &[f64]| {
            sizes.iter().map(|size| T::from_real(size.recip().min(f64::MAX))).collect()
        };
        let roots = a.and_then(|a| roots_if_definite(a, &largest));
        let weights = RowWeights::<B, T>(
            [Some(&largest), roots.as_ref()]
                .into_iter()
                .flatten()
                .map(|sizes| inverses(sizes))
                .collect(),
        );
        let of_rows: Vec<T> = largest.iter().copied().map(T::from_real).collect();
        Ok(Self {
            sizes: weights.norms(&backend, &of_rows, &mut of_rows.clone())?,
            backend,
            weights,
            scales: largest
                .iter()
                .map(|size| (-size.log2().floor()).clamp(-1022.0, 1022.0).exp2())
                .collect(),
            frobenius: sizes.iter().map(|size| size.relative_squares).sum::<f64>().sqrt(),
        })
    }

    pub fn scaled(&self, x: &[T]) -> Vec<T> {
        x.iter().zip(&self.scales).map(|(value, &scale)| value.scaled(scale)).collect()
    }

    pub fn goal(&self, b: &[T], tolerance: f64) -> Result<Goal<B, T>> {
        self.weights.goal(&self.backend, b.to_vec(), tolerance, &mut b.to_vec())
    }

    /// About how much of a relative residual may be rounding in `A x`.
    pub fn noise(&self, goal: &Goal<B, T>, x: &[T]) -> f64 {
        let length = RowSize::of(x).norm();
        goal.relative(&Vec::from_iter(self.sizes.iter().map(|size| f64::EPSILON * length * size)))
            .error()
    }

    /// Judges `x`, whose residual is `r`.
    pub fn judge(&self, goal: &Goal<B, T>, x: &[T], r: &Vec<T>) -> Result<Quality> {
        let norms = self.weights.norms(&self.backend, r, &mut r.clone())?;
        let scale = self.frobenius * RowSize::of(x).norm() + goal.norms[1];
        Ok(Quality {
            measure: goal.relative(&norms),
            backward: if norms[0] == 0.0 { 0.0 } else { norms[1] / scale },
        })
    }
}

/// The square roots of the diagonal, if the rows are uneven and `a` looks definite. Where its unknowns
/// have mixed units, the rows between them hide under the other scaling.
fn roots_if_definite<T: Scalar>(a: &Dense<T>, largest: &[f64]) -> Option<Vec<f64>> {
    let least = largest.iter().copied().fold(f64::INFINITY, f64::min);
    let diagonal = || (0..a.rows()).map(|i| a.row(i)[i]);
    let has_sign = |sign: f64| diagonal().all(|value| sign * value.re() > 0.0);
    let is_uneven = largest.iter().any(|&size| size > HIDDEN_ROW_SLACK * least);
    if !is_uneven || !(has_sign(1.0) || has_sign(-1.0)) {
        return None;
    }
    let roots: Vec<f64> = diagonal().map(|value| value.modulus().sqrt()).collect();
    let is_mirrored = |mirror: fn(T) -> T| {
        (0..a.rows()).into_par_iter().all(|i| {
            let gap = |j: usize| (a.row(i)[j] - mirror(a.row(j)[i])).modulus();
            (0..i).all(|j| gap(j) <= 1e-10 * roots[i] * roots[j])
        })
    };
    (is_mirrored(T::conj) || T::IS_COMPLEX && is_mirrored(|value| value)).then_some(roots)
}

fn bad_row<T: Scalar>(a: Option<&Dense<T>>, row: usize) -> Error {
    let Some(values) = a.map(|a| a.row(row)) else {
        return Error::Device(format!("the GPU has damaged row {} of its matrix", row + 1));
    };
    Error::Input(match values.iter().zip(1..).find(|(value, _)| !value.modulus().is_finite()) {
        Some((&value, column)) => {
            format!("the matrix has {} in row {}, column {column}", input::name(value), row + 1)
        }
        None => format!("row {} of the matrix is empty: the matrix is singular", row + 1),
    })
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
        let error = |known| {
            let rows =
                Rows::new(sparsum_cpu::Cpu, &[0, 1, 2].map(|i| RowSize::of(a.row(i))), known)
                    .unwrap();
            rows.judge(&rows.goal(&units, 0.0).unwrap(), &[1.0; 3], &vec![0.0, 0.5, 0.0])
                .unwrap()
                .measure
                .error()
        };
        assert!(error(None) < 1e-8 && error(Some(&a)) > 1e-3);
    }
}
