//! Memory on the systems other than Linux.

use std::fs::File;

use sysinfo::System;

/// The free memory and swap, which this process shares with others.
pub fn free_on_machine() -> Option<u64> {
    let mut system = System::new();
    system.refresh_memory();
    // Zero stands for a system that does not tell.
    Some(system.available_memory()).filter(|&free| free > 0).map(|free| free + system.free_swap())
}

/// Unknown here. Such a limit makes an allocation fail, not the process.
pub fn free_under_ulimits() -> Option<u64> {
    None
}

/// Only Linux takes this advice.
pub fn prefer_huge_pages<T>(_: &Vec<T>) {}

/// Unknown here.
pub fn third_cache_bytes() -> usize {
    0
}

/// Only Linux can do this.
pub fn widen_pipe(_: &File, _: usize) {}
