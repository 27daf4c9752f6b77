//! Strength, aggregation and splitting on the device.

use sparsum_backend::{Coarsening, JOINING_PASSES, Reach, Result, Shape, Strength, Truncation};
use sparsum_matrix::Scalar;

use super::cuda::Cuda;
use super::matrix::Matrix;
use crate::runtime::buffer::Buffer;
use crate::runtime::launch::launch;

/// The rounds that most levels take, and those of PMIS.
pub(super) const USUAL_ROUNDS: usize = 8;
const SPLITTING_ROUNDS: usize = 12;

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

    /// Numbers the rows whose mark is one.
    pub(super) fn number_marked<T: Scalar>(&self, of_row: Buffer<u32>) -> Result<Labels> {
        let (n, (numbers, count)) = (of_row.len(), self.scan(&of_row)?);
        launch!(self, Coarsen::<T>::label_marked, self.looping(n), n, numbers, of_row);
        Ok(Labels { of_row, count })
    }

    /// Runs `round(number, flag)` until a round no longer writes its number into the flag.
    /// Looking at the flag costs more than a spare round does.
    pub(super) fn until_settled(
        &self,
        usual: usize,
        mut round: impl FnMut(usize, &Buffer<u32>),
    ) -> Result<()> {
        let last_busy_round = self.zeroed::<u32>(1)?;
        for number in 1.. {
            round(number, &last_busy_round);
            if number >= usual
                && number % (usual / 4) == 0
                && last_busy_round.element(0)? as usize != number
            {
                break;
            }
        }
        Ok(())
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
        let (n, grid) = (a.rows(), self.looping(a.rows()));
        let (states, closed) = (self.zeroed::<u64>(n)?, self.zeroed::<u8>(n)?);
        self.until_settled(USUAL_ROUNDS, |round, flag| {
            // The first rounds admit only high priorities, whose winners rule out most other rows.
            let floor = (1usize << 31) - (1 << 31 >> 4usize.saturating_sub(2 * (round - 1)));
            launch!(
                self,
                Coarsen::<T>::claim,
                a.open_rows(),
                a,
                links,
                round,
                floor,
                states,
                closed,
                flag
            );
            launch!(
                self,
                Coarsen::<T>::take,
                a.open_rows(),
                a,
                links,
                round,
                floor,
                states,
                closed,
                flag
            );
            if reach == Reach::TwoLinks {
                launch!(
                    self,
                    Coarsen::<T>::reserve,
                    a.open_rows(),
                    a,
                    links,
                    round,
                    states,
                    closed,
                    flag
                );
            }
        })?;
        let (mut of_row, mut spare) = (self.buffer(n)?, self.buffer(n)?);
        launch!(self, Coarsen::<T>::mark_roots, grid, n, states, spare);
        let (numbers, count) = self.scan(&spare)?;
        launch!(self, Coarsen::<T>::label_by_root, grid, n, states, numbers, of_row);
        for _ in 0..JOINING_PASSES {
            launch!(self, Coarsen::<T>::join, a.open_rows(), a, links, of_row, spare);
            std::mem::swap(&mut of_row, &mut spare);
        }
        Ok(Labels { of_row, count })
    }

    fn cf_split<T: Scalar>(&self, a: &Matrix<T>, links: &Buffer<u8>) -> Result<Labels> {
        assert_square(a, Some(links));
        let (n, grid) = (a.rows(), self.looping(a.rows()));
        let (of_row, beaten, weights) =
            (self.zeroed::<u32>(n)?, self.zeroed::<u32>(n)?, self.buffer::<u64>(n)?);
        launch!(self, Coarsen::<T>::count_dependants, a.grid(), a, links, of_row);
        launch!(self, Coarsen::<T>::measure_points, a.grid(), a, links, of_row, weights);
        self.until_settled(SPLITTING_ROUNDS, |round, flag| {
            launch!(self, Coarsen::<T>::contest, a.open_rows(), a, links, round, weights, beaten);
            launch!(
                self,
                Coarsen::<T>::settle,
                a.open_rows(),
                a,
                links,
                round,
                weights,
                beaten,
                flag
            );
        })?;
        launch!(self, Coarsen::<T>::mark_coarse, grid, n, weights, of_row);
        self.number_marked::<T>(of_row)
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
