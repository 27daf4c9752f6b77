//! Refuses work that the host has no memory for, before the system kills the process.

use crate::{Error, Result};

/// The bytes that the host can still give.
pub fn available() -> u64 {
    sparsum_matrix::memory::available().unwrap_or(u64::MAX)
}

/// Fails unless the host can give this many more bytes.
pub fn check_room(bytes: u64) -> Result<()> {
    // Looking costs more than a small solve does.
    let room = if bytes < 1 << 26 { u64::MAX } else { available() };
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
