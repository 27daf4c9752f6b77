//! Finds how many unknowns share a node, from a sample of the pattern.

use sparsum_matrix::{Csr, Scalar};

use crate::seam::priority;

const SAMPLES: usize = 100;

/// The block size whose tiles are nearly full, or one.
pub fn block_size<T: Scalar>(a: &Csr<T>) -> usize {
    let mut best = (1, 0.0);
    for block in (2..=8).filter(|&block| a.rows().is_multiple_of(block) && a.rows() > block) {
        let fill = fill(a, block);
        // A divisor of the true size fills its tiles as well, and a multiple of it does not.
        if fill >= 0.72 && fill >= 0.95 * best.1 {
            best = (block, fill);
        }
    }
    best.0
}

/// The share of the off-diagonal tiles' places that hold an entry.
fn fill<T: Scalar>(a: &Csr<T>, block: usize) -> f64 {
    let nodes = a.rows() / block;
    let (mut entries, mut tiles, mut scratch) = (0, 0, Vec::new());
    for node in (0..SAMPLES.min(nodes)).map(|sample| priority(sample as u32) as usize % nodes) {
        let columns = &a.columns()[a.offsets()[node * block]..a.offsets()[(node + 1) * block]];
        scratch.clear();
        scratch.extend(
            columns.iter().take(4096).map(|&j| j as usize / block).filter(|&other| other != node),
        );
        entries += scratch.len();
        scratch.sort_unstable();
        scratch.dedup();
        tiles += scratch.len();
    }
    entries as f64 / (tiles * block * block).max(1) as f64
}
