//! Preconditioned conjugate gradients (Hestenes and Stiefel, 1952), for Hermitian matrices that
//! are positive or negative definite.
//!
//! Traffic an iteration, beside the matrix and the preconditioner: 13 vectors.

use sparsum_backend::{Backend, Coefficient, Result};
use sparsum_matrix::Scalar;

use super::monitor::{Monitor, Stop};
use super::system::System;
use super::workspace::Workspace;

pub fn solve<B: Backend, T: Scalar>(
    system: &mut System<'_, B, T>,
    r: &mut B::Vector<T>,
    x: &mut B::Vector<T>,
    monitor: &mut Monitor<'_, B, T>,
    workspace: &mut Workspace<B, T>,
) -> Result<Stop> {
    let backend = system.backend;
    // `q` holds the preconditioned residual until the product needs it.
    let ([p, q], [rho, last_rho, curvature, squared], mut iteration) = workspace.start(system)?;
    loop {
        let numbers = iteration.run(
            system,
            &[squared, rho, curvature],
            monitor.expects_two_more(),
            |system| {
                // z = M r;  ρ = (r, z)
                system.preconditioner.apply_and_dot(backend, r, q, rho)?;
                // p = z + (ρ / ρ') p
                backend.axpby(Coefficient::of(T::ONE), q, Coefficient::ratio(rho, last_rho), p);
                // q = A p;  α = ρ / (p, q)
                system.multiply_and_dot(p, q, p, curvature)?;
                // x += α p;  r -= α q
                backend.cg_update(Coefficient::ratio(rho, curvature), [p, q], x, r, squared);
                backend.assign(Coefficient::stored(rho), last_rho);
                Ok(())
            },
        )?;

        monitor.note_cg_step(numbers[1].re(), numbers[2].re());
        if let Some(stop) = monitor.check(numbers[0].re().sqrt()) {
            return Ok(stop);
        }
        if numbers[1..].contains(&T::ZERO) {
            return Ok(Stop::Breakdown);
        }
        if monitor.is_impatient() && (numbers[1].re() < 0.0) != (numbers[2].re() < 0.0) {
            return Ok(Stop::Indefinite);
        }
        monitor.remember(x)?;
    }
}
