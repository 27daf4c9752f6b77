//! Damped Jacobi, `x += damping D⁻¹ (b - A x)`, with diagonal blocks where a node has several
//! unknowns (Saad, "Iterative methods for sparse linear systems", 2003).

use sparsum_backend::{Backend, Result};
use sparsum_matrix::Scalar;

use super::polynomial::{Step, Weights};
use super::smoother::Target;

pub fn design<B: Backend, T: Scalar, U: Scalar>(
    target: &Target<'_, B, T, U>,
    damping: f64,
) -> Result<(Weights<B, U>, Vec<Step>)> {
    Ok((Weights::inverse(target)?, Step::single(damping)))
}
