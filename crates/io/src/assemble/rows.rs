//! Compressed rows under construction: in range, but perhaps unsorted and with duplicates.

use std::ops::Range;

use rayon::prelude::*;
use sparsum_matrix::Csr;

use crate::Matrix;
use crate::error::{Error, Result, Warning, counted};
use crate::matrix::Value;
use crate::text::number::dimension;

/// Less than this is not worth a thread.
pub(super) const PARALLEL_ENTRIES: usize = 1 << 16;

pub(crate) struct Rows<T> {
    pub offsets: Vec<usize>,
    pub columns: Vec<u32>,
    pub values: Vec<T>,
}

/// Some neighbouring rows, for one thread to change.
pub(super) struct Band<'a, T> {
    pub rows: Range<usize>,
    /// The position of the band's first entry in the whole matrix.
    pub base: usize,
    /// Where each row starts in the whole matrix.
    pub starts: &'a mut [usize],
    pub columns: &'a mut [u32],
    pub values: &'a mut [T],
}

impl<T: Value> Rows<T> {
    pub fn span(&self, row: usize) -> Range<usize> {
        self.offsets[row]..self.offsets[row + 1]
    }

    /// The value at a position, once the rows are sorted.
    pub fn get(&self, row: usize, column: usize) -> Option<T> {
        let span = self.span(row);
        let found = self.columns[span.clone()].binary_search(&(column as u32)).ok()?;
        Some(self.values[span.start + found])
    }

    /// One band for each thread, with about as many entries in each.
    pub(super) fn bands(&mut self) -> Vec<Band<'_, T>> {
        let (rows, entries) = (self.offsets.len() - 1, self.columns.len());
        let count = rayon::current_num_threads().min(entries / PARALLEL_ENTRIES + 1);
        let (mut starts, mut columns, mut values) =
            (&mut self.offsets[..rows], &mut self.columns[..], &mut self.values[..]);
        let mut bands = Vec::new();
        for band in (0..count).rev() {
            let first = starts.partition_point(|&start| start < entries / count * band);
            let base = starts.get(first).map_or(columns.len(), |&start| start);
            bands.push(Band {
                rows: first..starts.len(),
                base,
                starts: starts.split_off_mut(first..).expect("a row of the matrix"),
                columns: columns.split_off_mut(base..).expect("an entry of the matrix"),
                values: values.split_off_mut(base..).expect("an entry of the matrix"),
            });
        }
        bands
    }

    /// Sorts each row by column and sums duplicates, in the order in which they came.
    pub fn canonicalize(&mut self, warnings: &mut Vec<Warning>) {
        if self.bands().into_par_iter().map(Band::sort).reduce(|| false, |a, b| a | b) {
            warnings.extend(self.sum_duplicates());
        }
    }

    fn sum_duplicates(&mut self) -> Option<Warning> {
        let (mut kept, mut start, mut first) = (0, 0, None);
        for row in 0..self.offsets.len() - 1 {
            let (row_start, end) = (kept, self.offsets[row + 1]);
            for entry in start..end {
                let (column, value) = (self.columns[entry], self.values[entry]);
                if kept > row_start && self.columns[kept - 1] == column {
                    self.values[kept - 1] += value;
                    first.get_or_insert((row, column));
                } else {
                    (self.columns[kept], self.values[kept]) = (column, value);
                    kept += 1;
                }
            }
            (start, self.offsets[row + 1]) = (end, kept);
        }
        let count = self.columns.len() - kept;
        self.columns.truncate(kept);
        self.values.truncate(kept);
        self.columns.shrink_to_fit();
        self.values.shrink_to_fit();
        first.map(|first| summed(count, first))
    }

    /// Checks, sorts and wraps rows that come straight from a file.
    pub fn into_checked(mut self, cols: usize, warnings: &mut Vec<Warning>) -> Result<Matrix> {
        check_offsets(&self.offsets, self.columns.len().min(self.values.len()))?;
        let entries = self.offsets[self.offsets.len() - 1];
        self.columns.truncate(entries);
        self.values.truncate(entries);
        dimension(cols.max(self.offsets.len() - 1) as u64).map_err(Error::invalid)?;
        check_indices(&self.columns, cols, "column")?;
        self.canonicalize(warnings);
        // SAFETY: all has just been checked.
        Ok(unsafe { self.into_matrix(cols) })
    }

    /// Wraps the rows.
    ///
    /// # Safety
    /// The offsets must rise from 0 to the number of entries, the columns must be below `cols`,
    /// and neither dimension may pass the limit.
    pub unsafe fn into_matrix(self, cols: usize) -> Matrix {
        // SAFETY: passed on to the caller.
        T::sparse(unsafe { Csr::new_unchecked(cols, self.offsets, self.columns, self.values) })
    }
}

/// Fails unless the offsets rise from 0 to `entries` or less.
pub(crate) fn check_offsets(offsets: &[usize], entries: usize) -> Result<()> {
    match offsets.first() == Some(&0) && offsets.is_sorted() && offsets.last() <= Some(&entries) {
        true => Ok(()),
        false => Err(Error::invalid(format!(
            "the offsets do not rise from 0 through the {entries} entries"
        ))),
    }
}

/// Fails unless every index, from 0, is below `size`.
pub(crate) fn check_indices(indices: &[u32], size: usize, axis: &str) -> Result<()> {
    let largest = indices
        .par_chunks(PARALLEL_ENTRIES)
        .map(|part| part.iter().fold(0, |a, &b| b.max(a)))
        .max();
    match largest.is_some_and(|largest| largest as usize >= size) {
        true => Err(Error::invalid(format!("an index is outside the {size} {axis}s declared"))),
        false => Ok(()),
    }
}

/// The warning for `count` duplicates, with the position from 0 of the first.
pub(crate) fn summed(count: usize, (row, column): (usize, u32)) -> Warning {
    let count = counted(count, "duplicate entry", "duplicate entries");
    Warning::new(None, format!("summed {count}, the first at ({},{})", row + 1, column + 1))
}

impl<T: Value> Band<'_, T> {
    /// Sorts each row, and tells whether any has duplicates.
    fn sort(self) -> bool {
        let is_canonical = |columns: &[u32]| columns.is_sorted_by(|a, b| a < b);
        let (mut pairs, mut has_duplicates) = (Vec::new(), false);
        for (row, start) in self.starts.iter().enumerate() {
            let end = self.starts.get(row + 1).map_or(self.columns.len(), |end| end - self.base);
            let span = start - self.base..end;
            let (columns, values) = (&mut self.columns[span.clone()], &mut self.values[span]);
            if is_canonical(columns) {
                continue;
            }
            pairs.clear();
            pairs.extend(columns.iter().copied().zip(values.iter().copied()));
            pairs.sort_by_key(|&(column, _)| column);
            for (entry, &pair) in pairs.iter().enumerate() {
                (columns[entry], values[entry]) = pair;
            }
            has_duplicates |= !is_canonical(columns);
        }
        has_duplicates
    }
}
