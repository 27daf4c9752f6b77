//! Restarted GMRES (Saad and Schultz, 1986): the least residual over the Krylov space, for general
//! matrices.

use sparsum_backend::{Backend, Result};
use sparsum_matrix::Scalar;

use super::arnoldi::Arnoldi;
use super::monitor::{Monitor, Stop};
use super::system::System;

pub fn solve<B: Backend, T: Scalar>(
    system: &mut System<'_, B, T>,
    r: &mut B::Vector<T>,
    x: &mut B::Vector<T>,
    monitor: &mut Monitor<'_, B, T>,
    restart: usize,
) -> Result<Stop> {
    Arnoldi::new(system, false)?.restart_until_done(system, [r, x], monitor, restart)
}
