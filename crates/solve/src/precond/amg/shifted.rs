//! Shifts of the diagonal, which give multigrid a matrix that it can solve.

use sparsum_backend::{Backend, Diagonal, Epilogue, Error, Result, Shape};
use sparsum_matrix::Scalar;

use crate::matrices::diagonal_matrix;

/// Above the rounding of single precision, and below the smoothest field across 1,000 cells.
const LEAST_ENERGY: f64 = 1e-6;

/// For the matrix of vector fields on the nodes, in which gradients have next to no energy.
pub fn regularize<B: Backend, T: Scalar>(backend: &B, a: &B::Matrix<T>) -> Result<B::Matrix<T>> {
    let mut diagonal = backend.to_host::<T>(&backend.diagonal(a, Diagonal::Inverse)?, a.rows())?;
    diagonal.iter_mut().for_each(|value| *value = value.inverse_or_zero());
    backend.add(a, T::from_real(LEAST_ENERGY), &diagonal_matrix(backend, diagonal)?)
}

/// `a` with `shift` times its mass term added to the imaginary part of the diagonal: the shifted
/// Laplacian of Erlangga, Oosterlee and Vuik (2006). Multigrid fails on undamped waves.
///
/// The mass term `k² M` shows as the amount by which a row's sum opposes its diagonal.
pub fn damp<B: Backend, T: Scalar>(
    backend: &B,
    a: &B::Matrix<T>,
    shift: f64,
) -> Result<B::Matrix<T>> {
    if !T::IS_COMPLEX {
        return Err(Error::Parameter("precond.shift needs a complex system".into()));
    }
    let (mut ones, mut sums) = (backend.zeros(a.rows())?, backend.zeros(a.rows())?);
    backend.fill(&mut ones, T::ONE);
    backend.apply::<T>(&backend.to_solve_format::<T, T>(a, 1.0)?, &ones, &mut sums, Epilogue::Set);
    // With the sign of the damping that is there already, which it must not cancel.
    let shift = shift.copysign(backend.inner::<T>(&ones, &sums)?.im());
    let [_, all] = backend.partition::<T>(&ones)?;
    let mass = backend.diagonal(a, Diagonal::Mass)?;
    let mass = backend.scale(Some(&mass), &backend.tentative::<T>(&all, 1)?, None)?;
    backend.add(a, T::from_parts(0.0, shift), &mass)
}
