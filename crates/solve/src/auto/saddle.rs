//! Finds the pressure rows of a saddle point, wherever they stand.

use sparsum_matrix::Scalar;

use crate::Result;
use crate::driver::Problem;
use crate::seam::{Backend, Diagonal, Shape};

/// The rows whose diagonal is zero, or has the sign that fewer rows have.
pub fn pressure_rows<B: Backend, T: Scalar>(backend: &B, a: &B::Matrix<T>) -> Result<Vec<bool>> {
    let mut inverse = vec![T::ZERO; a.rows()];
    backend.read_vector(&backend.diagonal(a, Diagonal::Inverse)?, &mut inverse)?;
    let balance: i64 =
        inverse.iter().map(|value| i64::from(value.re() > 0.0) - i64::from(value.re() < 0.0)).sum();
    let sign = if balance < 0 { -1.0 } else { 1.0 };
    Ok(inverse.iter().map(|value| value.re() * sign <= 0.0).collect())
}

/// The number of pressure rows, when the diagonal splits the matrix like a saddle point.
pub fn count_pressure_rows<B: Backend, T: Scalar>(
    problem: &Problem<B, T>,
) -> Result<Option<usize>> {
    let (survey, rows) = (&problem.survey, problem.host.rows() as u64);
    let positive = rows - survey.zero_diagonal - survey.negative_diagonal;
    let count = survey.zero_diagonal + survey.negative_diagonal.min(positive);
    let coupled_signs = [
        survey.negative_diagonal - survey.negative_decoupled,
        positive - (survey.decoupled - survey.negative_decoupled),
    ];
    let has_one_sign = survey.zero_diagonal == 0 && coupled_signs.contains(&0);
    Ok((!has_one_sign && 2 * count <= rows).then_some(count as usize))
}
