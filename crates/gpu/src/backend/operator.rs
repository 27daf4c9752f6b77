//! The solve formats: the choice between slices and compressed rows, and products with them.

use std::sync::Arc;

use sparsum_backend::{Epilogue, Kernels, Result, Shape};
use sparsum_matrix::Scalar;
use sparsum_matrix::memory::{self, Collect, Grow};

use super::cuda::Cuda;
use super::matrix::{Layout, Matrix, Slices};
use super::registers::{Number, Total};
use crate::runtime::buffer::Buffer;
use crate::runtime::grid::Grid;
use crate::runtime::launch::{fields, launch};

/// With fewer rows than this, a thread to a row leaves the card idle.
const FEWEST_SLICED_ROWS: usize = 1 << 15;
/// Rows of this length get four threads or more, and so one for each row of a node.
const SHORTEST_NODAL_ROW: usize = 16;
/// A longer row would keep the whole card waiting for its few threads.
const LONGEST_WHOLE_ROW: usize = 1 << 14;

/// Slices with more indices a row than this, in words or half words, gather enough of x to want a multiprocessor's cache to themselves, in a block
/// of so many threads. That takes a third off a product on irregularly numbered tetrahedra.
const SCATTERED_ROW: usize = 8;
const WHOLE_BLOCK: usize = 1024;
/// The most rows that a thread takes of other slices. A block that stays longer starts less often.
const MOST_TURNS: usize = 4;
/// A hierarchy and its vectors take up to four times the memory of a matrix with short rows. The driver is slow
/// to tell what is free, so it is asked only for a large one.
const ROOM_FOR_A_COPY: u64 = 4;
const LARGE_BYTES: u64 = 256 << 20;

/// A matrix in its solve format on the device.
pub struct Operator<T>(Format<T>);

enum Format<T> {
    Sliced(Arc<Slices>, Buffer<T>),
    Rows(Matrix<T>),
    /// Compressed rows, of which every three store the same columns.
    Nodes(Matrix<T>),
    /// Long rows are cut into pieces. A second matrix adds up their products, which the vector holds.
    Pieces(Box<[Matrix<T>; 2]>, Buffer<T>),
}

impl Cuda {
    pub(super) fn new_operator<T: Scalar, U: Scalar>(
        &self,
        a: &Matrix<T>,
        factor: f64,
    ) -> Result<Operator<U>> {
        assert!(size_of::<T>() == size_of::<U>().max(8), "setup matrices are in double precision");
        let converted = || -> Result<_> {
            let mut values = self.buffer(a.entries())?;
            self.convert::<T, U>(factor, &a.values, &mut values);
            Ok(a.with_values(values))
        };
        if a.entries() >= SHORTEST_NODAL_ROW * a.rows().max(1) && self.has_nodes(a)? {
            return Ok(Operator(Format::Nodes(converted()?)));
        }
        // A copy is faster, but a card that is nearly full does without.
        let bytes = (a.values.bytes() + a.columns.bytes()) as u64;
        if size_of::<T>() == size_of::<U>()
            && factor == 1.0
            && bytes > LARGE_BYTES
            && self.stream.room()? < ROOM_FOR_A_COPY * bytes
        {
            return self.in_pieces(a.with_values(a.values.alias())).map(Operator);
        }
        let is_new = a.layout.get().is_none();
        let layout = match a.layout.get() {
            Some(known) => known.clone(),
            None => self.plan_layout::<T, U>(a)?,
        };
        let format = match &layout {
            Layout::Sliced(slices) => {
                let values = self.buffer(slices.value_count)?;
                launch!(
                    self,
                    Operator::<U>::fill_slices,
                    Grid::threads(a.rows()),
                    a,
                    factor,
                    slices,
                    a.is_input,
                    is_new,
                    values
                );
                Format::Sliced(slices.clone(), values)
            }
            Layout::Rows => Format::Rows(converted()?),
            Layout::LongRows => self.in_pieces(converted()?)?,
        };
        a.layout.get_or_init(|| layout);
        Ok(Operator(format))
    }

    fn in_pieces<T: Scalar>(&self, a: Matrix<T>) -> Result<Format<T>> {
        let offsets = a.offsets.to_host()?;
        let longest = offsets.windows(2).map(|row| row[1] - row[0]).max().unwrap_or(0);
        if longest <= LONGEST_WHOLE_ROW {
            return Ok(Format::Rows(a));
        }
        // Then no row of either matrix is longer than that.
        let piece = longest.isqrt() + 1;
        let (mut cuts, mut firsts) = (Vec::new(), memory::with_capacity(offsets.len()));
        for row in offsets.windows(2) {
            firsts.push(cuts.len());
            cuts.append_all((row[0]..row[1]).step_by(piece));
        }
        let count = cuts.len();
        firsts.push(count);
        cuts.append_all([a.entries()]);
        let stream = a.offsets.stream();
        let sums = Matrix::new(
            count,
            Buffer::from_host(stream, &firsts)?,
            Buffer::from_host(stream, &(0..count as u32).into_vec())?,
            Buffer::from_host(stream, &(0..count).map(|_| T::ONE).into_vec())?,
        );
        let pieces = Matrix {
            offsets: Buffer::from_host(stream, &cuts)?.into(),
            layout: Arc::default(),
            block_faults: Arc::default(),
            ..a
        };
        Ok(Format::Pieces(Box::new([pieces, sums]), self.buffer(count)?))
    }

    /// Room for the slices, unless their padding would cost more than they gain.
    fn plan_layout<T: Scalar, U: Scalar>(&self, a: &Matrix<T>) -> Result<Layout> {
        if a.rows() < FEWEST_SLICED_ROWS {
            let is_wide =
                a.cols() > 4 * LONGEST_WHOLE_ROW && a.entries() > a.rows() * LONGEST_WHOLE_ROW / 16;
            return Ok(if is_wide { Layout::LongRows } else { Layout::Rows });
        }
        let count = a.rows().div_ceil(32);
        let (step_counts, word_counts, bases) =
            (self.buffer(count)?, self.buffer(count)?, self.buffer(count)?);
        launch!(
            self,
            Operator::<U>::measure_slices,
            Grid::threads(a.rows()),
            a,
            step_counts,
            word_counts,
            bases
        );
        let totals = self.buffer(2)?;
        let steps = self.scan_with_total(&step_counts, Some((&totals, 0)))?;
        let starts = self.scan_with_total(&word_counts, Some((&totals, 1)))?;
        let [step_count, word_count] = totals.elements(0)?;
        if step_count >= u32::MAX as usize {
            return Ok(Layout::LongRows);
        }
        // In words of four bytes; compressed rows also read an offset and waste part of a sector.
        if 32 * step_count + word_count > 2 * a.entries() + 6 * a.rows() {
            return Ok(Layout::Rows);
        }
        let words = self.buffer(word_count)?;
        Ok(Layout::Sliced(Arc::new(Slices {
            steps,
            starts,
            bases,
            words,
            rows: a.rows(),
            cols: a.cols(),
            value_count: 32 * step_count,
        })))
    }

    /// A step of relaxation can leave `bᴴ y` in `dot`.
    pub(super) fn apply_operator<T: Scalar>(
        &self,
        a: &Operator<T>,
        x: &Buffer<T>,
        y: &mut Buffer<T>,
        epilogue: Epilogue<'_, Self, T>,
        dot: Option<&Number<T>>,
    ) {
        // The kinds are numbered as in the kernel file.
        let (kind, b, weights, [keep, recall, gain], result) = match epilogue {
            Epilogue::Set => (0usize, None, None, [0.0; 3], None),
            Epilogue::Add => (1, None, None, [0.0; 3], None),
            Epilogue::Residual(b) => (2, Some(b), None, [0.0; 3], None),
            Epilogue::Dot(with, result) => (3, Some(with), None, [0.0; 3], Some(result)),
            Epilogue::Relax { b, weights, keep, recall, gain } => {
                (4, Some(b), Some(weights), [keep, recall, gain], dot)
            }
        };
        assert!(
            [b, weights, weights.and(Some(x))]
                .into_iter()
                .flatten()
                .all(|vector| vector.len() == y.len())
        );
        let total = Total(result);
        let epilogue = fields![kind, b, weights, keep, recall, gain, total];
        // A sum over the grid has room for a limited number of blocks.
        let grid =
            |threads| if result.is_some() { self.looping(threads) } else { Grid::threads(threads) };
        match &a.0 {
            Format::Sliced(slices, values) => {
                assert_eq!((slices.rows, slices.cols), (y.len(), x.len()));
                let rows = y.len();
                if slices.value_count.min(2 * slices.words.len()) > SCATTERED_ROW * rows
                    && rows > 2 * WHOLE_BLOCK * self.multiprocessors
                {
                    let turns = rows.div_ceil(WHOLE_BLOCK * self.multiprocessors);
                    let grid = Grid {
                        blocks: rows.div_ceil(WHOLE_BLOCK * turns),
                        threads: WHOLE_BLOCK,
                        shared_bytes: 0,
                    };
                    launch!(
                        self,
                        Operator::<T>::multiply_scattered_slices,
                        grid,
                        slices,
                        turns,
                        values,
                        x,
                        *y,
                        epilogue
                    );
                } else {
                    let turns = MOST_TURNS.min(1 + rows / (4 * WHOLE_BLOCK * self.multiprocessors));
                    launch!(
                        self,
                        Operator::<T>::multiply_slices,
                        grid(rows.div_ceil(turns)),
                        slices,
                        turns,
                        values,
                        x,
                        *y,
                        epilogue
                    );
                }
            }
            Format::Nodes(a) => {
                assert_eq!((a.rows(), a.cols()), (y.len(), x.len()));
                let grid = grid((y.len() / 3) << a.lane_bits());
                launch!(self, Operator::<T>::multiply_nodes, grid, a, x, *y, epilogue);
            }
            Format::Rows(a) => {
                assert_eq!((a.rows(), a.cols()), (y.len(), x.len()));
                launch!(
                    self,
                    Operator::<T>::multiply_rows,
                    grid(y.len() << a.lane_bits()),
                    a,
                    x,
                    x,
                    *y,
                    epilogue
                );
            }
            Format::Pieces(matrices, products) => {
                let [pieces, sums] = &**matrices;
                assert_eq!((sums.rows(), pieces.cols()), (y.len(), x.len()));
                let (none, total) = (None::<&Buffer<T>>, Total::<T>(None));
                let set = fields![0usize, none, none, 0.0, 0.0, 0.0, total];
                launch!(
                    self,
                    Operator::<T>::multiply_rows,
                    pieces.grid(),
                    pieces,
                    x,
                    x,
                    products,
                    set
                );
                let grid = grid(y.len() << sums.lane_bits());
                launch!(self, Operator::<T>::multiply_rows, grid, sums, products, x, *y, epilogue);
            }
        }
    }
}
