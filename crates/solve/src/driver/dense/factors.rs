//! What the pivots of a dense factorisation show.

use std::fmt;

use sparsum_direct::dense::{Factored, Precision};

/// The factorisation of a dense matrix, and what the last solve has shown of it.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct DenseFactors {
    /// Its arithmetic.
    pub precision: Precision,
    /// The time of the elimination alone.
    pub seconds: f64,
    /// The column, from 0, of a pivot that shows the matrix to be singular to working precision.
    pub singular_pivot: Option<usize>,
    /// The largest `‖b - A x‖₂ / (‖A‖_F ‖x‖₂ + ‖b‖₂)`, with every row scaled to a largest entry of one.
    pub backward_error: f64,
}

/// A pivot of the matrix with scaled rows.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Pivot {
    pub column: usize,
    size: f64,
}

impl fmt::Display for Pivot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "pivot {} is ", self.column + 1)?;
        if self.size == 0.0 { write!(f, "zero") } else { write!(f, "{:.1e} of its row", self.size) }
    }
}

#[derive(Clone, Copy)]
pub struct Pivots {
    /// The first that cannot be told from zero.
    pub lost: Option<Pivot>,
    pub least: Option<Pivot>,
    /// Whether the factors can be substituted with.
    pub are_usable: bool,
    pub summary: DenseFactors,
}

impl Pivots {
    pub fn of(Factored { pivots, seconds }: Factored, precision: Precision) -> Self {
        let noise = 4.0 * pivots.len() as f64 * f64::EPSILON;
        let all = || pivots.iter().zip(0..).map(|(&size, column)| Pivot { column, size });
        Self {
            lost: all().find(|pivot| pivot.size <= noise),
            least: all().min_by(|a, b| a.size.total_cmp(&b.size)),
            are_usable: pivots.iter().all(|size| size.is_finite() && *size > 0.0),
            summary: DenseFactors { precision, seconds, singular_pivot: None, backward_error: 0.0 },
        }
    }
}
