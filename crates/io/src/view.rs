//! Borrowed matrices, in memory or in a mapped file, for the text writer.

use std::ops::Range;

use crate::matrix::{Shape, Value};
use crate::source::Mapping;

/// A column index as it is stored: 32 bits in memory, 64 in a file.
pub(crate) trait Column: Copy + Ord + Into<u64> + Sync {}
impl Column for u32 {}
impl Column for u64 {}

pub(crate) struct View<'a, I, T> {
    pub rows: usize,
    pub cols: usize,
    /// The offsets and columns of a sparse matrix, both in range.
    pub pattern: Option<(&'a [usize], &'a [I])>,
    pub values: &'a [T],
    /// Whether every row is sorted and free of duplicates.
    pub is_canonical: bool,
    /// The number of distinct positions that have a value.
    pub entries: usize,
    /// The file that the slices lie in, to be told of their use.
    pub mapping: Option<&'a Mapping>,
}

/// The positions of one row's entries.
pub(crate) fn span(offsets: &[usize], row: usize) -> Range<usize> {
    offsets[row]..offsets[row + 1]
}

impl<'a, T> View<'a, u32, T> {
    /// A matrix that reading has put in order.
    pub fn in_memory(
        (rows, cols): (usize, usize),
        pattern: Option<(&'a [usize], &'a [u32])>,
        values: &'a [T],
    ) -> Self {
        let entries = values.len();
        Self { rows, cols, pattern, values, is_canonical: true, entries, mapping: None }
    }
}

impl<I: Column, T: Value> View<'_, I, T> {
    pub fn shape(&self) -> Shape {
        Shape { rows: self.rows, cols: self.cols, entries: self.pattern.map(|_| self.entries) }
    }

    /// Notes that about so many entries and rows have been gone through.
    pub fn used(&self, entries: usize, rows: usize) {
        if let Some(mapping) = self.mapping {
            mapping.used(entries * (size_of::<I>() + size_of::<T>()) + rows * size_of::<usize>());
        }
    }
}
