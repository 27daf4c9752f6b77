//! Groups the rows that have the same neighbours, as the unknowns of a node do: their graph is far
//! smaller to order and to analyse. Ashcraft, "Compressed graphs and the minimum degree algorithm", 1995.
//!
//! Rows that stand side by side need only touch the same nodes, since entries that cancel to zero are
//! seldom stored.

use std::ops::Range;

use sparsum_matrix::memory::{self, Collect, Grow};
use sparsum_matrix::parallel::{self, Grain};

use super::scramble;
use crate::graph::{Buckets, Graph, Pattern, mix, of_rows, thread_shares};

const LARGEST_NODE: usize = 6;
/// Smaller graphs take no time to order, and minimum degree knows nothing of weights.
const FEWEST_ROWS: usize = 20_000;
const SAMPLES: u32 = 256;
/// On average, a row must touch this share of the nodes that its node touches, and fill this share
/// of its places in them.
const SHARED: f64 = 0.95;
const FILLED: f64 = 0.6;

/// The groups of the rows of a matrix.
pub struct Supervariables {
    /// Joins two groups if `A + Aᵀ` joins any of their rows.
    pub graph: Graph,
    /// The number of rows in each group.
    pub weights: Vec<u32>,
    /// The group of each row.
    pub group_of: Vec<u32>,
    /// The rows of each group.
    pub members: Buckets<u32>,
}

impl Supervariables {
    /// Each row that `is_apart` is a group of its own.
    pub fn find(a: Pattern, is_apart: &[bool]) -> Self {
        let (n, symmetrized) = (a.rows(), (!a.is_symmetric()).then(|| Graph::symmetrized(a)));
        let a = symmetrized.as_ref().map_or(a, Graph::pattern);
        let mut sizes = (2..=LARGEST_NODE).rev().filter(|&size| n.is_multiple_of(size));
        let mut hashes = Vec::new();
        let leaders = if n < FEWEST_ROWS {
            (0..n as u32).into_vec()
        } else if let Some(size) = sizes.find(|&size| are_nodes(a, size)) {
            let leader = |i: usize| (i - i % size..i).find(|&j| !is_apart[j] && !is_apart[i]);
            (0..n).map(|i| leader(i).unwrap_or(i) as u32).into_vec()
        } else {
            hashes = of_rows(a, |i| {
                let others = a.row(i).iter().map(|&j| mix(j.into()) * u64::from(j as usize != i));
                if is_apart[i] {
                    mix(!(i as u64))
                } else {
                    others.fold(mix(i as u64), u64::wrapping_add)
                }
            });
            of_rows(a, |i| {
                let mut earlier = a.row(i).iter().copied().take_while(|&j| (j as usize) < i);
                earlier.find(|&j| hashes[j as usize] == hashes[i]).unwrap_or(i as u32)
            })
        };
        let (mut group_of, mut weights) = (leaders, Vec::new());
        for i in 0..n {
            let leader = group_of[i] as usize;
            group_of[i] = if leader == i { weights.len() as u32 } else { group_of[leader] };
            weights.set_length(weights.len() + usize::from(leader == i), 0);
            weights[group_of[i] as usize] += 1;
        }
        let pairs = group_of.iter().zip(0..).map(|(&group, row)| (group as usize, row));
        let members = Buckets::new(weights.len(), 0, pairs);
        let of_piece = |groups: Range<usize>| {
            // One row stands for those with its hash.
            let rows = |group: usize| {
                let all = members.get(group);
                if hashes.is_empty() { all } else { &all[..1] }
            };
            let (mut seen_by, mut ends) = (memory::zeroed::<u32>(weights.len()), Vec::new());
            let room = groups.clone().flat_map(rows).map(|&row| a.row(row as usize).len()).sum();
            let (mut targets, mut end) = (memory::with_capacity(room), 0);
            for group in groups {
                let mark = group as u32 + 1;
                seen_by[group] = mark;
                for row in rows(group).iter().map(|&row| a.row(row as usize)) {
                    targets.set_length(targets.len().max(end + row.len()), 0);
                    for other in row.iter().map(|&j| group_of[j as usize]) {
                        targets[end] = other;
                        end += usize::from(
                            std::mem::replace(&mut seen_by[other as usize], mark) != mark,
                        );
                    }
                }
                ends.append_one(end);
            }
            targets.truncate(end);
            (ends, targets)
        };
        let lists =
            parallel::map(thread_shares(weights.len(), a.columns.len()), Grain::One, of_piece);
        Self { graph: Graph::joined(lists), weights, group_of, members }
    }

    /// Turns an order of the groups into one of the rows.
    pub fn expand(&self, order: &[u32]) -> Vec<u32> {
        let mut rows = memory::with_capacity(self.group_of.len());
        rows.extend(order.iter().flat_map(|&group| self.members.get(group as usize)));
        rows
    }
}

/// Whether runs of `size` rows look like nodes.
fn are_nodes(a: Pattern, size: usize) -> bool {
    let (mut of_nodes, mut of_rows, mut entries) = (0.0, 0.0, 0.0);
    for node in (0..SAMPLES).map(|k| scramble(k) as usize % (a.rows() / size)) {
        let mut around = Vec::new();
        for row in node * size..(node + 1) * size {
            let mut own = a
                .row(row)
                .iter()
                .map(|&j| j as usize / size)
                .filter(|&other| other != node)
                .into_vec();
            entries += own.len() as f64;
            own.dedup();
            of_rows += own.len() as f64;
            around.append_slice(&own);
        }
        around.sort_unstable();
        around.dedup();
        of_nodes += (size * around.len()) as f64;
    }
    of_rows >= SHARED * of_nodes && entries > FILLED * size as f64 * of_nodes
}

#[cfg(test)]
mod tests {
    use super::*;
    use sparsum_matrix::Csr;

    const ROWS: usize = 21_600;

    /// The upper half of a grid 150 nodes wide. `place` numbers a node's unknown, and `is_stored` picks entries.
    fn grid(
        size: usize,
        place: impl Fn(usize, usize) -> usize,
        is_stored: impl Fn(usize) -> bool,
    ) -> Csr<f64> {
        let (points, mut rows) = (ROWS / size, vec![Vec::new(); ROWS]);
        for (p, own) in (0..ROWS).map(|i| (i / size, i % size)) {
            let later = [(p, true), (p + 1, p % 150 < 149), (p + 150, p + 150 < points)];
            for (q, _) in later.into_iter().filter(|near| near.1) {
                let stored = (0..size).filter(|k| is_stored(own * size + k));
                rows[place(p, own)].extend(stored.map(|k| (place(q, k), 1.0)));
            }
        }
        rows.iter_mut().for_each(|row| row.sort_by_key(|entry| entry.0));
        Csr::from_rows(ROWS, rows).unwrap()
    }

    #[test]
    fn nodes_are_found_side_by_side_despite_missing_entries_and_anywhere_without() {
        for size in [1, 2, 3, 6] {
            let thinned = grid(size, |p, k| size * p + k, |entry| entry % 4 != 1);
            let scattered = grid(size, |p, k| k * (ROWS / size) + p, |_| true);
            for (a, stride) in [(thinned, 1), (scattered, ROWS / size)] {
                let mut is_apart = vec![false; ROWS];
                let found = Supervariables::find(Pattern::of(&a), &is_apart);
                assert_eq!(found.weights, vec![size as u32; ROWS / size]);
                let mut around = found.graph.neighbors(151).to_vec();
                around.sort();
                assert_eq!(around, [1, 150, 152, 301]);
                assert!(found.expand(&[0]).into_iter().eq((0..size).map(|k| (k * stride) as u32)));

                is_apart[0] = true;
                let found = Supervariables::find(Pattern::of(&a), &is_apart);
                assert_eq!(found.members.get(0), [0]);
                assert_eq!(found.weights.len(), ROWS / size + usize::from(size > 1));
            }
        }
    }
}
