//! Estimates of the largest eigenvalue of `W A`: Lanczos steps through the conjugate gradient
//! recurrence for Hermitian matrices, and power steps for others. One round trip in all.

use sparsum_backend::{Backend, Coefficient, Diagonal, Epilogue, Error, Result, Shape};
use sparsum_matrix::Scalar;

use super::polynomial::Weights;
use super::smoother::Target;
use crate::krylov::Lanczos;
use crate::precond::interface::Symmetry;

/// The largest eigenvalue of `D⁻¹ A` for the diagonal `D`, approached from below.
pub fn largest_eigenvalue<B: Backend, T: Scalar, U: Scalar>(
    target: &Target<'_, B, T, U>,
    steps: usize,
) -> Result<f64> {
    estimate(target, &Weights::diagonal(target, Diagonal::Inverse)?, steps)
}

/// A bound on the eigenvalues of `D⁻¹ A` by Gershgorin's discs.
pub fn eigenvalue_bound<B: Backend, T: Scalar>(backend: &B, a: &B::Matrix<T>) -> Result<f64> {
    let (inverse, mut ratios) = (backend.diagonal(a, Diagonal::Inverse)?, backend.zeros(a.rows())?);
    backend.multiply_pointwise::<T>(1.0, &inverse, &backend.absolute_sums(a)?, &mut ratios);
    Ok(backend.largest::<T>(&ratios)?.max(1.0))
}

pub fn estimate<B: Backend, T: Scalar, U: Scalar>(
    target: &Target<'_, B, T, U>,
    weights: &Weights<B, U>,
    steps: usize,
) -> Result<f64> {
    let (backend, a) = (target.backend, target.operator()?);
    let vector = || backend.zeros::<U>(target.a.rows());
    let (mut r, mut p, mut q, mut unused) = (vector()?, vector()?, vector()?, vector()?);
    // A start that gives rows of every scale an equal share.
    let roots = backend.diagonal(target.a, Diagonal::InverseRoot)?;
    backend.convert::<T, U>(1.0 / target.factor.sqrt(), &roots, &mut q);
    backend.randomize::<U>(&mut r, 1);
    backend.multiply_pointwise::<U>(1.0, &q, &r, &mut p);
    backend.apply::<U>(a, &p, &mut r, Epilogue::Set);

    let numbers = (0..2 * steps + 2).map(|_| backend.number::<U>()).collect::<Result<Vec<_>>>()?;
    let hermitian = target.symmetry == Symmetry::Hermitian;
    for step in 0..steps {
        let [last_rho, _, rho, curvature] = [0, 1, 2, 3].map(|place| &numbers[2 * step + place]);
        weights.apply(backend, &r, &mut q);
        if hermitian {
            backend.dot(&r, &q, rho);
            backend.axpby(Coefficient::of(U::ONE), &q, Coefficient::ratio(rho, last_rho), &mut p);
            backend.apply(a, &p, &mut q, Epilogue::Dot(&p, curvature));
            backend.cg_update(
                Coefficient::ratio(rho, curvature),
                [&p, &q],
                &mut unused,
                &mut r,
                &numbers[1],
            );
        } else {
            backend.dot(&p, &p, rho);
            backend.dot(&q, &q, curvature);
            // Halving keeps the usual growth of about two from overflowing.
            backend.convert::<U, U>(0.5, &q, &mut p);
            backend.apply::<U>(a, &p, &mut r, Epilogue::Set);
        }
    }
    let values: Vec<f64> =
        backend.read(&numbers[2..].iter().collect::<Vec<_>>())?.into_iter().map(U::re).collect();
    let pairs = values.as_chunks::<2>().0;
    let largest = if hermitian {
        largest_ritz_value(pairs)
    } else {
        pairs
            .iter()
            .map(|[before, after]| (after / before).sqrt())
            .rfind(|growth| growth.is_normal())
            .unwrap_or(0.0)
    };
    if largest.is_normal() {
        Ok(largest)
    } else {
        Err(Error::Breakdown(
            "the largest eigenvalue could not be estimated: the matrix is not definite".into(),
        ))
    }
}

/// The largest eigenvalue of the Lanczos matrix, from each step's `[r·z, p·Ap]`.
fn largest_ritz_value(pairs: &[[f64; 2]]) -> f64 {
    let mut lanczos = Lanczos::default();
    // Past convergence, the numbers are rounding noise.
    _ = pairs
        .iter()
        .all(|&[rho, curvature]| rho / pairs[0][0] > 1e-10 && lanczos.push(rho, curvature));
    lanczos.largest()
}
