//! Reads some rows of a binary file, so that no process has to hold them all.
//!
//! It takes only files that need no remark. For any other it gives nothing, and [`crate::read`]
//! has the explanation or the repair.

use std::fs::File;
use std::ops::Range;
use std::path::Path;

use bytemuck::{Pod, cast_slice_mut};
use sparsum_matrix::{Scalar, memory, os};

use super::layout::{Values, WORD, is_binary};
use crate::Shape;

/// An uncompressed binary file of a square sparse matrix, or of a dense one.
pub struct PartReader {
    file: File,
    shape: Shape,
    is_complex: bool,
}

/// Consecutive rows of a sparse matrix, with the columns that they have in the whole.
#[derive(Debug, Clone, PartialEq)]
pub struct Part<T> {
    /// Where each row starts, from 0, and then where the last one ends.
    pub offsets: Vec<usize>,
    /// The column of each entry.
    pub columns: Vec<u64>,
    /// The value of each entry.
    pub values: Vec<T>,
}

fn read<E: Pod>(file: &File, first_word: usize, count: usize) -> Option<Vec<E>> {
    let mut items = memory::zeroed(count);
    os::read_exact_at(file, cast_slice_mut(&mut items), (first_word * WORD) as u64)
        .ok()
        .map(|()| items)
}

impl PartReader {
    /// Opens a file, if it is of that kind and its length fits its header.
    pub fn open(path: &Path) -> Option<Self> {
        // Opening a pipe would take its data from the reader that comes next.
        let len = path.metadata().ok().filter(|file| file.is_file())?.len() as usize;
        let file = File::open(path).ok()?;
        let header = read::<usize>(&file, 0, 2)?;
        if crate::hypre::is_binary(&read::<u8>(&file, 0, len.min(16 * WORD))?) {
            return None;
        }
        let (rows, is_sparse) = (header[0], header[1] == 0);
        // Unlike a whole matrix, a sparse one that is read in parts may have over 2³² rows.
        if rows == 0 || rows > len || !(is_sparse || is_binary(bytemuck::cast_slice(&header))) {
            return None;
        }
        let entries = if is_sparse { Some(read::<usize>(&file, rows + 1, 1)?[0]) } else { None };
        let shape = Shape { rows, cols: if is_sparse { rows } else { header[1] }, entries };
        let count = entries.or(rows.checked_mul(shape.cols)).filter(|&count| count <= len)?;
        let mut reader = Self { file, shape, is_complex: false };
        let rest = len.checked_sub(reader.first_value() * WORD)?;
        let last = read::<u8>(&reader.file, len / WORD - 2, 2 * WORD)?;
        let values = Values::explain(rest, &last, count, is_sparse).ok()?;
        reader.is_complex = values.is_complex;
        values.cols.is_none().then_some(reader)
    }

    /// The shape of the whole matrix.
    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// Whether its values are complex.
    pub fn is_complex(&self) -> bool {
        self.is_complex
    }

    fn first_value(&self) -> usize {
        2 + self.shape.entries.map_or(0, |entries| self.shape.rows + entries)
    }

    /// The entries of a sparse matrix before a row.
    pub fn entries_before(&self, row: usize) -> Option<usize> {
        self.shape.entries.and(read(&self.file, 1 + row, 1)).map(|offset| offset[0])
    }

    /// The values at these places, counted row by row. `T` is complex if the file is.
    pub fn values<T: Scalar>(&self, places: Range<usize>) -> Option<Vec<T>> {
        let words = 1 + usize::from(self.is_complex);
        let first = self.first_value() + places.start * words;
        if size_of::<T>() == words * WORD {
            return read(&self.file, first, places.len());
        }
        Some(read(&self.file, first, places.len())?.into_iter().map(T::from_real).collect())
    }

    /// Some rows of a sparse matrix, if their columns rise and lie inside it.
    pub fn rows<T: Scalar>(&self, rows: Range<usize>) -> Option<Part<T>> {
        let mut offsets = read::<usize>(&self.file, 1 + rows.start, rows.len() + 1)?;
        let places = offsets[0]..offsets[rows.len()];
        if !offsets.is_sorted() || places.end > self.shape.entries? {
            return None;
        }
        offsets.iter_mut().for_each(|offset| *offset -= places.start);
        let columns = read::<u64>(&self.file, 2 + self.shape.rows + places.start, places.len())?;
        let is_sound = |row: &[u64]| {
            row.is_sorted_by(|a, b| a < b) && row.last().is_none_or(|&j| j < self.shape.cols as u64)
        };
        if !offsets.windows(2).all(|ends| is_sound(&columns[ends[0]..ends[1]])) {
            return None;
        }
        Some(Part { offsets, columns, values: self.values(places)? })
    }
}
