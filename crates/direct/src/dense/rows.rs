//! The sizes of a dense matrix's rows.

use rayon::prelude::*;
use sparsum_matrix::{Dense, Scalar};

/// How large a row is.
#[derive(Debug, Clone, Copy)]
pub struct RowSize {
    /// The largest modulus; infinite if an entry is not finite.
    pub largest: f64,
    /// The sum of the squared moduli, over the square of the largest.
    pub relative_squares: f64,
}

impl RowSize {
    /// That of any vector.
    pub fn of<T: Scalar>(row: &[T]) -> Self {
        let size = |value: &T| if value.is_finite() { value.modulus() } else { f64::INFINITY };
        let largest = row.iter().map(size).fold(0.0, f64::max);
        let relative_squares = match largest > 0.0 && largest.is_finite() {
            true => row.iter().map(|value| (value.modulus() / largest).powi(2)).sum(),
            false => 1.0,
        };
        Self { largest, relative_squares }
    }

    /// The Euclidean norm, also where the squares would leave the range of a double.
    pub fn norm(self) -> f64 {
        self.largest * self.relative_squares.sqrt()
    }
}

/// `ε (|A| |x| + |b|)`: the residual that rounding alone may leave.
pub fn floors<T: Scalar>(a: &Dense<T>, x: &[T], b: &[T]) -> Vec<T> {
    let terms = |(row, b): (&[T], &T)| {
        row.iter().zip(x).map(|(&a, &x)| (a * x).modulus()).sum::<f64>() + b.modulus()
    };
    let sizes = a.values().par_chunks(x.len()).zip(b).map(terms);
    sizes.map(|size| T::from_real(f64::EPSILON * size)).collect()
}
