//! Builds a matrix in parallel when the lengths of its rows are not known beforehand.
//!
//! Threads fill small buffers that stay in the cache, in waves, and each wave is copied to its
//! final place. So every row is computed once and fresh memory is touched once.

use std::ops::Range;

use bytemuck::Zeroable;
use sparsum_matrix::memory::{self, cut};
use sparsum_matrix::parallel::{self, Grain};
use sparsum_matrix::{Csr, Scalar};

use super::buffer::RowBuffer;
use crate::parallel::{PIECE, Workspaces, zeros};

const HUGE_PAGE: usize = 2 << 20;

/// The matrix whose rows `fill(workspace, range, buffer)` produces, `piece` rows at a time.
pub fn build<T: Scalar, W: Send>(
    (rows, cols): (usize, usize),
    piece: usize,
    new_workspace: impl Fn() -> W + Sync,
    fill: impl Fn(&mut W, Range<usize>, &mut RowBuffer<T>) + Sync,
) -> Csr<T> {
    let workspaces = Workspaces::new(new_workspace);
    let mut builder = Builder::new((rows, cols), piece);
    for _ in 0..rows.div_ceil(builder.wave()) {
        builder.add_wave(&|range, buffer| workspaces.with(|own| fill(own, range, buffer)));
    }
    builder.finish()
}

pub type Fill<'a, T> = &'a (dyn Fn(Range<usize>, &mut RowBuffer<T>) + Sync);

/// A matrix that is being built, for a caller that has work to do between the waves.
pub struct Builder<T> {
    cols: usize,
    piece: usize,
    done: usize,
    /// The entries whose pages have been touched.
    touched: usize,
    buffers: Vec<RowBuffer<T>>,
    offsets: Vec<usize>,
    columns: Vec<u32>,
    values: Vec<T>,
}

impl<T: Scalar> Builder<T> {
    pub fn new((rows, cols): (usize, usize), piece: usize) -> Self {
        let tasks = (24 + 4 * rayon::current_num_threads()).min(rows.div_ceil(piece)).max(1);
        let buffers =
            std::iter::repeat_with(|| RowBuffer::with_capacity(piece, PIECE)).take(tasks).collect();
        let (offsets, columns, values) = (zeros(rows + 1), Vec::new(), Vec::new());
        Self { cols, piece, done: 0, touched: 0, buffers, offsets, columns, values }
    }

    /// The rows of one wave.
    pub fn wave(&self) -> usize {
        self.buffers.len() * self.piece
    }

    pub fn add_wave(&mut self, fill: Fill<'_, T>) {
        let (first, rows) = (self.done, self.offsets.len() - 1);
        self.done = rows.min(first + self.wave());
        let Self { cols, piece, done, ref mut buffers, ref mut offsets, .. } = *self;
        let (columns, values) = (&mut self.columns, &mut self.values);
        let compute = |(index, buffer): (usize, &mut RowBuffer<T>)| {
            let range = rows.min(first + index * piece)..rows.min(first + (index + 1) * piece);
            buffer.clear();
            fill(range.clone(), buffer);
            assert_eq!(buffer.rows().offsets[range.len()..], [buffer.entries()]);
            assert!(buffer.rows().columns.iter().fold(true, |valid, &j| valid & (j < cols as u32)));
        };
        // The copies below would all wait for the same few fresh pages. So those are touched now, beside
        // the computing, and far enough ahead to give several threads a huge page each.
        let likely =
            |rows: usize| (columns.len() as f64 * rows as f64 / first.max(1) as f64) as usize;
        let ahead =
            likely(done - first).max(rayon::current_num_threads() / 2 * HUGE_PAGE / size_of::<T>());
        let touched = self.touched.saturating_sub(columns.len());
        let mut fresh = 0..0;
        if touched < likely(done - first) {
            fresh =
                touched..ahead.min(likely(rows - first)).min(columns.capacity() - columns.len());
            self.touched = columns.len() + fresh.end;
        }
        let touch = || {
            rayon::join(
                || touch_pages(columns, fresh.clone()),
                || touch_pages(values, fresh.clone()),
            )
        };
        rayon::join(touch, || {
            parallel::for_each(buffers.iter_mut().enumerate(), Grain::One, compute)
        });
        let lengths = || buffers.iter().map(|buffer| buffer.entries());
        let needed = columns.len() + lengths().sum::<usize>();
        // Untouched room costs nothing, and the first rows often lie on a sparse boundary.
        let expected = needed + 2 * needed.div_ceil(done) * (rows - done);
        grow(columns, needed, expected);
        grow(values, needed, expected);
        let starts = lengths()
            .scan(columns.len(), |next, length| Some(std::mem::replace(next, *next + length)));
        let sources = buffers.iter().zip(starts.collect::<Vec<_>>());
        let row_counts = buffers.iter().map(|buffer| buffer.rows().offsets.len() - 1);
        let parts = (sources.zip(cut(&mut offsets[first + 1..], row_counts)))
            .zip(cut(columns.spare_capacity_mut(), lengths()))
            .zip(cut(values.spare_capacity_mut(), lengths()));
        parallel::for_each(parts, Grain::One, |((((buffer, start), offsets), columns), values)| {
            let ends = &buffer.rows().offsets[1..];
            offsets.iter_mut().zip(ends).for_each(|(offset, end)| *offset = start + end);
            columns
                .iter_mut()
                .zip(buffer.rows().columns)
                .for_each(|(to, &from)| _ = to.write(from));
            values.iter_mut().zip(buffer.rows().values).for_each(|(to, &from)| _ = to.write(from));
        });
        // SAFETY: the parts above cover and initialise everything up to `needed`.
        unsafe {
            columns.set_len(needed);
            values.set_len(needed);
        }
    }

    pub fn finish(mut self) -> Csr<T> {
        assert_eq!(self.done + 1, self.offsets.len());
        self.columns.shrink_to(with_room(self.columns.len()));
        self.values.shrink_to(with_room(self.values.len()));
        // SAFETY: each buffer's offsets rise to its length, and its columns were checked.
        unsafe { Csr::new_unchecked(self.cols, self.offsets, self.columns, self.values) }
    }
}

/// Leaves a rank room to add its neighbours' entries in place. Untouched, it takes no memory.
pub fn with_room(entries: usize) -> usize {
    entries + entries / 4
}

fn grow<T: Copy>(vector: &mut Vec<T>, needed: usize, expected: usize) {
    if vector.capacity() < needed {
        // A few huge rows at the start must not ask for more address space than exists.
        let generous =
            memory::catch(|| memory::with_capacity(expected.min(8 * needed + (1 << 28))));
        let mut larger = generous.unwrap_or_else(|_| memory::with_capacity(with_room(needed)));
        larger.extend_from_slice(vector);
        *vector = larger;
    }
}

/// Writes to each page of a range of the spare capacity.
fn touch_pages<T: Zeroable + Send>(vector: &mut Vec<T>, range: Range<usize>) {
    let room = vector.spare_capacity_mut().get_mut(range).unwrap_or_default();
    parallel::for_each(room.chunks_mut(HUGE_PAGE / size_of::<T>()), Grain::One, |part| {
        part.iter_mut()
            .step_by(4096 / size_of::<T>())
            .for_each(|place| _ = place.write(T::zeroed()));
    });
}
