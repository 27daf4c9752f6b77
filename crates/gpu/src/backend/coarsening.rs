//! Strength, aggregation and splitting on the device.

use sparsum_backend::{Coarsening, JOINING_PASSES, Reach, Result, Shape, Strength, Truncation};
use sparsum_matrix::Scalar;

use super::cuda::Cuda;
use super::matrix::Matrix;
use crate::runtime::buffer::Buffer;
use crate::runtime::grid::Grid;
use crate::runtime::launch::{fields, launch};

/// The words of the kernels' `Board` before those of each block. The first counts the labels.
const BOARD_WORDS: usize = 3;
/// Their constant of that name.
const THREADS: usize = 1024;

/// A coarse index, or none, for each row.
pub struct Labels {
    pub(super) of_row: Buffer<u32>,
    pub(super) count: usize,
}

/// The kernels look up rows by column, and a flag for each entry.
fn assert_square<T>(a: &Matrix<T>, links: Option<&Buffer<u8>>) {
    assert!(a.rows() == a.cols() && links.is_none_or(|links| links.len() == a.entries()));
}

impl Cuda {
    /// `complete` fills in the measures of the rows that lie on other ranks.
    pub(super) fn strong_links<T: Scalar>(
        &self,
        a: &Matrix<T>,
        rule: Strength,
        complete: &dyn Fn(&mut Buffer<f64>),
    ) -> Result<Buffer<u8>> {
        assert_square(a, None);
        let (mut measures, links) = (self.buffer::<f64>(a.rows())?, self.buffer(a.entries())?);
        match rule {
            Strength::Diagonal(threshold) => {
                launch!(self, Rows::<T>::diagonal_roots, a.grid(), a, measures);
                complete(&mut measures);
                launch!(
                    self,
                    Rows::<T>::links_against_diagonal,
                    a.grid(),
                    a,
                    threshold,
                    measures,
                    links
                );
            }
            Strength::Relative(threshold) => {
                launch!(self, Rows::<T>::row_bars, a.grid(), a, threshold, measures);
                complete(&mut measures);
                launch!(self, Rows::<T>::links_against_row, a.grid(), a, measures, links);
            }
        }
        Ok(links)
    }

    /// A grid for a cooperative kernel on the rows of `a`, and its `Board`.
    fn board<T>(&self, a: &Matrix<T>) -> Result<(Grid, Buffer<u32>)> {
        let blocks =
            (a.rows() << a.lane_bits()).div_ceil(THREADS).clamp(1, 2 * self.multiprocessors);
        let grid = Grid { blocks, threads: THREADS, shared_bytes: 0 };
        Ok((grid, self.zeroed(BOARD_WORDS + grid.blocks)?))
    }
}

impl Coarsening for Cuda {
    type StrengthGraph = Buffer<u8>;
    type Labels = Labels;

    fn label_count(&self, labels: &Labels) -> usize {
        labels.count
    }

    fn indicator<T: Scalar>(&self, labels: &Labels) -> Result<Buffer<T>> {
        let (n, result) = (labels.of_row.len(), self.buffer(labels.of_row.len())?);
        launch!(self, Vector::<T>::indicate, self.looping(n), n, labels.of_row, result);
        Ok(result)
    }

    fn upload_strength_graph(&self, flags: &[u8]) -> Result<Buffer<u8>> {
        Buffer::from_host(&self.stream, flags)
    }

    fn strength<T: Scalar>(&self, a: &Matrix<T>, rule: Strength) -> Result<Buffer<u8>> {
        self.strong_links(a, rule, &|_| ())
    }

    fn aggregate<T: Scalar>(
        &self,
        a: &Matrix<T>,
        links: &Buffer<u8>,
        reach: Reach,
    ) -> Result<Labels> {
        assert_square(a, Some(links));
        let (n, (grid, board)) = (a.rows(), self.board(a)?);
        let (states, closed) = (self.buffer::<u64>(n)?, self.buffer::<u8>(n)?);
        let (of_row, spare) = (self.buffer(n)?, self.buffer::<u32>(n)?);
        let (on, is_wide) = (fields![a, links, states, closed], reach == Reach::TwoLinks);
        launch!(
            self,
            Coarsen::<T>::aggregate,
            grid,
            on,
            is_wide,
            JOINING_PASSES,
            of_row,
            spare,
            board
        );
        Ok(Labels { of_row, count: board.element(0)? as usize })
    }

    fn cf_split<T: Scalar>(&self, a: &Matrix<T>, links: &Buffer<u8>) -> Result<Labels> {
        assert_square(a, Some(links));
        let (of_row, weights) = (self.zeroed(a.rows())?, self.buffer::<u64>(a.rows())?);
        launch!(self, Coarsen::<T>::count_dependants, a.grid(), a, links, of_row);
        launch!(self, Coarsen::<T>::measure_points, a.grid(), a, links, of_row, weights);
        let (grid, board) = self.board(a)?;
        launch!(self, Coarsen::<T>::split, grid, a, links, weights, of_row, board);
        Ok(Labels { of_row, count: board.element(0)? as usize })
    }

    fn tentative<T: Scalar>(&self, labels: &Labels, block: usize) -> Result<Matrix<T>> {
        self.spread(labels, block, None)
    }

    fn fit_candidates<T: Scalar>(
        &self,
        labels: &Labels,
        block: usize,
        candidates: &Buffer<T>,
        width: usize,
    ) -> Result<(Matrix<T>, Buffer<T>)> {
        self.fit_candidates(labels, block, candidates, width)
    }

    fn smooth_prolongator<T: Scalar>(
        &self,
        a: &Matrix<T>,
        links: Option<&Buffer<u8>>,
        damping: f64,
        tentative: &Matrix<T>,
        truncation: Truncation,
    ) -> Result<Matrix<T>> {
        // A rank has columns for its ghosts too.
        assert!(a.rows() <= a.cols() && links.is_none_or(|links| links.len() == a.entries()));
        if let Some(links) = links
            && let Some(p) = self.smoothed_constants(a, links, damping, tentative, truncation)?
        {
            return Ok(p);
        }
        self.truncate(&self.smoothed(a, links, damping, tentative)?, truncation)
    }

    fn truncate<T: Scalar>(&self, p: &Matrix<T>, truncation: Truncation) -> Result<Matrix<T>> {
        if truncation == Truncation::NONE {
            Ok(p.clone())
        } else {
            self.largest_weights(p, truncation)
        }
    }

    fn interpolate<T: Scalar>(
        &self,
        a: &Matrix<T>,
        links: &Buffer<u8>,
        coarse: &Labels,
        truncation: Truncation,
    ) -> Result<Matrix<T>> {
        assert_square(a, Some(links));
        assert_eq!(coarse.of_row.len(), a.rows());
        self.truncate(&self.extended(a, links, coarse)?, truncation)
    }
}
