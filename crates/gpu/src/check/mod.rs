//! Checks of a card: is it set up, right, fast and stable?

mod gemm;
mod info;
mod lu;
mod operands;
mod sensors;
mod stress;
mod tune;

pub use gemm::{Gemm, GemmRun, gemm};
pub use info::{Card, Component, Inventory, inventory};
pub use lu::{LuLoop, LuTest};
pub use operands::Accuracy;
pub use sensors::{Reading, Sensors};
pub use stress::{Round, Stress};
pub use tune::{Tuning, Winner, tune};

pub use crate::dense::cublas::Arithmetic;
use crate::launch::{Grid, MOST_BLOCKS, launch};
use crate::memory::Buffer;

/// A grid for a kernel that loops over `count` items.
fn looping(count: usize) -> Grid {
    let grid = Grid::threads(count);
    Grid { blocks: grid.blocks.min(MOST_BLOCKS), ..grid }
}

/// Fills a buffer with numbers in [-1, 1) of `bytes` bytes each.
fn fill_with_noise<T>(buffer: &Buffer<T>, bytes: usize, seed: u64) {
    let count = buffer.len() * size_of::<T>() / bytes;
    launch!(buffer, Probe::<f64>::scatter_noise, looping(count), count, seed << 48, bytes, buffer);
}
