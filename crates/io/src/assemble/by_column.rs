//! Between compressed columns and compressed rows, with no second copy of the values.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use rayon::prelude::*;
use sparsum_matrix::{Csr, Scalar};

use super::Rows;
use super::rows::{PARALLEL_ENTRIES, check_indices, check_offsets};
use crate::error::Result;
use crate::matrix::Value;
use crate::memory;

/// The values that are moved at a time.
const BLOCK: usize = 1 << 17;

/// The pattern of a transpose.
struct Turned {
    offsets: Vec<usize>,
    indices: Vec<u32>,
}

impl Turned {
    /// Each thread takes some neighbouring lines, and has its own stretch of every new line to fill.
    fn of(old_offsets: &[usize], old_indices: &[u32], across: usize) -> Result<Self> {
        let (lines, entries) = (old_offsets.len() - 1, old_indices.len());
        // Each needs a cursor for every new line.
        let count =
            rayon::current_num_threads().min(entries / PARALLEL_ENTRIES.max(4 * across)).max(1);
        let start = |share: usize| match share == count {
            true => lines,
            false => {
                old_offsets[..lines].partition_point(|&offset| offset < entries / count * share)
            }
        };
        let shares: Vec<Range<usize>> =
            (0..count).map(|share| start(share)..start(share + 1)).collect();
        let tally = |lines: &Range<usize>| {
            let mut counts: Vec<usize> = memory::zeroed(across)?;
            old_indices[old_offsets[lines.start]..old_offsets[lines.end]]
                .iter()
                .for_each(|&index| counts[index as usize] += 1);
            Ok(counts)
        };
        let mut cursors = shares.par_iter().map(tally).collect::<Result<Vec<_>>>()?;
        let (mut offsets, mut total): (Vec<usize>, _) = (memory::zeroed(across + 1)?, 0);
        for line in 0..across {
            cursors.iter_mut().for_each(|next| total += std::mem::replace(&mut next[line], total));
            offsets[line + 1] = total;
        }
        let mut indices: Vec<u32> = memory::zeroed(entries)?;
        // SAFETY: an atomic has the layout of its integer, and the vector is borrowed for as long.
        let places = unsafe { &*(std::ptr::from_mut(&mut indices[..]) as *const [AtomicU32]) };
        (shares, cursors).into_par_iter().for_each(|(lines, mut next)| {
            for line in lines {
                for &index in &old_indices[old_offsets[line]..old_offsets[line + 1]] {
                    places[next[index as usize]].store(line as u32, Relaxed);
                    next[index as usize] += 1;
                }
            }
        });
        Ok(Self { offsets, indices })
    }
}

/// A matrix whose values come column by column, after its pattern.
pub(crate) struct CompressedColumns<T> {
    row_indices: Vec<u32>,
    rows: Rows<T>,
}

impl<T: Value> CompressedColumns<T> {
    /// Indices past the last offset are spare room, and are dropped.
    pub fn new(offsets: &[usize], mut row_indices: Vec<u32>, rows: usize) -> Result<Self> {
        check_offsets(offsets, row_indices.len())?;
        row_indices.truncate(offsets[offsets.len() - 1]);
        check_indices(&row_indices, rows, "row")?;
        let Turned { offsets, indices } = Turned::of(offsets, &row_indices, rows)?;
        let values = memory::zeroed(indices.len())?;
        Ok(Self { row_indices, rows: Rows { offsets, columns: indices, values } })
    }

    pub fn entries(&self) -> usize {
        self.row_indices.len()
    }

    /// Takes one part of every value: `read` fills its buffer with the next ones, and `set` stores each.
    pub fn fill<P: bytemuck::Pod + Sync>(
        &mut self,
        mut read: impl FnMut(&mut [P]) -> Result<()>,
        set: impl Fn(&mut T, P) + Sync,
    ) -> Result<()> {
        let Rows { offsets, values, .. } = &mut self.rows;
        let mut next = sparsum_matrix::memory::copied(offsets);
        let (mut ready, mut coming, mut waiting) = (Vec::new(), Vec::new(), &[][..]);
        // One block is read while the one before is stored.
        for block in self.row_indices.chunks(BLOCK).chain([&[][..]]) {
            coming.resize(block.len(), P::zeroed());
            rayon::in_place_scope(|scope| {
                scope.spawn(|_| {
                    for (&row, &part) in <[u32]>::iter(waiting).zip(&ready) {
                        set(&mut values[next[row as usize]], part);
                        next[row as usize] += 1;
                    }
                });
                read(&mut coming)
            })?;
            (ready, coming, waiting) = (coming, ready, block);
        }
        Ok(())
    }

    pub fn into_rows(self) -> Rows<T> {
        self.rows
    }
}

/// A matrix with sorted rows, to be written column by column.
pub(crate) struct ByColumn<'a, T> {
    a: &'a Csr<T>,
    pub offsets: Vec<usize>,
    pub row_indices: Vec<u32>,
}

impl<'a, T: Scalar> ByColumn<'a, T> {
    pub fn new(a: &'a Csr<T>) -> Result<Self> {
        let Turned { offsets, indices } = Turned::of(a.offsets(), a.columns(), a.cols())?;
        Ok(Self { a, offsets, row_indices: indices })
    }

    pub fn values(&self) -> impl Iterator<Item = T> {
        let (mut next, values) =
            (sparsum_matrix::memory::copied(self.a.offsets()), self.a.values());
        self.row_indices.iter().map(move |&row| {
            next[row as usize] += 1;
            values[next[row as usize] - 1]
        })
    }
}
