//! Borrowed matrices, in memory or in a mapped file, for the text writer.

use std::ops::Range;

use rayon::prelude::*;

use crate::assemble::{Symmetry, agree};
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
    /// The file that the slices lie in, to be told of their use.
    pub mapping: Option<&'a Mapping>,
}

/// The positions of one row's entries.
pub(crate) fn span(offsets: &[usize], row: usize) -> Range<usize> {
    offsets[row]..offsets[row + 1]
}

impl<I: Column, T: Value> View<'_, I, T> {
    pub fn shape(&self) -> Shape {
        Shape { rows: self.rows, cols: self.cols, entries: self.pattern.map(|_| self.values.len()) }
    }

    /// Notes that about so many entries and rows have been gone through.
    pub fn used(&self, entries: usize, rows: usize) {
        if let Some(mapping) = self.mapping {
            mapping.used(entries * (size_of::<I>() + size_of::<T>()) + rows * size_of::<usize>());
        }
    }

    /// The value at a position. Rows must be sorted.
    fn get(&self, row: usize, column: usize) -> T {
        let Some((offsets, columns)) = self.pattern else {
            return self.values[row * self.cols + column];
        };
        let found =
            columns[span(offsets, row)].binary_search_by_key(&(column as u64), |&j| j.into());
        found.map_or(T::ZERO, |found| self.values[offsets[row] + found])
    }

    /// The first position of a square matrix whose value is not mirrored across the diagonal.
    pub fn find_asymmetry(&self, symmetry: Symmetry) -> Option<(usize, usize)> {
        const BLOCK: usize = 1 << 10;
        let differs = |i, j, value| !agree(self.get(j, i), symmetry.mirror(value));
        let in_row = |i: usize| match self.pattern {
            Some((offsets, columns)) => span(offsets, i)
                .map(|entry| (columns[entry].into() as usize, self.values[entry]))
                .find_map(|(j, value)| differs(i, j, value).then_some((i, j))),
            None => (0..=i).find_map(|j| differs(i, j, self.get(i, j)).then_some((i, j))),
        };
        let start = |row: usize| self.pattern.map_or(row * self.cols, |(offsets, _)| offsets[row]);
        (0..self.rows.div_ceil(BLOCK)).into_par_iter().find_map_first(|block| {
            let mut rows = block * BLOCK..self.rows.min((block + 1) * BLOCK);
            self.used(start(rows.end) - start(rows.start), rows.len());
            rows.find_map(in_row)
        })
    }
}
