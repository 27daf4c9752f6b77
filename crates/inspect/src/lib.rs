//! Describes, compares and pictures matrices of any shape, also those that cannot be solved.
//!
//! Rows must be sorted and free of duplicates, as reading leaves them. Work runs on the current
//! rayon pool.

mod census;
mod definiteness;
mod difference;
mod raster;
mod symmetry;

use rayon::prelude::*;

pub use census::{Census, Diagonal};
pub use definiteness::Definiteness;
pub use difference::{Difference, Mismatch};
pub use raster::Raster;
pub use symmetry::ExactSymmetry;

/// The numbers of so many rows, in pieces that repay a thread.
fn each_row(rows: usize) -> impl IndexedParallelIterator<Item = usize> {
    (0..rows).into_par_iter().with_min_len(256)
}
