//! The cost of a factorisation, guessed without an ordering. A level of a breadth-first search is a
//! separator, and the cost of nested dissection follows from the size of the first separators.
//! George, "Nested dissection of a regular finite element mesh", 1973.

use sparsum_graph::Pattern;
use sparsum_matrix::memory::{Collect, Grow};
use sparsum_matrix::{Csr, Scalar};

// The state of a row. From `FIRST_LEVEL` on, the values tell levels apart, in a cycle.
const UNSEEN: u8 = 0;
const DENSE: u8 = 1;
const FIRST_LEVEL: u8 = 2;

/// What a factorisation takes.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Cost {
    /// Real additions and multiplications.
    pub flops: f64,
    /// The peak of memory, beyond the matrix itself.
    pub bytes: u64,
}

impl Cost {
    /// Whether products outweigh substitutions by so much that single precision saves time even
    /// after the steps that refine it.
    pub fn suits_single_precision(self) -> bool {
        self.flops > 2e10 && self.flops > 60.0 * self.bytes as f64
    }
}

/// Guesses the cost of a symmetric factorisation in about one pass over the pattern.
/// LU takes twice the flops and bytes. Circuit-like graphs with a few long links can come out
/// hundreds of times too high. Also tells whether the numbering has shown cuts as narrow as the search did, as
/// that of a grid does; on other meshes the guess is several times too high.
pub fn rough_cost<T: Scalar>(a: &Csr<T>) -> (Cost, bool) {
    let (flops, entries, is_tight) = estimate(Pattern::of(a));
    let (flops, bytes) =
        (if T::IS_COMPLEX { 4.0 * flops } else { flops }, (entries * size_of::<T>() as f64) as u64);
    (Cost { flops, bytes }, is_tight)
}

/// The flops, the entries held at the peak, and that.
fn estimate(pattern: Pattern) -> (f64, f64, bool) {
    let n = pattern.rows();
    let limit = pattern.dense_row_length();
    let state = |i: usize| if pattern.row(i).len() > limit { DENSE } else { UNSEEN };
    let mut states: Vec<u8> = (0..n).map(state).into_vec();
    let dense = states.iter().filter(|&&state| state == DENSE).count() as f64;
    let is_sparse = |i: usize| i < n && (dense == 0.0 || pattern.row(i).len() <= limit);
    // Each component's rows and the widths of its levels, one after the other.
    let (mut queue, mut widths, mut components) = (Vec::new(), Vec::new(), Vec::new());
    let search_all = || {
        for root in 0..n {
            if states[root] == UNSEEN {
                search(pattern, root, &mut states, &mut queue, &mut widths);
                components.append_one((queue.len(), widths.len()));
            }
        }
    };
    let natural = rayon::join(search_all, || natural_width(pattern, is_sparse)).1 as f64;
    let (mut flops, mut entries) = (dense.powi(3) / 3.0, dense * dense);
    let (mut start, mut widest) = (0, 0.0);
    for (rows, end) in components {
        let widths = &widths[std::mem::replace(&mut start, end)..end];
        widest = level_width(widths).max(widest);
        let (more_flops, more_entries) = dissection_cost(rows as f64, widths, natural);
        (flops, entries) = (flops + more_flops, entries + more_entries);
    }
    let stored = pattern.columns.len() as f64;
    (
        flops + stored * stored / n.max(1) as f64,
        entries + 3.0 * stored + 20.0 * n as f64,
        natural <= 1.1 * widest,
    )
}

/// The largest of the separators between the earlier and the later rows, at a few places.
/// Where a few long links make every level wide, the given numbering often shows a narrow cut.
fn natural_width(pattern: Pattern, is_sparse: impl Fn(usize) -> bool) -> usize {
    let cuts: [usize; 6] = std::array::from_fn(|k| (k + 1) * pattern.rows() / 7);
    let is_sparse = |&i: &usize| is_sparse(i);
    let mut crossing = [[0; 2]; 6];
    for i in (0..pattern.rows()).filter(is_sparse) {
        let mut columns = pattern.row(i).iter().map(|&j| j as usize).filter(is_sparse);
        let first = columns.next().unwrap_or(i);
        let last = columns.next_back().unwrap_or(first);
        for (&cut, [from_before, from_after]) in cuts.iter().zip(&mut crossing) {
            *from_before += usize::from((i < cut) & (cut <= last));
            *from_after += usize::from((first < cut) & (cut <= i));
        }
    }
    crossing.into_iter().flatten().max().unwrap_or(0)
}

/// Fills `queue` with all that `root` reaches, and adds the separator in each level to `widths`.
fn search(
    pattern: Pattern,
    root: usize,
    states: &mut [u8],
    queue: &mut Vec<u32>,
    widths: &mut Vec<usize>,
) {
    let first_level = widths.len();
    queue.clear();
    queue.append_one(root as u32);
    states[root] = FIRST_LEVEL;
    let mut start = 0;
    while start < queue.len() {
        let next_level = FIRST_LEVEL + ((widths.len() - first_level + 1) % 250) as u8;
        let (end, mut width, mut links) = (queue.len(), 0, 0);
        let (mut previous, mut own_links) = (&[][..], 0);
        for at in start..end {
            pattern.prefetch_rows(&queue[at..]);
            let row = pattern.row(queue[at] as usize);
            // The rows of a node come one after the other, and find the same.
            if std::mem::replace(&mut previous, row) != row {
                own_links = 0;
                for &j in row {
                    let Some(state) = states.get_mut(j as usize) else { continue };
                    if *state == UNSEEN {
                        *state = next_level;
                        queue.append_one(j);
                    }
                    own_links += usize::from(*state == next_level);
                }
            }
            links += own_links;
            // Dead ends separate nothing, and chains are eliminated without fill.
            width += usize::from(own_links > 0 && row.len() > 3);
        }
        // Branches that never meet, as in a tree, do not fill each other.
        let meetings = links - (queue.len() - end);
        widths.append_one(width.min(2 * meetings));
        start = end;
    }
}

/// Levels bend around their root, so the widest overstates a flat cut and the mean understates it.
fn level_width(widths: &[usize]) -> f64 {
    let mean = widths.iter().sum::<usize>() as f64 / widths.len() as f64;
    (widths.iter().copied().max().unwrap_or(0) as f64 * mean).sqrt()
}

fn dissection_cost(vertices: f64, widths: &[usize], natural: f64) -> (f64, f64) {
    let widest = widths.iter().copied().max().unwrap_or(0);

    // A long domain is a row of compact ones, each as long as the search needs to fill it.
    let rise = widths.iter().take_while(|&&width| 2 * width < widest).count() + 1;
    let pieces = (widths.len() as f64 / (4 * rise) as f64).max(1.0);
    let s = level_width(widths).min(natural);
    let flops = (20.0 * pieces * s.powi(3)).min(vertices * s * s);
    let entries = (20.0 * pieces * s * s + 4.0 * vertices * (s + 1.0).log2()).min(vertices * s);
    (flops, entries)
}
