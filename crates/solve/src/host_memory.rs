//! How much more memory this process may take.

use std::fs::read_to_string;

use crate::{Error, Result};

/// The first number on the line of `file` that starts with `label`.
fn number_in(file: &str, label: &str) -> Option<u64> {
    let text = read_to_string(file).ok()?;
    let line = text.lines().find_map(|line| line.strip_prefix(label))?;
    line.split_whitespace().next()?.parse().ok()
}

/// The least of the free memory and the room under the cgroup's and the process's limits.
pub fn available() -> u64 {
    let used = |label| number_in("/proc/self/status", label).unwrap_or(0) * 1024;
    let free = number_in("/proc/meminfo", "MemAvailable:").map(|kibibytes| kibibytes * 1024);
    let group = number_in("/sys/fs/cgroup/memory.max", "")
        .or_else(|| number_in("/sys/fs/cgroup/memory/memory.limit_in_bytes", ""))
        .map(|limit| limit.saturating_sub(used("RssAnon:")));
    let addresses = number_in("/proc/self/limits", "Max address space")
        .map(|limit| limit.saturating_sub(used("VmSize:")));
    [free, group, addresses].into_iter().flatten().min().unwrap_or(u64::MAX)
}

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
