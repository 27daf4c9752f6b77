//! The shape of a kernel launch.

/// Threads in a block, unless a kernel needs otherwise.
pub const BLOCK: usize = 256;
/// The most blocks of a kernel that loops over its work.
pub const MOST_BLOCKS: usize = 4096;
/// A null pointer among a kernel's arguments.
pub const NULL: u64 = 0;

#[derive(Clone, Copy)]
pub struct Grid {
    pub blocks: usize,
    pub threads: usize,
    pub shared_bytes: usize,
}

impl Grid {
    /// At least this many threads.
    pub fn threads(count: usize) -> Self {
        Self { blocks: count.div_ceil(BLOCK), threads: BLOCK, shared_bytes: 0 }
    }
}
