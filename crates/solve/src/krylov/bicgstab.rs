//! BiCGStab (van der Vorst, 1992), for general matrices. An iteration applies the matrix and the
//! preconditioner twice, but on the host the last one may end halfway.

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
    let (
        [shadow, p, v, z, t],
        [rho, shadow_v, omega, rho_over_omega, r_t, t_t, squared],
        mut iteration,
    ) = workspace.start(system)?;
    backend.copy::<T>(r, shadow);
    let one = || Coefficient::of(T::ONE);
    // A device replays whole iterations, and ranks would pay a reduction for the look.
    let ends_halfway = B::IS_HOST && backend.communicator().ranks() == 1;
    loop {
        let numbers = iteration.run(
            system,
            &[squared, rho, shadow_v, omega],
            monitor.expects_two_more(),
            |system| {
                // ρ = (shadow, r)
                backend.dot(shadow, r, rho);
                // p = r + β p, with β = (ρ / ρ')(α / ω), where α = ρ' / (shadow, v) cancels the old ρ'
                backend.assign(Coefficient::ratio(rho, omega), rho_over_omega);
                backend.axpby(one(), r, Coefficient::ratio(rho_over_omega, shadow_v), p);
                // v = A M p;  α = ρ / (shadow, v)
                system.preconditioner.apply(p, z)?;
                system.multiply_and_dot(z, v, shadow, shadow_v)?;
                // x += α M p;  r -= α v
                backend.cg_update(Coefficient::ratio(rho, shadow_v), [z, v], x, r, squared);
                if ends_halfway && monitor.is_reached(backend.read(&[squared])?[0].re().sqrt()) {
                    return Ok(());
                }

                // t = A M r;  ω = (t, r) / (t, t)
                system.preconditioner.apply(r, z)?;
                system.multiply(z, t)?;
                backend.dot(t, r, r_t);
                backend.dot(t, t, t_t);
                backend.assign(Coefficient::ratio(r_t, t_t), omega);
                // x += ω M r;  r -= ω t
                backend.cg_update(Coefficient::stored(omega), [z, t], x, r, squared);
                // p -= ω v
                backend.axpby(Coefficient::stored(omega).negated(), v, one(), p);
                Ok(())
            },
        )?;

        if let Some(stop) = monitor.check(numbers[0].re().sqrt()) {
            return Ok(stop);
        }
        if numbers[1..].contains(&T::ZERO) {
            return Ok(Stop::Breakdown);
        }
        monitor.remember(x)?;
    }
}
