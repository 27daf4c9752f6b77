//! Builds a matrix in parallel when the lengths of its rows are not known beforehand.
//!
//! Threads fill small buffers that stay in the cache, in waves, and each wave is copied to its
//! final place. So every row is computed once and fresh memory is touched once.

use std::ops::Range;
use std::sync::Mutex;

use rayon::prelude::*;
use sparsum_matrix::{Csr, Scalar, memory};

use super::parallel::cut;

/// The rows that one task has made.
pub struct RowBuffer<T> {
    ends: Vec<usize>,
    columns: Vec<u32>,
    values: Vec<T>,
}

impl<T: Scalar> RowBuffer<T> {
    /// Appends an entry to the current row.
    #[inline(always)]
    pub fn push(&mut self, column: u32, value: T) {
        self.columns.push(column);
        self.values.push(value);
    }

    /// Closes the current row.
    #[inline(always)]
    pub fn end_row(&mut self) {
        self.ends.push(self.columns.len());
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
        self.columns.reserve(most);
        self.values.reserve(most);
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

/// The matrix whose rows `fill(workspace, range, buffer)` produces, `piece` rows at a time.
pub fn build<T: Scalar, W: Send>(
    (rows, cols): (usize, usize),
    piece: usize,
    new_workspace: impl Fn() -> W + Sync,
    fill: impl Fn(&mut W, Range<usize>, &mut RowBuffer<T>) + Sync,
) -> Csr<T> {
    let idle = Mutex::new(Vec::new());
    let idle = || idle.lock().expect("no thread panics while it holds the lock");
    assemble((rows, cols), piece, &|range, buffer| {
        let reused = idle().pop();
        let mut workspace = reused.unwrap_or_else(&new_workspace);
        fill(&mut workspace, range, buffer);
        idle().push(workspace);
    })
}

type Fill<'a, T> = &'a (dyn Fn(Range<usize>, &mut RowBuffer<T>) + Sync);

fn assemble<T: Scalar>((rows, cols): (usize, usize), piece: usize, fill: Fill<'_, T>) -> Csr<T> {
    let mut offsets: Vec<usize> = memory::zeroed(rows + 1);
    let (mut columns, mut values) = (Vec::new(), Vec::new());
    let wave = (16 * rayon::current_num_threads()).min(rows.div_ceil(piece)).max(1);
    let new_buffer = || RowBuffer { ends: Vec::new(), columns: Vec::new(), values: Vec::new() };
    let mut buffers: Vec<RowBuffer<T>> = std::iter::repeat_with(new_buffer).take(wave).collect();
    for first in (0..rows).step_by(wave * piece) {
        buffers.par_iter_mut().with_max_len(1).enumerate().for_each(|(index, buffer)| {
            let range = rows.min(first + index * piece)..rows.min(first + (index + 1) * piece);
            buffer.ends.clear();
            buffer.columns.clear();
            buffer.values.clear();
            fill(range.clone(), buffer);
            assert_eq!(buffer.ends.len(), range.len());
            assert_eq!(buffer.ends.last().copied().unwrap_or(0), buffer.columns.len());
            assert!(buffer.columns.iter().max().is_none_or(|&most| (most as usize) < cols));
        });
        let lengths = || buffers.iter().map(|buffer| buffer.columns.len());
        let needed = columns.len() + lengths().sum::<usize>();
        let done = rows.min(first + wave * piece);
        // Untouched room costs nothing, and the first rows often lie on a sparse boundary.
        let expected = needed + 2 * needed.div_ceil(done) * (rows - done);
        grow(&mut columns, needed, expected);
        grow(&mut values, needed, expected);
        let starts = lengths()
            .scan(columns.len(), |next, length| Some(std::mem::replace(next, *next + length)));
        let parts = (
            &buffers,
            starts.collect::<Vec<_>>(),
            cut(&mut offsets[first + 1..], buffers.iter().map(|buffer| buffer.ends.len())),
            cut(columns.spare_capacity_mut(), lengths()),
            cut(values.spare_capacity_mut(), lengths()),
        );
        parts.into_par_iter().for_each(|(buffer, start, offsets, columns, values)| {
            offsets.iter_mut().zip(&buffer.ends).for_each(|(offset, end)| *offset = start + end);
            columns.iter_mut().zip(&buffer.columns).for_each(|(to, &from)| _ = to.write(from));
            values.iter_mut().zip(&buffer.values).for_each(|(to, &from)| _ = to.write(from));
        });
        // SAFETY: the parts above cover and initialise everything up to `needed`.
        unsafe {
            columns.set_len(needed);
            values.set_len(needed);
        }
    }
    columns.shrink_to_fit();
    values.shrink_to_fit();
    // SAFETY: each buffer's ends rise to its length, and its columns were checked.
    unsafe { Csr::new_unchecked(cols, offsets, columns, values) }
}

fn grow<T: Copy>(vector: &mut Vec<T>, needed: usize, expected: usize) {
    if vector.capacity() < needed {
        // A few huge rows at the start must not ask for more address space than exists.
        let mut larger = memory::with_capacity(expected.min(8 * needed + (1 << 28)));
        larger.extend_from_slice(vector);
        *vector = larger;
    }
}
