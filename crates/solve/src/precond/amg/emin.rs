//! Energy-minimising smoothed aggregation, after Sala and Tuminaro, "A new Petrov-Galerkin smoothed
//! aggregation preconditioner for nonsymmetric linear systems" (2008).
//!
//! Each aggregate finds the damping that leaves its basis function the least `‖A p‖`, and each row
//! takes the smallest of those that reach it, so that constants are still interpolated.

use sparsum_backend::{Backend, Result, Truncation};
use sparsum_matrix::Scalar;

use super::aggregates::Aggregates;
use crate::precond::interface::Symmetry;
use crate::precond::relax::Target;

/// The interpolation and the restriction, which is smoothed with the adjoint matrix.
pub fn transfers<B: Backend, T: Scalar, U: Scalar>(
    target: &Target<'_, B, T, U>,
    Aggregates { tentative, links, strength, .. }: Aggregates<B, T>,
) -> Result<[B::Matrix<T>; 2]> {
    let backend = target.backend;
    let p = smoothed::<B, T>(backend, target.a, links.as_ref(), &tentative)?;
    if target.symmetry != Symmetry::General {
        let r = target.adjoint(&p)?;
        return Ok([p, r]);
    }
    let adjoint = target.adjoint(target.a)?;
    let links = links.map(|_| backend.strength(&adjoint, strength)).transpose()?;
    Ok([p, target.adjoint(&smoothed::<B, T>(backend, &adjoint, links.as_ref(), &tentative)?)?])
}

fn smoothed<B: Backend, T: Scalar>(
    backend: &B,
    a: &B::Matrix<T>,
    links: Option<&B::StrengthGraph>,
    tentative: &B::Matrix<T>,
) -> Result<B::Matrix<T>> {
    let undamped = backend.smooth_prolongator(a, links, 1.0, tentative, Truncation::NONE)?;
    let step = backend.add(tentative, -T::ONE, &undamped)?;
    let columns = |matrix| backend.transpose(&backend.multiply::<T>(a, matrix)?, false);
    let by_column = backend.project_rows(&columns(&step)?, &columns(tentative)?)?;
    let by_row = backend.least_in_rows(&step, &by_column)?;
    backend.add(tentative, -T::ONE, &backend.scale(Some(&by_row), &step, None)?)
}
