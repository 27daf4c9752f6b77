//! LGMRES (Baker, Jessup and Manteuffel, 2005): restarted GMRES that also searches along the
//! corrections of its last few cycles, which stops it from going back and forth.

use sparsum_backend::{Backend, Result};
use sparsum_matrix::Scalar;

use super::arnoldi::Arnoldi;
use super::monitor::{Monitor, Stop};
use super::system::System;
use crate::keys::Keys;

#[derive(Debug, Clone, PartialEq)]
pub struct Params {
    carried: usize,
    always_reset: bool,
}

impl Default for Params {
    fn default() -> Self {
        Self { carried: 3, always_reset: true }
    }
}

impl Params {
    pub fn visit(&mut self, keys: &mut Keys) {
        keys.within("K", &mut self.carried, 0..=200, "lgmres: corrections carried across restarts");
        let help = "lgmres: forget them between right-hand sides";
        keys.any("always_reset", &mut self.always_reset, help);
    }
}

pub fn solve<B: Backend, T: Scalar>(
    system: &mut System<'_, B, T>,
    r: &mut B::Vector<T>,
    x: &mut B::Vector<T>,
    monitor: &mut Monitor<'_, B, T>,
    (restart, params): (usize, &Params),
    corrections: &mut Vec<B::Vector<T>>,
) -> Result<Stop> {
    let Params { carried, always_reset } = *params;
    if always_reset {
        corrections.clear();
    }
    let mut arnoldi = Arnoldi::new(system, false)?;
    loop {
        // Krylov steps stand in for the corrections that there are not yet.
        let steps = restart + carried - corrections.len();
        let stop = arnoldi.cycle(system, [r, x], monitor, steps, corrections)?;
        // z = Δx / ‖Δx‖ takes the place of the oldest correction.
        let norm = system.backend.norm::<T>(&arnoldi.update)?;
        if carried > 0 && norm.is_normal() {
            let oldest = if corrections.len() == carried { corrections.pop() } else { None };
            let mut newest = oldest.map_or_else(|| system.vector(), Ok)?;
            system.backend.convert::<T, T>(1.0 / norm, &arnoldi.update, &mut newest);
            corrections.insert(0, newest);
        }
        if let Some(stop) = stop {
            return Ok(stop);
        }
    }
}
