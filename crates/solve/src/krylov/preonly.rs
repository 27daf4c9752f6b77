//! One application of the preconditioner, and no iteration.

use sparsum_backend::{Backend, Result};
use sparsum_matrix::Scalar;

use super::monitor::{Monitor, Stop};
use super::system::System;

pub fn solve<B: Backend, T: Scalar>(
    system: &mut System<'_, B, T>,
    r: &mut B::Vector<T>,
    x: &mut B::Vector<T>,
    monitor: &mut Monitor<'_, B, T>,
) -> Result<Stop> {
    // x = M r
    system.preconditioner.apply(r, x)?;
    let mut rest = system.vector()?;
    system.residual(r, x, &mut rest)?;
    Ok(match monitor.check(system.backend.norm::<T>(&rest)?) {
        Some(stop @ (Stop::Converged | Stop::Cancelled)) => stop,
        _ => Stop::AppliedOnce,
    })
}
