//! LU in single precision whose products run on half-precision tensor cores.
//!
//! The elimination is recursive in the columns (Toledo, 1997), with cuSOLVER on narrow panels.
//! Half or TF32 products alone are too coarse to refine from once the side is in the thousands, so
//! each factor is split into two halves and three of the four products are summed.

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use sparsum_backend::Result;
use sparsum_matrix::Scalar;

use super::cublas::{Arithmetic, Blas, Element, Factor, Product, View};
use super::cusolver::Solver;
use crate::runtime::buffer::Buffer;
use crate::runtime::grid::{BLOCK, Grid};
use crate::runtime::launch::launch;
use crate::runtime::stream::Stream;

/// The columns of a panel. Its row moves, twice as many, must fit one block.
pub const PANEL: usize = 256;
/// The longest sums in one product. Tensor cores truncate, so longer ones drift.
const DEPTH: usize = 2048;
/// Lifts L, whose entries are at most about one, clear of half precision's underflow.
const GAIN: f64 = 1024.0;

pub struct Elimination<'a, T> {
    blas: &'a Blas,
    solver: &'a Solver,
    stream: &'a Arc<Stream>,
    n: usize,
    lu: View,
    /// Each counts from the first row of its panel.
    swaps: &'a Buffer<i64>,
    moves: Buffer<[i32; 2]>,
    split_l: Buffer<u16>,
    split_u: Buffer<u16>,
    scalar: PhantomData<T>,
}

fn blocks(blocks: usize) -> Grid {
    Grid::threads(blocks * BLOCK)
}

/// Cuts a range of more than one panel near its middle, between panels.
fn halves(range: &Range<usize>) -> [Range<usize>; 2] {
    let middle = range.start + (range.len() / 2).next_multiple_of(PANEL);
    [range.start..middle, middle..range.end]
}

impl<'a, T: Scalar> Elimination<'a, T> {
    const PARTS: usize = size_of::<T>() / 8;
    const ELEMENT: Element = Element { is_complex: T::IS_COMPLEX, is_single: true };

    /// The lengths of the split parts of L and of U, for a matrix of this side.
    fn split_lengths(n: usize) -> [usize; 2] {
        let depth = 3 * Self::PARTS * n.min(DEPTH);
        [depth * (Self::PARTS * n).next_multiple_of(64), depth * n]
    }

    /// The bytes that an elimination needs beside the factors.
    pub fn workspace(solver: &Solver, n: usize) -> Result<usize> {
        let [panel, _] = solver.workspace(Self::ELEMENT, [n, n.min(PANEL)], View(0, n))?;
        Ok(panel + size_of::<u16>() * Self::split_lengths(n).iter().sum::<usize>())
    }

    pub fn new(
        blas: &'a Blas,
        solver: &'a Solver,
        lu: View,
        swaps: &'a Buffer<i64>,
    ) -> Result<Self> {
        let (stream, n) = (&blas.stream, swaps.len());
        let [of_l, of_u] = Self::split_lengths(n);
        Ok(Self {
            moves: Buffer::new(stream, 2 * PANEL)?,
            split_l: Buffer::new(stream, of_l)?,
            split_u: Buffer::new(stream, of_u)?,
            scalar: PhantomData,
            blas,
            solver,
            stream,
            n,
            lu,
            swaps,
        })
    }

    fn at(&self, row: usize, column: usize) -> View {
        let View(start, stride) = self.lu;
        View(start + (4 * Self::PARTS * (column * stride + row)) as u64, stride)
    }

    /// Factors these columns from the diagonal down; all earlier ones are eliminated from them.
    pub fn factor(&self, columns: Range<usize>) -> Result<()> {
        if columns.len() <= PANEL {
            return self.factor_panel(columns.start, columns.len());
        }
        let [left, right] = halves(&columns);
        self.factor(left.clone())?;
        self.solve_lower(&left, &right)?;
        self.subtract_product(&(right.start..self.n), &left, &right)?;
        self.factor(right)
    }

    fn factor_panel(&self, first: usize, width: usize) -> Result<()> {
        let (swaps, View(lu, stride)) = (self.swaps.at(first), self.lu);
        self.solver.factor(Self::ELEMENT, [self.n - first, width], self.at(first, first), swaps)?;
        launch!(self, Dense::<T>::plan_moves, Grid::threads(2 * width), width, swaps, self.moves);
        let grid = Grid { threads: 2 * width, ..blocks(self.n - width) };
        launch!(self, Dense::<T>::move_rows, grid, lu, stride, first, width, self.moves);
        Ok(())
    }

    /// Makes the block of U in these rows and columns.
    fn solve_lower(&self, rows: &Range<usize>, columns: &Range<usize>) -> Result<()> {
        if rows.len() <= PANEL {
            let (l, b) = (self.at(rows.start, rows.start), self.at(rows.start, columns.start));
            return self.blas.substitute(
                Self::ELEMENT,
                Factor::L,
                [rows.len(), columns.len()],
                l,
                b,
            );
        }
        let [upper, lower] = halves(rows);
        self.solve_lower(&upper, columns)?;
        self.subtract_product(&lower, &upper, columns)?;
        self.solve_lower(&lower, columns)
    }

    /// `A[rows, columns] -= L[rows, inner] U[inner, columns]`.
    fn subtract_product(
        &self,
        rows: &Range<usize>,
        inner: &Range<usize>,
        columns: &Range<usize>,
    ) -> Result<()> {
        let (height, stride) = (Self::PARTS * rows.len(), self.lu.1);
        let split_l = View(self.split_l.pointer, height.next_multiple_of(64));
        let c = View(self.at(rows.start, columns.start).0, Self::PARTS * stride);
        inner.clone().step_by(DEPTH).try_for_each(|first| {
            let depth = DEPTH.min(inner.end - first);
            let (l, u) = (self.at(rows.start, first).0, self.at(first, columns.start).0);
            let split_u = View(self.split_u.pointer, 3 * Self::PARTS * depth);
            let (to, to_stride) = (split_l.0, split_l.1);
            launch!(
                self,
                Dense::<T>::split_left,
                blocks(depth),
                rows.len(),
                l,
                stride,
                GAIN,
                to,
                to_stride
            );
            launch!(
                self,
                Dense::<T>::split_right,
                blocks(columns.len()),
                depth,
                u,
                stride,
                split_u.0
            );
            self.blas.multiply(&Product {
                arithmetic: Arithmetic::Half,
                sizes: [height, columns.len(), split_u.1],
                alpha_and_beta: [-1.0 / GAIN, 1.0],
                a_is_transposed: false,
                a_b_c: [split_l, split_u, c],
            })
        })
    }
}
