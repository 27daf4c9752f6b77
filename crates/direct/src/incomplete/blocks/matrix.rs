//! A sparse matrix of dense square blocks.

use std::ops::Range;

use sparsum_matrix::memory::Grow;
use sparsum_matrix::{Csr, Scalar, memory};

use crate::Error;
use crate::incomplete::factors::Pattern;

/// Rows and columns count blocks, and the rows are sorted.
#[derive(Clone)]
pub struct BlockMatrix<T> {
    pub size: usize,
    offsets: Vec<usize>,
    columns: Vec<u32>,
    /// One block after another, each by rows.
    pub values: Vec<T>,
}

/// The blocks of `a` that have an entry or lie on the diagonal.
pub fn pattern<T: Scalar>(a: &Csr<T>, size: usize) -> Pattern {
    let (mut pattern, mut row) = (Pattern { offsets: vec![0], columns: Vec::new() }, Vec::new());
    for node in 0..a.rows() / size {
        let columns = &a.columns()[a.offsets()[node * size]..a.offsets()[(node + 1) * size]];
        row.extend(columns.iter().map(|&j| j / size as u32).chain([node as u32]));
        row.dedup();
        row.sort_unstable();
        row.dedup();
        pattern.columns.append_all(row.drain(..));
        pattern.offsets.append_one(pattern.columns.len());
    }
    pattern
}

impl<T: Scalar> BlockMatrix<T> {
    pub fn with_capacity(size: usize, blocks: usize) -> Self {
        let values = memory::with_capacity(blocks * size * size);
        Self { size, offsets: vec![0], columns: memory::with_capacity(blocks), values }
    }

    /// `a`, with zeros in the rest of a pattern that contains its own.
    pub fn holding(a: &Csr<T>, size: usize, Pattern { offsets, columns }: Pattern) -> Self {
        let mut values = memory::zeroed(columns.len() * size * size);
        for i in 0..a.rows() {
            let mut at = offsets[i / size];
            for (j, value) in a.row(i) {
                while (columns[at] as usize + 1) * size <= j {
                    at += 1;
                }
                values[(at * size + i % size) * size + j - columns[at] as usize * size] = value;
            }
        }
        Self { size, offsets, columns, values }
    }

    pub fn rows(&self) -> usize {
        self.offsets.len() - 1
    }

    pub fn count(&self) -> usize {
        self.columns.len()
    }

    pub fn span(&self, row: usize) -> Range<usize> {
        self.offsets[row]..self.offsets[row + 1]
    }

    pub fn columns(&self, row: usize) -> &[u32] {
        &self.columns[self.span(row)]
    }

    pub fn row_values(&self, row: usize) -> &[T] {
        let (span, area) = (self.span(row), self.size * self.size);
        &self.values[span.start * area..span.end * area]
    }

    pub fn row(&self, row: usize) -> impl Iterator<Item = (usize, &[T])> {
        let blocks = self.row_values(row).chunks_exact(self.size * self.size);
        self.columns(row).iter().map(|&column| column as usize).zip(blocks)
    }

    pub fn block(&self, at: usize) -> &[T] {
        &self.values[at * self.size * self.size..][..self.size * self.size]
    }

    pub fn block_mut(&mut self, at: usize) -> &mut [T] {
        &mut self.values[at * self.size * self.size..][..self.size * self.size]
    }

    /// Appends to the row after the last.
    pub fn push(&mut self, column: u32, block: &[T]) {
        self.columns.append_one(column);
        self.values.append_slice(block);
    }

    pub fn close_row(&mut self) {
        self.offsets.append_one(self.columns.len());
    }

    /// The same matrix entry by entry, without the zeros.
    pub fn into_entries(self) -> Result<Csr<T>, Error> {
        if !self.values.iter().all(|value| value.is_finite()) {
            return Err(Error::Overflow);
        }
        let (size, rows) = (self.size, self.rows() * self.size);
        let row = |i: usize| {
            let entries = self.row(i / size).flat_map(move |(column, block)| {
                (column * size..).zip(block[i % size * size..][..size].iter().copied())
            });
            entries.filter(|entry| entry.1 != T::ZERO)
        };
        Ok(Csr::from_rows(rows, (0..rows).map(row)).expect("the blocks lie inside the matrix"))
    }
}
