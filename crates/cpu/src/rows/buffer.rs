//! Rows that one task makes, and the borrowed form in which loops read them.

use std::ops::Range;

use bytemuck::Zeroable;
use sparsum_matrix::memory::{self, Grow};
use sparsum_matrix::{Csr, Scalar};

use crate::simd::prefetch::prefetch;

/// Borrowed compressed rows. The offsets rise, and stay inside the columns and as many values.
#[derive(Clone, Copy)]
pub struct Rows<'a, T> {
    pub offsets: &'a [usize],
    pub columns: &'a [u32],
    pub values: &'a [T],
}

impl<'a, T: Scalar> From<&'a Csr<T>> for Rows<'a, T> {
    #[inline(always)]
    fn from(a: &'a Csr<T>) -> Self {
        Self { offsets: a.offsets(), columns: a.columns(), values: a.values() }
    }
}

impl<'a, T: Copy> Rows<'a, T> {
    /// Some of the rows, numbered from zero.
    pub fn within(self, rows: Range<usize>) -> Self {
        Self { offsets: &self.offsets[rows.start..=rows.end], ..self }
    }

    #[inline(always)]
    pub fn span(&self, row: usize) -> Range<usize> {
        let &[start, end] = self.offsets[row..].first_chunk().expect("a row has two ends");
        start..end
    }

    #[inline(always)]
    pub fn slices(&self, row: usize) -> (&'a [u32], &'a [T]) {
        let span = self.span(row);
        (&self.columns[span.clone()], &self.values[span])
    }

    #[inline(always)]
    pub fn row(&self, row: usize) -> impl ExactSizeIterator<Item = (u32, T)> + Clone + 'a {
        let (columns, values) = self.slices(row);
        columns.iter().copied().zip(values.iter().copied())
    }

    /// `W` entries from one on, whichever rows they belong to.
    ///
    /// # Safety
    /// There are that many.
    #[inline(always)]
    pub unsafe fn window<const W: usize>(&self, entry: usize) -> ([u32; W], [T; W]) {
        // SAFETY: the caller's promise.
        unsafe {
            (
                self.columns.as_ptr().add(entry).cast::<[u32; W]>().read(),
                self.values.as_ptr().add(entry).cast::<[T; W]>().read(),
            )
        }
    }

    /// Asks for the first `W` entries of a row.
    #[inline(always)]
    pub fn prefetch<const W: usize>(&self, row: usize) {
        let start = self.offsets.get(row).copied().unwrap_or(0);
        prefetch(self.columns, start);
        (0..W).step_by(8).chain([W - 1]).for_each(|lane| prefetch(self.values, start + lane));
        if W > 4 {
            prefetch(self.columns, start + W - 1);
        }
    }
}

/// The rows that one task has made.
pub struct RowBuffer<T> {
    offsets: Vec<usize>,
    columns: Vec<u32>,
    values: Vec<T>,
}

impl<T> Default for RowBuffer<T> {
    fn default() -> Self {
        Self { offsets: vec![0], columns: Vec::new(), values: Vec::new() }
    }
}

impl<T: Copy> RowBuffer<T> {
    /// Room for so many rows and entries, which spares the allocator a series of growths.
    pub fn with_capacity(rows: usize, entries: usize) -> Self {
        let mut offsets = memory::with_capacity(rows + 1);
        offsets.push(0);
        Self {
            offsets,
            columns: memory::with_capacity(entries),
            values: memory::with_capacity(entries),
        }
    }

    /// Forgets the rows and keeps the memory.
    pub fn clear(&mut self) {
        self.offsets.truncate(1);
        self.columns.clear();
        self.values.clear();
    }

    #[inline(always)]
    pub fn rows(&self) -> Rows<'_, T> {
        Rows { offsets: &self.offsets, columns: &self.columns, values: &self.values }
    }

    #[inline(always)]
    pub fn entries(&self) -> usize {
        self.columns.len()
    }

    /// The columns and values of a row, to be changed.
    #[inline(always)]
    pub fn row_mut(&mut self, row: usize) -> (&[u32], &mut [T]) {
        let span = self.rows().span(row);
        (&self.columns[span.clone()], &mut self.values[span])
    }

    /// Appends an entry to the current row.
    #[inline(always)]
    pub fn push(&mut self, column: u32, value: T) {
        self.columns.push(column);
        self.values.push(value);
    }

    /// Appends a whole row, given as runs of entries in consecutive columns.
    #[inline(always)]
    pub fn push_runs<'r, const N: usize>(
        &mut self,
        runs: impl ExactSizeIterator<Item = (u32, &'r [T; N])>,
    ) where
        T: 'r,
    {
        let (most, mut len) = (runs.len(), self.columns.len());
        self.columns.make_room(N * most);
        self.values.make_room(N * most);
        let (columns, values) = (self.columns.as_mut_ptr(), self.values.as_mut_ptr());
        // The columns are volatile to keep the compiler from a slow detour over the stack.
        // SAFETY: there is room for `most` more runs, and all below `len` have been written.
        unsafe {
            for (first, run) in runs.take(most) {
                (0..N).for_each(|j| columns.add(len + j).write_volatile(first + j as u32));
                values.add(len).copy_from_nonoverlapping(run.as_ptr(), N);
                len += N;
            }
            self.columns.set_len(len);
            self.values.set_len(len);
        }
        self.end_row();
    }

    /// Appends the row that `write` puts into room for `most` entries, and whose length it returns.
    ///
    /// # Safety
    /// It has written that many.
    #[inline(always)]
    pub unsafe fn push_written(
        &mut self,
        most: usize,
        write: impl FnOnce(*mut u32, *mut T) -> usize,
    ) {
        self.columns.make_room(most);
        self.values.make_room(most);
        let start = self.columns.len();
        // SAFETY: the caller's promise.
        unsafe {
            let len = start
                + write(self.columns.as_mut_ptr().add(start), self.values.as_mut_ptr().add(start));
            self.columns.set_len(len);
            self.values.set_len(len);
        }
        self.end_row();
    }

    /// Appends rows of zeros that end at these rising places, counted from the first of them, and gives their entries.
    #[inline(always)]
    pub fn push_zero_rows(&mut self, ends: &[usize]) -> (&mut [u32], &mut [T])
    where
        T: Zeroable,
    {
        let (start, len) = (self.columns.len(), ends.last().copied().unwrap_or(0));
        self.columns.set_length(start + len, 0);
        self.values.set_length(start + len, T::zeroed());
        self.offsets.extend(ends.iter().map(|end| start + end));
        (&mut self.columns[start..], &mut self.values[start..])
    }

    /// Closes the current row.
    #[inline(always)]
    pub fn end_row(&mut self) {
        self.offsets.push(self.columns.len());
    }

    /// Appends a whole row.
    #[inline(always)]
    pub fn push_row(&mut self, entries: impl ExactSizeIterator<Item = (u32, T)>) {
        self.push_kept(entries.map(|(column, value)| (column, value, true)));
    }

    /// Appends the entries whose flag is set as a whole row, without a branch on the flag.
    #[inline(always)]
    pub fn push_kept(&mut self, entries: impl ExactSizeIterator<Item = (u32, T, bool)>) {
        let (most, mut len) = (entries.len(), self.columns.len());
        self.columns.make_room(most);
        self.values.make_room(most);
        let (columns, values) = (self.columns.as_mut_ptr(), self.values.as_mut_ptr());
        // SAFETY: there is room for `most` more, and all below `len` have been written.
        unsafe {
            for (column, value, keep) in entries.take(most) {
                columns.add(len).write(column);
                values.add(len).write(value);
                len += usize::from(keep);
            }
            self.columns.set_len(len);
            self.values.set_len(len);
        }
        self.end_row();
    }
}
