//! The elimination tree and the length of each column of the factor, in nearly linear time.
//! Gilbert, Ng and Peyton, "An efficient algorithm to compute row and column counts for sparse
//! Cholesky factorization", 1994.

use std::ops::Range;
use std::sync::Mutex;

use sparsum_graph::{Buckets, Graph, NONE, inverse, tabulate};
use sparsum_matrix::memory::{self, Collect, Grow};
use sparsum_matrix::parallel::{self, Grain};

use super::postorder::postorder;
use crate::frontal::spares::lock;

/// Columns are numbered in a postorder of the tree. Each stands for as many as its vertex weighs.
pub struct EliminationTree {
    /// The vertex of each column.
    pub order: Vec<u32>,
    pub parent: Vec<u32>,
    pub weights: Vec<u32>,
    /// The entries in each column of the factor, the diagonal included.
    pub counts: Vec<u32>,
}

impl EliminationTree {
    pub fn new(graph: &Graph, weights: &[u32], order: &[u32]) -> Self {
        let picked = |values: &[u32], places: &[u32]| {
            tabulate(places.len(), 4 * places.len(), |at| values[places[at] as usize])
        };
        let (permuted, weights) =
            rayon::join(|| Permuted::new(graph, order), || picked(weights, order));
        let parent = parents(&permuted, order.len());
        let post = postorder(&parent, 0..order.len() as u32);
        let counted = || {
            let renamed = inverse(&post);
            let rename = |node: u32| renamed.get(node as usize).copied().unwrap_or(NONE);
            let parent = post.iter().map(|&node| rename(parent[node as usize])).into_vec();
            (column_counts(&permuted, &weights, &post, &parent), parent)
        };
        let ((counts, parent), [order, weights]) =
            rayon::join(counted, || [order, &weights].map(|values| picked(values, &post)));
        Self { order, parent, weights, counts }
    }

    /// The additions and multiplications of a real Cholesky factorisation.
    pub fn flops(&self) -> f64 {
        let of_column = |(&count, &weight): (&u32, &u32)| {
            (count - weight + 1..=count).map(|rows| f64::from(rows).powi(2))
        };
        self.counts.iter().zip(&self.weights).flat_map(of_column).sum()
    }
}

/// The graph in the order of elimination, which threads prepare for the two sequential passes. Each
/// list starts with the number of earlier neighbours and the earliest of all, and has the earlier ones first.
struct Permuted(Buckets<u32>);

impl Permuted {
    fn new(graph: &Graph, order: &[u32]) -> Self {
        let position = inverse(order);
        let mut lists = Buckets::shaped(order.iter().map(|&v| graph.neighbors(v).len() + 2));
        lists.fill(|column, list| {
            let (mut front, mut back) = (2, list.len() - 1);
            for other in graph.neighbors(order[column]).iter().map(|&v| position[v as usize]) {
                (list[front], list[back]) = (other, other);
                let is_earlier = usize::from((other as usize) < column);
                (front, back) = (front + is_earlier, back + is_earlier - 1);
            }
            list[0] = front as u32 - 2;
            list[1] = list[2..front].iter().copied().fold(column as u32, u32::min);
        });
        Self(lists)
    }

    /// The earlier and the later neighbours.
    fn around(&self, column: u32) -> (&[u32], &[u32]) {
        let list = self.0.get(column as usize);
        list[2..].split_at(list[0] as usize)
    }

    fn earliest(&self, column: usize) -> u32 {
        self.0.get(column)[1]
    }
}

/// Threads take subtrees of up to this share of the columns, unless they are too small to matter.
const PIECES: usize = 64;
const FEWEST_COLUMNS: usize = if cfg!(test) { 2 } else { 256 };

/// The largest runs that are small enough, where each column ends one that starts at `start` of it.
fn independent_runs(n: usize, start: impl Fn(usize) -> usize) -> Vec<Range<usize>> {
    let (mut runs, mut end) = (Vec::new(), n);
    while end > 0 {
        let run = start(end - 1)..end;
        end = if run.len() > (n / PIECES).max(4 * FEWEST_COLUMNS) { end - 1 } else { run.start };
        runs.append_all((end == run.start && run.len() >= FEWEST_COLUMNS).then_some(run));
    }
    runs.reverse();
    runs
}

/// The part of an array for each run.
fn parts<'a, T>(values: &'a mut [T], runs: &[Range<usize>]) -> impl Iterator<Item = &'a mut [T]> {
    let ends = [0].into_iter().chain(runs.iter().map(|run| run.end));
    let lengths = runs.iter().zip(ends).flat_map(|(run, before)| [run.start - before, run.len()]);
    memory::cut(values, lengths.into_vec()).into_iter().skip(1).step_by(2)
}

/// The columns that lie in no run, in the stretches before each and after the last.
fn gaps(n: usize, runs: &[Range<usize>]) -> impl Iterator<Item = Range<usize>> {
    let (ends, starts) = (runs.iter().map(|run| run.end), runs.iter().map(|run| run.start));
    [0].into_iter().chain(ends).zip(starts.chain([n])).map(|(start, end)| start..end)
}

fn parents(graph: &Permuted, n: usize) -> Vec<u32> {
    // The start of the shortest run that ends in each column and has no neighbour before it.
    let mut starts = memory::zeroed::<u32>(n);
    for column in 0..n {
        let (earliest, mut start) = (graph.earliest(column), column as u32);
        while earliest < start {
            start = starts[start as usize - 1];
        }
        starts[column] = start;
    }
    let link = |columns: Range<usize>, first: usize, parent: &mut [u32], shortcut: &mut [u32]| {
        for column in columns.map(|column| column as u32) {
            for mut node in graph.around(column).0.iter().copied() {
                while node < column {
                    let next = std::mem::replace(&mut shortcut[node as usize - first], column);
                    if next == NONE {
                        parent[node as usize - first] = column;
                    }
                    node = next;
                }
            }
        }
    };
    let (mut parent, mut shortcut) = (memory::filled(NONE, n), memory::filled(NONE, n));
    let runs = independent_runs(n, |column| starts[column] as usize);
    let pieces = runs.iter().zip(parts(&mut parent, &runs).zip(parts(&mut shortcut, &runs)));
    parallel::for_each(pieces, Grain::One, |(run, (parent, shortcut))| {
        link(run.clone(), run.start, parent, shortcut)
    });
    gaps(n, &runs).for_each(|columns| link(columns, 0, &mut parent, &mut shortcut));
    parent
}

/// Each row of the factor is a subtree. It adds its weight at its leaves, and takes it away where their
/// paths meet and above its root, so that sums over descendants count the rows through a column.
struct Counter<'a> {
    /// Those of the columns from `first` on.
    counts: &'a mut [i32],
    ancestor: &'a mut [u32],
    first: usize,
    /// The last column and the last leaf of each row, which keeps its number from before the postorder.
    /// Those of other subtrees count as none.
    last: &'a mut [[u32; 2]],
}

impl Counter<'_> {
    /// Notes an entry in a column with these descendants. Tells whether it is the row's first.
    #[inline]
    fn note(&mut self, (row, weight): (u32, i32), subtree: Range<u32>, is_counted: bool) -> bool {
        let ([entry, leaf], column) = (&mut self.last[row as usize], subtree.end - 1);
        let previous = std::mem::replace(entry, column);
        let is_first = !(self.first as u32..column).contains(&previous);
        if is_first || previous < subtree.start {
            self.counts[column as usize - self.first] += weight * i32::from(!is_counted);
            let mut node = std::mem::replace(leaf, column) as usize;
            if !is_first {
                while self.ancestor[node - self.first] as usize != node {
                    let above =
                        self.ancestor[self.ancestor[node - self.first] as usize - self.first];
                    (self.ancestor[node - self.first], node) = (above, above as usize);
                }
                self.counts[node - self.first] -= weight;
            }
        }
        is_first
    }

    /// Hands a finished column's count to its parent, if this counter has that.
    fn finish(&mut self, column: usize, weight: i32, parent: u32) {
        if (parent as usize) < self.first + self.counts.len() {
            self.ancestor[column - self.first] = parent;
            self.counts[parent as usize - self.first] += self.counts[column - self.first] - weight;
        }
    }
}

/// Threads count subtrees, each of which is then a single leaf in the rows that it touches.
fn column_counts(graph: &Permuted, weights: &[u32], post: &[u32], parent: &[u32]) -> Vec<u32> {
    let n = post.len();
    let mut first_descendant: Vec<u32> = (0..n as u32).into_vec();
    let (mut ancestor, mut counts) = (memory::copied(&first_descendant), memory::zeroed::<i32>(n));
    for (column, &above) in parent.iter().enumerate().filter(|link| *link.1 != NONE) {
        first_descendant[above as usize] =
            first_descendant[above as usize].min(first_descendant[column]);
    }
    let (weight, subtree) = (
        |row: u32| weights[row as usize] as i32,
        |column: usize| first_descendant[column]..column as u32 + 1,
    );
    let count = |counter: &mut Counter, columns: Range<usize>, touched: &mut dyn FnMut(u32)| {
        for column in columns {
            counter.counts[column - counter.first] +=
                weight(post[column]) * i32::from(subtree(column).len() == 1);
            for &row in graph.around(post[column]).1 {
                if counter.note((row, weight(row)), subtree(column), false) {
                    touched(row);
                }
            }
            counter.finish(column, weight(post[column]), parent[column]);
        }
    };
    let (runs, idle) =
        (independent_runs(n, |column| first_descendant[column] as usize), Mutex::new(Vec::new()));
    let pieces = runs.iter().zip(parts(&mut counts, &runs).zip(parts(&mut ancestor, &runs)));
    let touched = parallel::map(pieces, Grain::One, |(run, (counts, ancestor))| {
        let spare = lock(&idle).pop();
        let (mut last, mut rows) =
            (spare.unwrap_or_else(|| memory::filled([NONE; 2], n)), Vec::new());
        let root = post[run.end - 1];
        // A row's number is above the root's only if it is an ancestor.
        let touched = &mut |row: u32| rows.append_all((row > root).then_some(row));
        count(
            &mut Counter { counts, ancestor, first: run.start, last: &mut last },
            run.clone(),
            touched,
        );
        lock(&idle).push(last);
        rows
    });
    let mut last = memory::filled([NONE; 2], n);
    let mut counter =
        Counter { counts: &mut counts, ancestor: &mut ancestor, first: 0, last: &mut last };
    for (at, columns) in gaps(n, &runs).enumerate() {
        count(&mut counter, columns, &mut |_| ());
        if let Some(root) = runs.get(at).map(|run| run.end - 1) {
            touched[at]
                .iter()
                .for_each(|&row| _ = counter.note((row, weight(row)), subtree(root), true));
            counter.finish(root, weight(post[root]), parent[root]);
        }
    }
    counts.into_iter().map(|count| count as u32).into_vec()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use sparsum_matrix::Csr;

    use super::*;
    use sparsum_graph::Pattern;

    #[test]
    fn the_tree_and_the_counts_agree_with_plain_elimination() {
        for n in 1..200usize {
            let row = |i: usize| BTreeSet::from([(i * i + 3) % n, (7 * i + n / 2) % n]);
            let rows = (0..n).map(|i| row(i).into_iter().map(|j| (j, 1.0)));
            let graph = Graph::symmetrized(Pattern::of(&Csr::from_rows(n, rows).unwrap()));
            let weights = Vec::from_iter((0..n as u32).map(|v| 1 + v % 3));
            let order = match n % 2 {
                0 => Vec::from_iter((0..n as u32).rev()),
                _ => sparsum_graph::minimum_degree(&graph).unwrap(),
            };
            let tree = EliminationTree::new(&graph, &weights, &order);
            let position = inverse(&tree.order);
            let mut below = vec![BTreeSet::new(); n];
            for j in 0..n {
                let mut rows = std::mem::take(&mut below[j]);
                rows.extend(graph.neighbors(tree.order[j]).iter().map(|&v| position[v as usize]));
                rows.retain(|&i| i as usize > j);
                let weight = |i: &u32| weights[tree.order[*i as usize] as usize];
                assert_eq!(tree.counts[j], rows.iter().chain([&(j as u32)]).map(weight).sum());
                assert_eq!(tree.parent[j], rows.first().copied().unwrap_or(NONE));
                if let Some(&parent) = rows.first() {
                    below[parent as usize].extend(rows);
                }
            }
        }
    }
}
