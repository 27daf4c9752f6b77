//! Random operands, made on the card.

use crate::runtime::buffer::Buffer;
use crate::runtime::grid::{Grid, MOST_BLOCKS};
use crate::runtime::launch::fields;
use crate::runtime::sources::{File, Unit, Variant};

pub const PROBE: Unit = Unit(File::Probe, Variant::Double);

/// A grid for a kernel that loops over `count` items.
pub fn looping(count: usize) -> Grid {
    let grid = Grid::threads(count);
    Grid { blocks: grid.blocks.min(MOST_BLOCKS), ..grid }
}

/// Fills a buffer with numbers in [-1, 1) of `bytes` bytes each.
pub fn fill_with_noise<T>(buffer: &Buffer<T>, bytes: usize, seed: u64) {
    let count = buffer.bytes() / bytes;
    let arguments = fields![count, seed << 48, bytes, buffer];
    buffer.stream().launch(PROBE, "scatter_noise", looping(count), &arguments);
}
