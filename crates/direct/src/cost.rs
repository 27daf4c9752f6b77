//! The cost of a factorisation, guessed without an ordering. A level of a breadth-first search is a
//! separator, and the cost of nested dissection follows from the size of the first separators.
//! George, "Nested dissection of a regular finite element mesh", 1973.

use sparsum_matrix::{Csr, Scalar};

use crate::graph::Pattern;

/// What a factorisation takes.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Cost {
    /// Real additions and multiplications.
    pub flops: f64,
    /// The peak of memory, beyond the matrix itself.
    pub bytes: u64,
}

/// Guesses the cost of a symmetric factorisation in about one pass over the pattern.
/// LU takes twice the flops and bytes.
pub fn rough_cost<T: Scalar>(a: &Csr<T>) -> Cost {
    let (flops, entries) = estimate(Pattern::of(a));
    Cost {
        flops: if T::IS_COMPLEX { 4.0 * flops } else { flops },
        bytes: (entries * size_of::<T>() as f64) as u64,
    }
}

/// The flops, and the entries held at the peak.
fn estimate(pattern: Pattern) -> (f64, f64) {
    let n = pattern.rows();
    let limit = pattern.dense_row_length();
    let mut seen: Vec<bool> = (0..n).map(|i| pattern.row(i).len() > limit).collect();
    let dense = seen.iter().filter(|&&dense| dense).count() as f64;
    let (mut flops, mut entries) = (dense.powi(3) / 3.0, dense * dense);
    let (mut queue, mut widths) = (Vec::new(), Vec::new());
    for root in 0..n {
        if !std::mem::replace(&mut seen[root], true) {
            queue.clear();
            queue.push(root as u32);
            search(pattern, &mut seen, &mut queue, &mut widths);
            let (more_flops, more_entries) = dissection_cost(queue.len() as f64, &widths);
            (flops, entries) = (flops + more_flops, entries + more_entries);
        }
    }
    let stored = pattern.columns.len() as f64;
    (flops + stored * stored / n.max(1) as f64, entries + 3.0 * stored)
}

/// Extends `queue` breadth first, and sets `widths` to the size of the separator in each level.
fn search(pattern: Pattern, seen: &mut [bool], queue: &mut Vec<u32>, widths: &mut Vec<usize>) {
    widths.clear();
    let mut start = 0;
    while start < queue.len() {
        let (end, mut width) = (queue.len(), 0);
        for at in start..end {
            let (row, found) = (pattern.row(queue[at] as usize), queue.len());
            for &j in row {
                if let Some(unseen @ false) = seen.get_mut(j as usize) {
                    *unseen = true;
                    queue.push(j);
                }
            }
            // Dead ends separate nothing, and chains are eliminated without fill.
            width += usize::from(queue.len() > found && row.len() > 3);
        }
        widths.push(width);
        start = end;
    }
}

fn dissection_cost(vertices: f64, widths: &[usize]) -> (f64, f64) {
    let widest = widths.iter().copied().max().unwrap_or(0);
    // A long domain is a row of compact ones, each as long as the search needs to fill it.
    let rise = widths.iter().take_while(|&&width| 2 * width < widest).count() + 1;
    let pieces = (widths.len() as f64 / (4 * rise) as f64).max(1.0);
    let s = widest as f64;
    let flops = (20.0 * pieces * s.powi(3)).min(vertices * s * s);
    let entries = (10.0 * pieces * s * s + 4.0 * vertices * (s + 1.0).log2()).min(vertices * s);
    (flops, entries)
}
