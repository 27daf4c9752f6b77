//! Refuses work that the host has no memory for, before the system kills the process.

use sparsum_matrix::memory;

use crate::error::{Error, Result};

/// The bytes that the host can still give.
pub fn available() -> u64 {
    memory::available().unwrap_or(u64::MAX)
}

/// Fails unless the host can give this many more bytes.
pub fn check_room(bytes: u64) -> Result<()> {
    // Looking costs more than a small solve does.
    let room = if bytes < memory::CHECKED_BYTES as u64 { u64::MAX } else { available() };
    if bytes <= room {
        return Ok(());
    }
    Err(Error::OutOfMemory(format!(
        "the solve needs about {:.1} GB more memory and {:.1} GB are available; free some, or \
         use a larger machine",
        bytes as f64 / 1e9,
        room as f64 / 1e9
    )))
}

/// Fails if work that needs so many bytes would go over the caller's budget.
pub fn check_budget(bytes: u64, budget: u64) -> Result<()> {
    if bytes <= budget {
        return Ok(());
    }
    let (unit, name) = if budget < 1_000_000 { (1, "bytes") } else { (1_000_000, "MB") };
    Err(Error::OutOfMemory(format!(
        "the solve needs about {} {name} of memory, and the budget is {} {name}",
        bytes.div_ceil(unit),
        budget / unit
    )))
}

/// Runs `work`, in which an allocation that fails is an error.
pub fn guarded<V>(work: impl FnOnce() -> Result<V>) -> Result<V> {
    memory::catch(work).map_err(|lack| Error::OutOfMemory(lack.to_string()))?
}
