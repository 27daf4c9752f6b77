//! What the host and a GPU each provide for dense LU.

use super::rows::RowSize;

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
pub trait Machine<T, E>: Send {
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

impl<T, E, M: Machine<T, E>> Machine<T, E> for &mut M {
    fn row_sizes(&mut self) -> Result<Vec<RowSize>, E> {
        (**self).row_sizes()
    }

    fn factor(&mut self, weights: &[f64], precision: Precision) -> Result<Factored, E> {
        (**self).factor(weights, precision)
    }

    fn substitute(&mut self, b: &[T]) -> Result<Vec<T>, E> {
        (**self).substitute(b)
    }

    fn multiply(&mut self, x: &[T]) -> Result<Vec<T>, E> {
        (**self).multiply(x)
    }
}

/// The real operations that LU is conventionally credited with.
pub fn operations(side: usize, is_complex: bool) -> f64 {
    (side as f64).powi(3) * if is_complex { 8.0 } else { 2.0 } / 3.0
}
