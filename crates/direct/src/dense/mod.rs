//! Dense systems by LU with partial pivoting and iterative refinement, on any [`Machine`].
//!
//! Rows are scaled by powers of two first, so that their units do not choose the pivots.

mod compensated;
mod correction;
mod host;
mod rows;
mod solver;

pub use host::Host;
pub use rows::{RowSize, Rows};
pub use solver::{Attempt, Ending, Goal, Pivot, Solution, Solver};
use sparsum_matrix::Scalar;

/// The arithmetic of a factorisation. Both give solutions of double-precision accuracy.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Precision {
    /// Double precision throughout.
    Double,
    /// Single-precision factors from tensor cores, refined in double precision.
    Mixed,
}

impl Precision {
    /// The name that reports use.
    pub fn name(self) -> &'static str {
        match self {
            Self::Double => "double",
            Self::Mixed => "mixed",
        }
    }

    /// The name of the method with such factors.
    pub fn method(self) -> &'static str {
        match self {
            Self::Double => "dense lu",
            Self::Mixed => "dense lu, mixed precision",
        }
    }
}

/// What a factorisation found.
pub struct Factored {
    /// The moduli of the diagonal of U.
    pub pivots: Vec<f64>,
    /// The time of the elimination alone.
    pub seconds: f64,
}

/// Holds a square matrix `A`, and does the work on it that grows faster than its side.
pub trait Machine<T, E> {
    /// The size of each row.
    fn row_sizes(&mut self) -> Result<Vec<RowSize>, E>;
    /// Factors a fresh copy of `diag(weights) A`, in place of any earlier factors.
    fn factor(&mut self, weights: &[f64], precision: Precision) -> Result<Factored, E>;
    /// Solves with the factors for the columns that `b` holds end to end, none of them longer than
    /// about one.
    fn substitute(&mut self, b: &[T]) -> Result<Vec<T>, E>;
    /// `A x` in double precision, for columns laid out the same way.
    fn multiply(&mut self, x: &[T]) -> Result<Vec<T>, E>;
}

/// The real operations that LU is conventionally credited with.
pub fn operations(side: usize, is_complex: bool) -> f64 {
    (side as f64).powi(3) * if is_complex { 8.0 } else { 2.0 } / 3.0
}

/// The Euclidean norm, also where the squares would leave the range of a double.
fn norm<T: Scalar>(x: &[T]) -> f64 {
    let size = RowSize::of(x);
    size.largest * size.relative_squares.sqrt()
}

/// The size of `error` beside `x`, in the 2-norm or in the largest element, whichever is more.
fn relative_size<T: Scalar>(error: &[T], x: &[T]) -> f64 {
    match RowSize::of(error).largest {
        0.0 => 0.0,
        largest => (largest / RowSize::of(x).largest).max(norm(error) / norm(x)),
    }
}
