//! Undirected graphs of matrices, and permutations of their vertices.

use std::ops::Range;

use rayon::prelude::*;
use sparsum_matrix::memory::{Collect, Grow};
use sparsum_matrix::parallel::{self, Grain};
use sparsum_matrix::{Csr, Scalar, memory};

const ROWS_PER_TASK: usize = 1 << 13;

/// The places of a matrix's entries, without their values.
#[derive(Clone, Copy)]
pub struct Pattern<'a> {
    /// Where each row starts, and then where the last one ends.
    pub offsets: &'a [usize],
    /// The column of each entry.
    pub columns: &'a [u32],
}

impl<'a> Pattern<'a> {
    /// That of a matrix.
    pub fn of<T: Scalar>(a: &'a Csr<T>) -> Self {
        Self { offsets: a.offsets(), columns: a.columns() }
    }

    /// The number of rows.
    pub fn rows(self) -> usize {
        self.offsets.len() - 1
    }

    /// The columns of a row.
    #[inline]
    pub fn row(self, row: usize) -> &'a [u32] {
        &self.columns[self.offsets[row]..self.offsets[row + 1]]
    }

    /// For a search that is at the front of this queue, whose rows lie all over the matrix.
    #[inline(always)]
    pub fn prefetch_rows(self, queue: &[u32]) {
        if let Some(&[near, .., far]) = queue.get(6..14) {
            memory::prefetch(&self.offsets[far as usize..][..1], 0);
            memory::prefetch(self.row(near as usize), 0);
        }
    }

    /// Whether every entry of the square part has a mirror, by a 64-bit checksum in which the two cancel.
    pub fn is_symmetric(self) -> bool {
        let term = |i: u32, j: u32| {
            mix(u64::from(i.min(j)) << 32 | u64::from(i.max(j)))
                .wrapping_mul(i.cmp(&j) as i64 as u64)
        };
        let n = self.rows();
        let of_task = |start: usize| {
            let of_row = |i: usize| {
                self.row(i)
                    .iter()
                    .filter(|&&j| j < n as u32)
                    .fold(0, |sum: u64, &j| sum.wrapping_add(term(i as u32, j)))
            };
            (start..n.min(start + ROWS_PER_TASK)).map(of_row).fold(0, u64::wrapping_add)
        };
        parallel::map((0..n).step_by(ROWS_PER_TASK), Grain::Small, of_task)
            .into_iter()
            .fold(0, u64::wrapping_add)
            == 0
    }

    /// The number of entries beyond which a row would spoil an ordering rather than guide it.
    pub fn dense_row_length(self) -> usize {
        (10 * self.rows().isqrt()).min(40 * self.columns.len() / self.rows().max(1)).max(40)
    }
}

/// Adjacency lists, with every edge in both directions and no loops.
pub struct Graph {
    /// Where each list starts, and then where the last one ends.
    pub offsets: Vec<usize>,
    /// The lists, end to end.
    pub targets: Vec<u32>,
}

impl Graph {
    /// The graph of `A + Aᵀ`, with sorted lists. Columns beyond the last row are ignored.
    pub fn symmetrized(a: Pattern) -> Self {
        let n = a.rows();
        let edges = |i: usize| a.row(i).iter().filter(move |&&j| j as usize != i && j < n as u32);
        let lacks_mirror = |i: usize, j: u32| a.row(j as usize).binary_search(&(i as u32)).is_err();
        let of_row =
            |i| edges(i).filter(move |&&j| lacks_mirror(i, j)).map(move |&j| (j, i as u32));
        let of_task =
            |start: usize| (start..n.min(start + ROWS_PER_TASK)).flat_map(of_row).into_vec();
        // Looking for each entry's mirror jumps all over the matrix, and most patterns have them all.
        let firsts = (0..if a.is_symmetric() { 0 } else { n }).step_by(ROWS_PER_TASK);
        let tasks = parallel::map(firsts, Grain::Small, of_task);
        let mut mirrors = tasks.into_iter().flatten().into_vec();
        mirrors.par_sort_unstable();

        let of_piece = |rows: Range<usize>| {
            let [first, end] = [rows.start, rows.end]
                .map(|row| mirrors.partition_point(|edge| (edge.0 as usize) < row));
            let mut targets =
                memory::with_capacity(a.offsets[rows.end] - a.offsets[rows.start] + end - first);
            let (mut ends, mut mirrors) = (
                memory::with_capacity(rows.len()),
                mirrors[first..end].chunk_by(|a, b| a.0 == b.0).peekable(),
            );
            for i in rows {
                let start = targets.len();
                targets.extend(edges(i));
                if let Some(added) = mirrors.next_if(|added| added[0].0 as usize == i) {
                    targets.extend(added.iter().map(|edge| edge.1));
                    targets[start..].sort();
                }
                ends.push(targets.len());
            }
            (ends, targets)
        };
        Self::joined(parallel::map(pieces(n, a.columns.len()), Grain::Small, of_piece))
    }

    /// The graph of consecutive runs of vertices, each given by the ends of its lists and by those lists.
    pub fn joined(runs: Vec<(Vec<usize>, Vec<u32>)>) -> Self {
        let mut offsets =
            memory::with_capacity(runs.iter().map(|run| run.0.len()).sum::<usize>() + 1);
        offsets.push(0);
        for (ends, _) in &runs {
            let start = offsets[offsets.len() - 1];
            offsets.extend(ends.iter().map(|end| start + end));
        }
        let targets = memory::concatenated(&runs.iter().map(|run| &run.1[..]).into_vec());
        Self { offsets, targets }
    }

    /// The number of vertices.
    pub fn vertices(&self) -> usize {
        self.offsets.len() - 1
    }

    /// The list of a vertex.
    #[inline]
    pub fn neighbors(&self, vertex: u32) -> &[u32] {
        &self.targets[self.offsets[vertex as usize]..self.offsets[vertex as usize + 1]]
    }

    /// The adjacency matrix.
    pub fn pattern(&self) -> Pattern<'_> {
        Pattern { offsets: &self.offsets, columns: &self.targets }
    }
}

/// Cuts `count` items with so many `entries` in all into runs for threads, whatever their number.
pub fn pieces(count: usize, entries: usize) -> impl Iterator<Item = Range<usize>> + Clone {
    let length = count.div_ceil((entries >> 16).clamp(1, 32).max(entries >> 28)).max(1);
    (0..count).step_by(length).map(move |start| start..count.min(start + length))
}

/// The same with one run for each thread, for work whose result does not depend on the runs, and whose
/// scratch is as long as all items.
pub fn thread_shares(count: usize, entries: usize) -> impl Iterator<Item = Range<usize>> + Clone {
    let threads = rayon::current_num_threads();
    let length = count.div_ceil((entries >> 15).clamp(1, threads).max(entries >> 28)).max(1);
    (0..count).step_by(length).map(move |start| start..count.min(start + length))
}

/// A value for each row, found in parallel.
pub fn of_rows<V: Send + Clone + Default>(a: Pattern, value: impl Fn(usize) -> V + Sync) -> Vec<V> {
    tabulate(a.rows(), a.columns.len(), value)
}

/// The same for `count` items that take about as long as so many entries.
pub fn tabulate<V: Send + Clone + Default>(
    count: usize,
    entries: usize,
    value: impl Fn(usize) -> V + Sync,
) -> Vec<V> {
    let (mut values, rows) = (memory::filled(V::default(), count), pieces(count, entries));
    let parts = memory::cut(&mut values, rows.clone().map(|rows| rows.len()));
    parallel::for_each(rows.zip(parts), Grain::One, |(rows, values)| {
        values.iter_mut().zip(rows).for_each(|(slot, row)| *slot = value(row));
    });
    values
}

/// A word whose bits each depend on all of this one's.
#[inline]
pub fn mix(word: u64) -> u64 {
    let mut x = word.wrapping_add(0x9E37_79B9_7F4A_7C15);
    for factor in [0xbf58_476d_1ce4_e5b9, 0x94d0_49bb_1331_11eb] {
        x = (x ^ x >> 31).wrapping_mul(factor);
    }
    x ^ x >> 31
}

/// The position of each item in `order`.
pub fn inverse(order: &[u32]) -> Vec<u32> {
    let mut position = memory::zeroed(order.len());
    for (at, &item) in order.iter().enumerate() {
        position[item as usize] = at as u32;
    }
    position
}

/// Items sorted into numbered lists.
pub struct Buckets<T> {
    offsets: Vec<usize>,
    items: Vec<T>,
}

impl<T: Copy> Buckets<T> {
    /// A stable counting sort of `(bucket, item)` pairs.
    pub fn new(count: usize, blank: T, pairs: impl Iterator<Item = (usize, T)> + Clone) -> Self {
        // Counts sit two places on, so that the cursors end up as the offsets.
        let mut offsets = memory::zeroed::<usize>(count + 2);
        pairs.clone().for_each(|(bucket, _)| offsets[bucket + 2] += 1);
        for bucket in 2..count + 2 {
            offsets[bucket] += offsets[bucket - 1];
        }
        let mut items = memory::with_capacity(offsets[count + 1]);
        items.set_length(offsets[count + 1], blank);
        pairs.for_each(|(bucket, item)| {
            items[offsets[bucket + 1]] = item;
            offsets[bucket + 1] += 1;
        });
        offsets.pop();
        Self { offsets, items }
    }

    /// Lists of the given lengths, which are yet to be filled.
    pub fn shaped(lengths: impl Iterator<Item = usize>) -> Self
    where
        T: bytemuck::Zeroable,
    {
        let mut offsets = vec![0];
        lengths.for_each(|length| offsets.append_one(offsets[offsets.len() - 1] + length));
        Self { items: memory::zeroed(offsets[offsets.len() - 1]), offsets }
    }

    /// Calls `fill` on each list, in parallel.
    pub fn fill(&mut self, fill: impl Fn(usize, &mut [T]) + Sync)
    where
        T: Send,
    {
        let (offsets, runs) = (&self.offsets, pieces(self.offsets.len() - 1, self.items.len()));
        let parts = memory::cut(
            &mut self.items,
            runs.clone().map(|run| offsets[run.end] - offsets[run.start]),
        );
        parallel::for_each(runs.zip(parts), Grain::One, |(run, mut items)| {
            for list in run {
                let length = offsets[list + 1] - offsets[list];
                fill(list, items.split_off_mut(..length).expect("the lists fill the items"));
            }
        });
    }

    /// The items of one list.
    #[inline]
    pub fn get(&self, bucket: usize) -> &[T] {
        &self.items[self.offsets[bucket]..self.offsets[bucket + 1]]
    }

    /// Those of consecutive lists.
    pub fn run(&self, buckets: Range<usize>) -> &[T] {
        &self.items[self.offsets[buckets.start]..self.offsets[buckets.end]]
    }

    /// All items, list by list.
    pub fn items(&self) -> &[T] {
        &self.items
    }
}
