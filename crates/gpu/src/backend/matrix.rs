//! Setup matrices on the device: compressed rows with 64-bit offsets.

use std::sync::{Arc, OnceLock};

use sparsum_backend::{Error, Result, Shape};
use sparsum_matrix::{Csr, Scalar};

use super::cuda::Cuda;
use super::early::EarlyArrays;
use crate::runtime::buffer::Buffer;
use crate::runtime::grid::{BLOCK, Grid};
use crate::runtime::launch::{Argument, Words, fields, launch};
use crate::runtime::stream::Stream;

/// A setup matrix on the device. Matrices with one pattern share it.
#[derive(Clone)]
pub struct Matrix<T> {
    pub(super) cols: usize,
    pub(super) offsets: Arc<Buffer<usize>>,
    pub(super) columns: Arc<Buffer<u32>>,
    pub(super) values: Arc<Buffer<T>>,
    /// Whether it came from the caller, and not from a step of a setup.
    pub(super) is_input: bool,
    /// The solve format that suits the pattern, once it has been converted.
    pub(super) layout: Arc<OnceLock<Layout>>,
    /// What keeps the pattern from having full blocks, once that has been looked for.
    pub(super) block_faults: Arc<OnceLock<usize>>,
}

#[derive(Clone)]
pub enum Layout {
    Sliced(Arc<Slices>),
    Rows,
    /// Compressed rows, some of which may be too long for one group of threads.
    LongRows,
}

/// The pattern of a matrix in slices of 32 rows.
pub struct Slices {
    pub steps: Buffer<usize>,
    pub starts: Buffer<usize>,
    pub bases: Buffer<u32>,
    pub words: Buffer<u32>,
    pub rows: usize,
    pub cols: usize,
    pub value_count: usize,
}

impl Argument for Slices {
    fn push(&self, words: &mut Words) {
        fields![self.steps, self.starts, self.bases, self.words, self.rows, self.cols].push(words);
    }
}

impl<T> Shape for Matrix<T> {
    fn rows(&self) -> usize {
        self.offsets.len() - 1
    }
    fn cols(&self) -> usize {
        self.cols
    }
    fn entries(&self) -> usize {
        self.columns.len()
    }
}

impl<T> Matrix<T> {
    pub(super) fn new(
        cols: usize,
        offsets: impl Into<Arc<Buffer<usize>>>,
        columns: impl Into<Arc<Buffer<u32>>>,
        values: Buffer<T>,
    ) -> Self {
        Self {
            cols,
            offsets: offsets.into(),
            columns: columns.into(),
            values: values.into(),
            is_input: false,
            layout: Arc::default(),
            block_faults: Arc::default(),
        }
    }

    pub(super) fn into_input(self) -> Self {
        Self { is_input: true, ..self }
    }

    pub(super) fn with_values<U>(&self, values: Buffer<U>) -> Matrix<U> {
        Matrix {
            layout: self.layout.clone(),
            block_faults: self.block_faults.clone(),
            ..Matrix::new(self.cols, self.offsets.clone(), self.columns.clone(), values)
        }
    }

    /// The base-two logarithm of the threads that share a row: about four entries to a thread,
    /// or fewer where the matrix is too small to fill the card.
    pub(super) fn lane_bits(&self) -> usize {
        let share = (self.entries() >> 18).clamp(1, 4);
        (self.entries() / (share * self.rows()).max(1)).max(1).ilog2().min(5) as usize
    }

    /// A grid for the kernels' `for_held_rows`, and the rows of each warp. That is about what it holds at once,
    /// and fewer where the matrix is too small to fill the card.
    pub(super) fn held_rows(&self) -> (Grid, usize) {
        let entries = (self.entries() / 4096).clamp(32, 256);
        let rows = 1 << (entries * self.rows() / self.entries().max(1)).clamp(1, 32).ilog2();
        (Grid { blocks: self.rows().div_ceil(4 * rows), threads: 4 * 32, shared_bytes: 0 }, rows)
    }

    /// A group of threads for each row.
    pub(crate) fn grid(&self) -> Grid {
        Grid::threads(self.rows() << self.lane_bits())
    }
}

impl<T: Scalar> Matrix<T> {
    pub(super) fn from_host(
        stream: &Arc<Stream>,
        a: &Csr<T>,
        mut early: EarlyArrays,
    ) -> Result<Self> {
        let (offsets, columns) =
            (early.complete(stream, a.offsets())?, early.complete(stream, a.columns())?);
        Ok(Self::new(a.cols(), offsets, columns, early.complete(stream, a.values())?))
    }

    /// Its pattern with these values.
    pub(super) fn on_host(&self, values: Vec<T>) -> Result<Csr<T>> {
        Csr::new(self.cols, self.offsets.to_host()?, self.columns.to_host()?, values)
            .map_err(|fault| Error::Device(format!("the GPU returned a damaged matrix: {fault}")))
    }
}

/// The kernels' `Csr`.
impl<T> Argument for Matrix<T> {
    fn push(&self, words: &mut Words) {
        fields![self.offsets, self.columns, self.values, self.rows(), self.lane_bits()].push(words);
    }
}

impl Cuda {
    /// The offsets of rows with the given lengths, and their end.
    pub(super) fn scan(&self, lengths: &Buffer<u32>) -> Result<(Buffer<usize>, usize)> {
        let offsets = self.scan_with_total(lengths, None)?;
        let end = offsets.element(lengths.len())?;
        Ok((offsets, end))
    }

    /// The same without waiting for the card. The end may go to a place in another array too.
    pub(super) fn scan_with_total(
        &self,
        lengths: &Buffer<u32>,
        total: Option<(&Buffer<usize>, usize)>,
    ) -> Result<Buffer<usize>> {
        let (n, total) = (lengths.len(), total.map(|(totals, place)| totals.at(place)));
        // One block goes through a few stretches sooner than a second kernel starts.
        let stretch =
            if n <= 16 * BLOCK { 16 * BLOCK } else { n.div_ceil(1024).next_multiple_of(4 * BLOCK) };
        let grid = Grid::threads(BLOCK * n.div_ceil(stretch).max(1));
        let (sums, offsets) = (
            (grid.blocks > 1).then(|| self.buffer::<usize>(grid.blocks)).transpose()?,
            self.buffer(n + 1)?,
        );
        if sums.is_some() {
            launch!(self, Scan::<f64>::sum_stretches, grid, n, stretch, lengths, sums);
        }
        launch!(self, Scan::<f64>::scan_stretches, grid, n, stretch, lengths, sums, offsets, total);
        Ok(offsets)
    }

    /// A matrix whose rows have the given lengths, for a kernel to fill.
    pub(super) fn shaped<T>(&self, lengths: &Buffer<u32>, cols: usize) -> Result<Matrix<T>> {
        let (offsets, entries) = self.scan(lengths)?;
        Ok(Matrix::new(cols, offsets, self.buffer(entries)?, self.buffer(entries)?))
    }

    /// A matrix of known size, for a kernel to fill, offsets included.
    pub(super) fn blank<T>(&self, rows: usize, cols: usize, entries: usize) -> Result<Matrix<T>> {
        Ok(Matrix::new(cols, self.buffer(rows + 1)?, self.buffer(entries)?, self.buffer(entries)?))
    }
}
