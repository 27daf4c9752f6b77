//! Smoothed aggregation, after Vaněk, Mandel and Brezina, "Algebraic multigrid by smoothed
//! aggregation for second and fourth order elliptic problems" (1996).

use sparsum_backend::{Backend, Result, Truncation};
use sparsum_matrix::Scalar;

use super::aggregates::Aggregates;
use super::coarsening_params::CoarseningParams;
use crate::precond::relax::{Target, eigenvalue_bound, largest_eigenvalue};

const EIGENVALUE_STEPS: usize = 6;

/// The tentative interpolation after a step of damped Jacobi.
pub fn interpolation<B: Backend, T: Scalar, U: Scalar>(
    target: &Target<'_, B, T, U>,
    Aggregates { tentative, links, units, .. }: Aggregates<B, T>,
    params: &CoarseningParams,
) -> Result<B::Matrix<T>> {
    if params.relax == 0.0 {
        return Ok(tentative);
    }
    // Truncation, like lumping, preserves only constants.
    let truncation = if links.is_some() { params.truncation } else { Truncation::NONE };
    let radius = match (params.estimates_radius, params.power_iters) {
        (Some(true), 0) => eigenvalue_bound::<B, T>(target.backend, target.a)?,
        (Some(true), steps) => largest_eigenvalue(target, steps)?,
        (None, _) if links.is_none() => largest_eigenvalue(target, EIGENVALUE_STEPS)?,
        _ => 2.0,
    };
    let damping = params.relax * 4.0 / (3.0 * radius);
    let backend = target.backend;
    let smooth = |a| backend.smooth_prolongator(a, links.as_ref(), damping, &tentative, truncation);
    match &units {
        Some((v, scaled)) => backend.scale(Some(v), &smooth(scaled)?, None),
        None => smooth(target.a),
    }
}
