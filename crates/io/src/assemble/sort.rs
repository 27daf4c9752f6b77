//! A stable parallel counting sort of entries by row.
//!
//! Each thread owns a range of rows and picks their entries from the whole input, so nothing is
//! shared and no scratch memory is needed. Files are mostly ordered, which lets a thread skip
//! the blocks of input whose indices miss its range.

use std::ops::Range;

use rayon::prelude::*;

use super::rows::{Band, PARALLEL_ENTRIES};
use super::{Rows, StoredSymmetry};
use crate::error::Result;
use crate::matrix::Value;
use crate::memory;

const BLOCK: usize = 1 << 12;

/// Entries in any order. Unless `symmetry` is general, each also stands for its mirror image.
pub(super) struct Unsorted<'a, T> {
    pub rows: &'a [u32],
    pub columns: &'a [u32],
    pub values: &'a [T],
    pub symmetry: StoredSymmetry,
}

impl<T: Value> Unsorted<'_, T> {
    /// Groups the entries into `rows` rows, each in the order of the input.
    pub fn by_row(&self, rows: usize) -> Result<Rows<T>> {
        let reaches = self.reaches();

        let mut offsets: Vec<usize> = memory::zeroed(rows + 1)?;
        let threads = rayon::current_num_threads().min(self.rows.len() / PARALLEL_ENTRIES + 1);
        let share = rows.div_ceil(threads).max(1);
        offsets[1..].par_chunks_mut(share).enumerate().for_each(|(part, counts)| {
            let owned = part * share..part * share + counts.len();
            self.visit(&reaches, owned, |row, _, _| counts[row] += 1);
        });
        let mut entries = 0;
        for offset in &mut offsets {
            entries += *offset;
            *offset = entries;
        }

        memory::ensure(entries, size_of::<u32>() + size_of::<T>())?;
        let (columns, values) = (memory::zeroed(entries)?, memory::zeroed(entries)?);
        let mut sorted = Rows { offsets, columns, values };
        sorted.bands().into_par_iter().for_each(|band| self.scatter(&reaches, band));
        // Each start served as a cursor, and has become the start of the next row.
        sorted.offsets.rotate_right(1);
        sorted.offsets[0] = 0;
        Ok(sorted)
    }

    /// Puts the band's entries in place. Each waits in a short queue while its place is fetched.
    fn scatter(&self, reaches: &[Range<usize>], band: Band<T>) {
        const DELAY: usize = 32;
        let Band { rows, base, starts, columns, values } = band;
        let (columns_start, values_start) = (columns.as_ptr(), values.as_ptr());
        let mut put = |(place, column, value): (usize, u32, T)| {
            if let Some((to_column, to_value)) = columns.get_mut(place).zip(values.get_mut(place)) {
                (*to_column, *to_value) = (column, value);
            }
        };
        let (mut queue, mut turn) = ([(usize::MAX, 0, T::ZERO); DELAY], 0);
        self.visit(
            reaches,
            rows,
            #[inline(always)]
            |row, column, value| {
                let place = starts[row] - base;
                starts[row] += 1;
                prefetch(columns_start.wrapping_add(place));
                prefetch(values_start.wrapping_add(place));
                put(std::mem::replace(&mut queue[turn % DELAY], (place, column, value)));
                turn += 1;
            },
        );
        queue.into_iter().for_each(put);
    }

    /// For each block, the rows that it may add to.
    fn reaches(&self) -> Vec<Range<usize>> {
        let blocks = self.rows.par_chunks(BLOCK).zip(self.columns.par_chunks(BLOCK));
        let reach = |(rows, columns): (&[u32], &[u32])| {
            let mirrored = if self.symmetry == StoredSymmetry::General { &[] } else { columns };
            let widen = |(low, high): (u32, u32), &row: &u32| (low.min(row), high.max(row));
            let (low, high) = rows.iter().chain(mirrored).fold((u32::MAX, 0), widen);
            low as usize..high as usize + 1
        };
        blocks.with_min_len(PARALLEL_ENTRIES / BLOCK).map(reach).collect()
    }

    /// Calls `take(row - owned.start, column, value)` for each entry of the `owned` rows.
    #[inline(always)]
    fn visit(
        &self,
        reaches: &[Range<usize>],
        owned: Range<usize>,
        mut take: impl FnMut(usize, u32, T),
    ) {
        let mirrored = self.symmetry != StoredSymmetry::General;
        let local = |row: u32| (row as usize).wrapping_sub(owned.start);
        let mut picked = [0u16; 2 * BLOCK];
        for (block, reach) in reaches.iter().enumerate() {
            if reach.end <= owned.start || owned.end <= reach.start {
                continue;
            }
            let span = block * BLOCK..self.rows.len().min((block + 1) * BLOCK);
            let (rows, columns) = (&self.rows[span.clone()], &self.columns[span.clone()]);
            let values = &self.values[span];
            if owned.start <= reach.start && reach.end <= owned.end {
                for ((&row, &column), &value) in rows.iter().zip(columns).zip(values) {
                    take(local(row), column, value);
                    if mirrored && row != column {
                        take(local(column), row, self.symmetry.mirror(value));
                    }
                }
                continue;
            }

            // Picking first, without a branch to mispredict, lets the cache misses overlap.
            let mut count = 0;
            for (entry, (&row, &column)) in (0..).zip(rows.iter().zip(columns)) {
                picked[count] = entry << 1;
                count += usize::from(local(row) < owned.len());
                picked[count] = entry << 1 | 1;
                count += usize::from(mirrored & (row != column) & (local(column) < owned.len()));
            }
            for &pick in &picked[..count] {
                let entry = usize::from(pick >> 1);
                let (row, column, value) = (rows[entry], columns[entry], values[entry]);
                match pick & 1 {
                    0 => take(local(row), column, value),
                    _ => take(local(column), row, self.symmetry.mirror(value)),
                }
            }
        }
    }
}

#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch is harmless at any address, and every x86-64 processor has it.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(address.cast());
    }
}
