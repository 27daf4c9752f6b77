//! Finds how many unknowns share a node, from a sample of the pattern. Only the first `rows` rows
//! and columns count: the others belong to other ranks.

use sparsum_backend::priority;
use sparsum_matrix::Scalar;

use crate::rows::RowView;

const SAMPLES: usize = 100;

/// The block size whose blocks are nearly full, or one.
pub fn block_size<T: Scalar>(a: RowView<'_, T>, rows: usize) -> usize {
    let mut best = (1, 0.0);
    for block in sizes(rows) {
        let fill = fill(a, rows, block, block);
        // A divisor of the true size fills its blocks as well, and a multiple of it does not.
        if fill >= 0.72 && fill >= 0.95 * best.1 {
            best = (block, fill);
        }
    }
    best.0
}

/// The largest block size whose blocks all have a full first column. Upwinding leaves the others,
/// those of saturations, half empty. A size that the caller has `given` is the only one tried.
pub fn cell_size<T: Scalar>(a: RowView<'_, T>, rows: usize, given: Option<usize>) -> Option<usize> {
    sizes(rows)
        .rev()
        .filter(|&block| given.is_none_or(|given| block == given))
        .find(|&block| fill(a, rows, block, 1) >= 0.95)
}

fn sizes(rows: usize) -> impl DoubleEndedIterator<Item = usize> {
    (2..=8).filter(move |&block| rows.is_multiple_of(block) && rows > block)
}

/// The share of places that hold an entry, in the first `width` columns of the off-diagonal blocks.
fn fill<T: Scalar>(a: RowView<'_, T>, rows: usize, block: usize, width: usize) -> f64 {
    let nodes = rows / block;
    let (mut entries, mut blocks, mut scratch) = (0, 0, Vec::new());
    for node in (0..SAMPLES.min(nodes)).map(|sample| priority(sample as u32) as usize % nodes) {
        let columns = (node * block..(node + 1) * block).flat_map(|row| a.slices(row).0);
        let outside =
            columns.take(4096).map(|&j| j as usize).filter(|&j| j < rows && j / block != node);
        entries += outside.clone().filter(|j| j % block < width).count();
        scratch.clear();
        scratch.extend(outside.map(|j| j / block));
        scratch.sort_unstable();
        scratch.dedup();
        blocks += scratch.len();
    }
    entries as f64 / (blocks * block * width).max(1) as f64
}
