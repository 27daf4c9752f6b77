//! The shifted Laplacian for wave problems (Erlangga, Oosterlee and Vuik, 2006): multigrid, which
//! fails on undamped waves, is set up for a damped version of the matrix.

use sparsum_backend::{Backend, Diagonal, Epilogue, Error, Result, Shape};
use sparsum_matrix::Scalar;

/// `a` with `shift` times its mass term added to the imaginary part of the diagonal.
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
