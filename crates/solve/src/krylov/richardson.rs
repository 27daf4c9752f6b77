//! Richardson's iteration (1911), `x += damping M (b - A x)`: the preconditioner as a solver.

use sparsum_backend::{Backend, Coefficient, Result};
use sparsum_matrix::Scalar;

use super::monitor::{Monitor, Stop};
use super::system::System;

pub fn solve<B: Backend, T: Scalar>(
    system: &mut System<'_, B, T>,
    r: &mut B::Vector<T>,
    x: &mut B::Vector<T>,
    monitor: &mut Monitor<'_, B, T>,
    damping: f64,
) -> Result<Stop> {
    let backend = system.backend;
    let (mut z, mut q, squared) = (system.vector()?, system.vector()?, backend.number::<T>()?);
    let mut recording = B::Recording::default();
    loop {
        system.repeat(&mut recording, |system| {
            // z = M r;  q = A z
            system.preconditioner.apply(r, &mut z)?;
            system.multiply(&z, &mut q)?;
            // x += ω z;  r -= ω q
            backend.cg_update(Coefficient::real(damping), [&z, &q], x, r, &squared);
            Ok(())
        })?;
        if let Some(stop) = monitor.check(backend.read(&[&squared])?[0].re().sqrt()) {
            return Ok(stop);
        }
        monitor.remember(x)?;
    }
}
