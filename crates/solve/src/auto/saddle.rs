//! Finds the pressure rows of a saddle point, wherever they stand.

use sparsum_matrix::Scalar;

use crate::Result;
use crate::precond::Symmetry;
use crate::seam::{Backend, Diagonal, Shape, Survey, WEAK_DIAGONAL};

/// The rows whose diagonal is zero or has the rarer sign; failing those, the rows where it is weak.
pub fn pressure_rows<B: Backend, T: Scalar>(backend: &B, a: &B::Matrix<T>) -> Result<Vec<bool>> {
    let fetch = |kind| {
        let mut values = vec![T::ZERO; a.rows()];
        backend.read_vector(&backend.diagonal(a, kind)?, &mut values).map(|()| values)
    };
    let (survey, inverse) = (backend.survey(a)?, fetch(Diagonal::Inverse)?);
    if has_one_sign(&survey, a.rows()) {
        let rows = inverse.iter().zip(fetch(Diagonal::InverseLargest)?);
        return Ok(rows
            .map(|(diagonal, largest)| largest.re() < WEAK_DIAGONAL * diagonal.modulus())
            .collect());
    }
    let mostly_negative = 2 * survey.negative_diagonal + survey.zero_diagonal > a.rows() as u64;
    Ok(inverse
        .iter()
        .map(|&value| value == T::ZERO || (value.re() < 0.0) != mostly_negative)
        .collect())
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
