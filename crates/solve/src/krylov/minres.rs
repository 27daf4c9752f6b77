//! MINRES (Paige and Saunders, 1975), for Hermitian matrices of any signs under a definite
//! preconditioner, in whose norm it finds the least residual over the Krylov space.

use std::mem::swap;

use sparsum_backend::{Backend, Result};
use sparsum_matrix::Scalar;

use super::monitor::{Monitor, Stop};
use super::system::{Staged, System};

pub fn solve<B: Backend, T: Scalar>(
    system: &mut System<'_, B, T>,
    r: &mut B::Vector<T>,
    x: &mut B::Vector<T>,
    monitor: &mut Monitor<'_, B, T>,
) -> Result<Stop> {
    let (backend, real) = (system.backend, T::from_real);
    let mut preconditioner = Staged::new(system)?;
    // Three Lanczos vectors, the middle one preconditioned, and the last two search directions.
    let (mut last_v, mut v, mut next_v) = (system.vector()?, system.vector()?, system.vector()?);
    let (mut z, mut last_d, mut d) = (system.vector()?, system.vector()?, system.vector()?);

    // β = √(r, M r);  v = r / β;  z = M v
    let image = preconditioner.apply(system, r)?;
    let energy = backend.inner::<T>(r, image)?.re();
    if !energy.is_normal() {
        return Ok(Stop::Breakdown);
    }
    // A negative definite preconditioner serves with its sign turned.
    let (sign, mut beta) = (energy.signum(), energy.abs().sqrt());
    backend.convert::<T, T>(1.0 / beta, r, &mut v);
    backend.convert::<T, T>(sign / beta, image, &mut z);
    // The last reflection, what it left in the next column, and the residual's norm.
    let (mut cosine, mut sine, mut near, mut far, mut phi) = (-1.0, 0.0, 0.0, 0.0, beta);
    loop {
        // v₊ = A z - β v₋ - α v, with α = (z, A z - β v₋)
        system.multiply(&z, &mut next_v)?;
        backend.add_scaled(real(-beta), &last_v, &mut next_v);
        let alpha = backend.inner::<T>(&z, &next_v)?.re();
        backend.add_scaled(real(-alpha), &v, &mut next_v);
        // β = √(v₊, M v₊)
        let image = preconditioner.apply(system, &next_v)?;
        let energy = sign * backend.inner::<T>(&next_v, image)?.re();
        beta = energy.abs().sqrt();

        // The new column of the tridiagonal matrix under the reflections: far, above, γ
        let (above, pivot) = (cosine * near + sine * alpha, sine * near - cosine * alpha);
        let gamma = pivot.hypot(beta);
        if !gamma.is_normal() {
            return Ok(Stop::Breakdown);
        }
        // d₊ = (z - far d₋ - above d) / γ
        system.mix(real(1.0 / gamma), &z, real(-far / gamma), &mut last_d);
        backend.add_scaled(real(-above / gamma), &d, &mut last_d);
        swap(&mut last_d, &mut d);
        (near, far) = (-cosine * beta, sine * beta);
        (cosine, sine) = (pivot / gamma, beta / gamma);
        // x += c φ d₊
        backend.add_scaled(real(cosine * phi), &d, x);
        // r = s² r - (c φ / γ) v₊, since φ measures it only in the preconditioner's norm
        system.mix(real(-cosine * phi / gamma), &next_v, real(sine * sine), r);
        phi *= sine;

        if let Some(stop) = monitor.check(backend.norm::<T>(r)?) {
            return Ok(stop);
        }
        if energy <= 0.0 {
            return Ok(if energy < 0.0 { Stop::Indefinite } else { Stop::Breakdown });
        }
        monitor.remember(x)?;
        // v = v₊ / β;  z = M v
        swap(&mut last_v, &mut v);
        backend.convert::<T, T>(1.0 / beta, &next_v, &mut v);
        backend.convert::<T, T>(sign / beta, image, &mut z);
    }
}
