//! Finds the pressure rows of a saddle point, wherever they stand.

use sparsum_backend::{Backend, Diagonal, Result, Shape, Survey, WEAK_DIAGONAL};
use sparsum_matrix::Scalar;

use crate::precond::interface::Symmetry;
use crate::rows::RowView;

/// Marks the rows whose diagonal is zero or has the rarer sign; failing those, where it is weak.
pub fn pressure_rows<B: Backend, T: Scalar>(backend: &B, a: &B::Matrix<T>) -> Result<B::Vector<T>> {
    backend.diagonal(a, mark(&backend.survey(a)?, a.all_rows()))
}

/// The same for one row of a matrix that has so many.
pub fn is_pressure_row<T: Scalar>(
    survey: &Survey,
    rows: usize,
    a: RowView<'_, T>,
    row: usize,
) -> bool {
    let diagonal = a.entry(row, row);
    match mark(survey, rows) {
        Diagonal::Weak => {
            a.row(row).any(|entry| diagonal.modulus() < WEAK_DIAGONAL * entry.1.modulus())
        }
        Diagonal::NotNegative => diagonal.re() >= 0.0,
        _ => diagonal == T::ZERO || diagonal.re() < 0.0,
    }
}

fn mark(survey: &Survey, rows: usize) -> Diagonal {
    if has_one_sign(survey, rows) {
        Diagonal::Weak
    } else if 2 * survey.negative_diagonal + survey.zero_diagonal > rows as u64 {
        Diagonal::NotNegative
    } else {
        Diagonal::NotPositive
    }
}

/// Whether the diagonal has one sign and no zero, identity and penalty rows aside.
pub fn has_one_sign(survey: &Survey, rows: usize) -> bool {
    let negative = survey.negative_diagonal - survey.negative_decoupled;
    survey.zero_diagonal == 0 && (negative == 0 || negative == rows as u64 - survey.decoupled)
}

/// The number of pressure rows, when the diagonal splits the matrix like a saddle point.
pub fn count_pressure_rows(survey: &Survey, rows: usize, symmetry: Symmetry) -> Option<usize> {
    let count = if has_one_sign(survey, rows) {
        // A stabilised flow with its continuity equations negated.
        let weak = survey.weak_diagonal as usize;
        (symmetry == Symmetry::General && 10 * weak >= rows).then_some(weak)?
    } else {
        let (zero, negative) = (survey.zero_diagonal as usize, survey.negative_diagonal as usize);
        zero + negative.min(rows - zero - negative)
    };
    (2 * count <= rows).then_some(count)
}
