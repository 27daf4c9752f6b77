//! Charges time to the phases of a solve.

use std::time::Instant;

use sparsum_backend::{Backend, Result};

use super::report::Seconds;

pub struct Clock {
    pub since: Instant,
    pub seconds: Seconds,
}

impl Clock {
    /// Waits for the backend, and adds the time since the last charge to one phase.
    pub fn charge(
        &mut self,
        backend: &impl Backend,
        phase: fn(&mut Seconds) -> &mut f64,
    ) -> Result<()> {
        backend.synchronize()?;
        let last = std::mem::replace(&mut self.since, Instant::now());
        *phase(&mut self.seconds) += (self.since - last).as_secs_f64();
        Ok(())
    }
}
