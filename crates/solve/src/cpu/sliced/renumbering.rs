//! A breadth-first order (Cuthill and McKee, 1969) for a matrix whose neighbouring rows read
//! unrelated parts of a vector. Its product then reads from the first cache, which repays moving
//! the vector there and back.

use rayon::prelude::*;
use sparsum_matrix::{Csr, Scalar, memory};

use super::{WINDOW, longest_first};
use crate::cpu::parallel::{column_range, prefetch};

/// Windows that are looked at to judge an order.
const SAMPLES: usize = 9;
/// Lines of single-precision elements that a window may read and still find in the first cache.
const CACHED_LINES: usize = 600;
/// The least number of rows that one thread orders.
const BLOCK: usize = 1 << 17;

pub struct Renumbering {
    /// The row at each place.
    pub rows: Vec<u32>,
    /// The place of each row.
    pub places: Vec<u32>,
}

impl Renumbering {
    /// A better order, if there is need for one. Each window has its longest rows first.
    pub fn find<T: Scalar>(a: &Csr<T>) -> Option<Self> {
        if a.rows() != a.cols() || a.rows() < BLOCK / 4 || a.entries() < 5 * a.rows() {
            return None;
        }
        let windows = || (1..=SAMPLES).map(|k| k * (a.rows() / WINDOW) / (SAMPLES + 1) * WINDOW);
        let own = |first: usize| &a.columns()[a.offsets()[first]..a.offsets()[first + WINDOW]];
        let lines: usize = windows().map(|first| count_lines(own(first).iter().copied())).sum();
        let entries: usize = windows().map(|first| own(first).len()).sum();
        if lines < (SAMPLES * CACHED_LINES).max(entries / 3) {
            return None;
        }
        // Most links must stay inside a block.
        let reach = |first| column_range(own(first)).map(|end| (end as usize).abs_diff(first));
        let band = windows().flat_map(reach).sum::<usize>() / (2 * SAMPLES);
        let found = Self::in_blocks(a, a.rows().div_ceil(a.rows().div_ceil(BLOCK.max(2 * band))));
        let moved = |first: usize| {
            let rows = found.rows[first..first + WINDOW].iter();
            let columns = rows.flat_map(|&row| &a.columns()[a.span(row as usize)]);
            count_lines(columns.map(|&column| found.places[column as usize]))
        };
        (2 * windows().map(moved).sum::<usize>() < lines).then_some(found)
    }

    fn in_blocks<T: Scalar>(a: &Csr<T>, block: usize) -> Self {
        let block = block.next_multiple_of(WINDOW);
        let (mut rows, mut places) = (memory::zeroed(a.rows()), memory::zeroed(a.rows()));
        let blocks = rows.par_chunks_mut(block).zip(places.par_chunks_mut(block)).enumerate();
        blocks.with_max_len(1).for_each(|(index, (rows, places))| {
            let first = index * block;
            let found = search(a, first, rows.len());
            for (window, found) in rows.chunks_mut(WINDOW).zip(found.chunks(WINDOW)) {
                let length = |place| found.get(place).map_or(0, |&row| a.span(row as usize).len());
                let order = longest_first(&std::array::from_fn(length));
                window.iter_mut().zip(order).for_each(|(row, old)| *row = found[usize::from(old)]);
            }
            (first..)
                .zip(&*rows)
                .for_each(|(place, &row)| places[row as usize - first] = place as u32);
        });
        Self { rows, places }
    }
}

/// The cache lines that hold these single-precision elements.
fn count_lines(columns: impl Iterator<Item = u32>) -> usize {
    let mut lines: Vec<u32> = columns.map(|column| column / 16).collect();
    lines.sort_unstable();
    lines.chunk_by(u32::eq).count()
}

/// The `len` rows from `first` on, breadth first.
fn search<T: Scalar>(a: &Csr<T>, first: usize, len: usize) -> Vec<u32> {
    // The last flag stands for all rows outside, and the last place takes what is not queued.
    let (mut is_new, mut queue) = (vec![true; len + 1], vec![first as u32; len + 1]);
    is_new[len] = false;
    let (mut head, mut tail) = (0, 0);
    let place = |column: u32| (column as usize).wrapping_sub(first).min(len);
    for seed in 0..len {
        queue[tail] = (first + seed) as u32;
        tail += usize::from(std::mem::take(&mut is_new[seed]));
        while head < tail {
            let ahead = |distance: usize| queue[(head + distance).min(tail - 1)] as usize;
            prefetch(a.offsets(), ahead(32));
            let next = a.span(ahead(16));
            prefetch(a.columns(), next.start);
            prefetch(a.columns(), next.end);
            // Flags are cleared afterwards, so that no load here has a store to wait for.
            let old = tail;
            for &column in &a.columns()[a.span(queue[head] as usize)] {
                queue[tail] = column;
                tail += usize::from(is_new[place(column)]);
            }
            queue[old..tail].iter().for_each(|&row| is_new[place(row)] = false);
            head += 1;
        }
    }
    queue.truncate(len);
    queue
}
