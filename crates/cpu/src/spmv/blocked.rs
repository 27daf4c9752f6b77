//! The solve format for matrices made of 3 by 3 blocks, as in solid mechanics.
//!
//! Traffic for each entry: its value, and a ninth of an index. A block takes three loads of `x`.

use sparsum_matrix::memory::Collect;
use sparsum_matrix::memory::cut;
use sparsum_matrix::parallel::{self, Grain};
use sparsum_matrix::{Csr, Scalar};

use super::sliced::shape::WINDOW;
use crate::matrix::Matrix;
use crate::parallel::{in_parts, map_ranges, tabulate, zeros};
use crate::rows::block_row::{BlockRow, SIDE, shared_pattern};
use crate::simd::prefetch::{AHEAD, prefetch};

const AREA: usize = SIDE * SIDE;
/// Rows of blocks in one piece of work.
const PIECE: usize = 128;

/// Compressed rows of blocks. Each block is stored by columns, and one spare value follows the last,
/// so that a column can be loaded as four lanes.
pub struct Blocked<T> {
    offsets: Vec<usize>,
    /// The first column of each block.
    columns: Vec<u32>,
    values: Vec<T>,
    cols: usize,
}

/// The number of blocks in one row of blocks.
fn count<T: Scalar>(a: &Csr<T>, node: usize, scratch: &mut BlockRow<T, SIDE, SIDE>) -> usize {
    shared_pattern::<T, SIDE, SIDE>(a.into(), node).map(<[_]>::len).unwrap_or_else(|| {
        scratch.load(a.into(), node);
        scratch.blocks.len()
    })
}

impl<U: Scalar> Blocked<U> {
    /// Stores `factor * a`, if it has many blocks and they are nearly full.
    pub fn new<T: Scalar>(matrix: &Matrix<T>, factor: f64) -> Option<Self> {
        let a = &*matrix.csr;
        let nodes = a.rows() / SIDE;
        if !a.rows().is_multiple_of(SIDE) || !a.cols().is_multiple_of(SIDE) || nodes < WINDOW {
            return None;
        }
        let is_full = |blocks: usize, entries: usize| 4 * entries >= 3 * AREA * blocks;
        let (mut row, sample) = (BlockRow::new(a.cols()), (0..nodes).step_by(nodes / 61));
        let entries = sample
            .clone()
            .map(|node| a.offsets()[SIDE * (node + 1)] - a.offsets()[SIDE * node])
            .sum();
        if !is_full(sample.map(|node| count(a, node, &mut row)).sum(), entries) {
            return None;
        }
        if matrix.is_nodal() {
            return Some(Self::of_full_blocks(a, factor));
        }
        let counts = map_ranges(nodes, nodes.div_ceil(2 * rayon::current_num_threads()), |nodes| {
            let mut row = BlockRow::new(a.cols());
            nodes.map(|node| count(a, node, &mut row)).into_vec()
        });
        let ends = counts.into_iter().flatten().scan(0, |end, count| {
            *end += count;
            Some(*end)
        });
        let offsets: Vec<usize> = [0].into_iter().chain(ends).into_vec();
        is_full(offsets[nodes], a.entries()).then(|| Self::fill(a, factor, offsets))
    }

    /// For a matrix whose blocks are all full.
    fn of_full_blocks<T: Scalar>(a: &Csr<T>, factor: f64) -> Self {
        let nodes = a.rows() / SIDE;
        let offsets = tabulate(nodes + 1, 64 * PIECE, |node| a.offsets()[SIDE * node] / AREA);
        let nodes_of = |index: usize| index * PIECE..nodes.min((index + 1) * PIECE);
        let pieces = (0..nodes.div_ceil(PIECE)).map(nodes_of);
        let sizes = pieces.map(|nodes| offsets[nodes.end] - offsets[nodes.start]);
        let columns = in_parts(sizes.clone(), |index, mut columns| {
            for node in nodes_of(index) {
                let runs = a.columns()[a.span(SIDE * node)].as_chunks::<SIDE>().0;
                let own = columns.split_off_mut(..runs.len()).expect("counted above");
                own.iter_mut().zip(runs).for_each(|(column, run)| *column = run[0]);
            }
        });
        let values = in_parts(sizes.map(|size| AREA * size).chain([1]), |index, values| {
            let mut blocks = values.as_chunks_mut::<AREA>().0.iter_mut();
            for node in nodes_of(index) {
                let [top, middle, bottom] =
                    [0, 1, 2].map(|i| a.values()[a.span(SIDE * node + i)].as_chunks::<SIDE>().0);
                for (((top, middle), bottom), block) in
                    top.iter().zip(middle).zip(bottom).zip(&mut blocks)
                {
                    let rows = [top, middle, bottom];
                    *block =
                        std::array::from_fn(|k| rows[k % SIDE][k / SIDE].scaled(factor).cast());
                }
            }
        });
        Self { offsets, columns, values, cols: a.cols() }
    }

    fn fill<T: Scalar>(a: &Csr<T>, factor: f64, offsets: Vec<usize>) -> Self {
        let nodes = offsets.len() - 1;
        let (mut columns, mut values) = (zeros(offsets[nodes]), zeros(AREA * offsets[nodes] + 1));
        let piece = nodes.div_ceil(2 * rayon::current_num_threads()).max(PIECE);
        let sizes = (0..nodes)
            .step_by(piece)
            .map(|first| offsets[nodes.min(first + piece)] - offsets[first]);
        let parts =
            (cut(&mut columns, sizes.clone()), cut(&mut values, sizes.map(|size| AREA * size)));
        parallel::for_each(
            parts.0.into_iter().zip(parts.1).enumerate(),
            Grain::One,
            |(index, (columns, values))| {
                let (mut row, base) =
                    (BlockRow::<T, SIDE, SIDE>::new(a.cols()), offsets[index * piece]);
                for (node, start) in
                    offsets[..nodes].iter().enumerate().skip(index * piece).take(piece)
                {
                    let first = start - base;
                    row.load(a.into(), node);
                    let stored = values.as_chunks_mut::<AREA>().0[first..]
                        .iter_mut()
                        .zip(&mut columns[first..]);
                    for ((values, column), (block, own)) in
                        stored.zip(row.blocks.iter().zip(&row.columns))
                    {
                        *values = std::array::from_fn(|k| {
                            block[k % SIDE][k / SIDE].scaled(factor).cast()
                        });
                        *column = SIDE as u32 * own;
                    }
                }
            },
        );
        Self { offsets, columns, values, cols: a.cols() }
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.offsets[..])
            + size_of_val(&self.columns[..])
            + size_of_val(&self.values[..])
    }

    pub fn shape(&self) -> (usize, usize) {
        (SIDE * (self.offsets.len() - 1), self.cols)
    }

    /// The products of the rows from `first` on, which begin and end with a block.
    ///
    /// # Safety
    /// `x` has an element for each column of the matrix.
    #[inline(always)]
    pub unsafe fn multiply(&self, first: usize, x: &[U], products: &mut [U]) {
        let rows = products.as_chunks_mut::<SIDE>().0.iter_mut();
        for (products, ends) in rows.zip(self.offsets[first / SIDE..].windows(2)) {
            let mut sums = [[U::ZERO; 4]; SIDE];
            [0, 16].into_iter().for_each(|more| prefetch(&self.columns, ends[0] + 256 + more));
            for (block, &column) in (ends[0]..).zip(&self.columns[ends[0]..ends[1]]) {
                prefetch(&self.values, AREA * block + AHEAD / size_of::<U>());
                for (j, sums) in sums.iter_mut().enumerate() {
                    // SAFETY: a block lies inside the matrix, and a value follows every block.
                    let (values, x) = unsafe {
                        (
                            self.values
                                .as_ptr()
                                .add(AREA * block + SIDE * j)
                                .cast::<[U; 4]>()
                                .read(),
                            *x.get_unchecked(column as usize + j),
                        )
                    };
                    *sums = std::array::from_fn(|lane| sums[lane] + values[lane] * x);
                }
            }
            // Keeps all four lanes alive, so that they stay one vector.
            let sums = std::hint::black_box(sums);
            *products = std::array::from_fn(|i| sums[0][i] + sums[1][i] + sums[2][i]);
        }
    }
}
