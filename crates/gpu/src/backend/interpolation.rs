//! Tentative, smoothed and extended interpolation on the device.

use sparsum_backend::{Algebra, Result, Shape, Truncation};
use sparsum_matrix::Scalar;

use super::coarsening::Labels;
use super::cuda::Cuda;
use super::matrix::Matrix;
use crate::runtime::buffer::Buffer;
use crate::runtime::grid::{Grid, NULL};
use crate::runtime::launch::launch;

/// The kernels' `MOST_WEIGHTS`.
const MOST_WEIGHTS: usize = 4;

impl Cuda {
    /// Gives each labelled node's rows a one, or their rows of the candidates.
    pub(super) fn spread<T: Scalar>(
        &self,
        labels: &Labels,
        block: usize,
        candidates: Option<(&Buffer<T>, usize)>,
    ) -> Result<Matrix<T>> {
        let (rows, (candidates, width)) = (labels.of_row.len() * block, candidates.unzip());
        let (lengths, grid) = (self.buffer(rows)?, self.looping(rows));
        launch!(
            self,
            Interpolate::<T>::count_tentative,
            grid,
            rows,
            block,
            width.unwrap_or(1),
            labels.of_row,
            lengths
        );
        let p = self.shaped(&lengths, labels.count * width.unwrap_or(block))?;
        launch!(
            self,
            Interpolate::<T>::fill_tentative,
            grid,
            p,
            block,
            width.unwrap_or(1),
            labels.of_row,
            candidates
        );
        Ok(p)
    }

    pub(super) fn fit_candidates<T: Scalar>(
        &self,
        labels: &Labels,
        block: usize,
        candidates: &Buffer<T>,
        width: usize,
    ) -> Result<(Matrix<T>, Buffer<T>)> {
        assert_eq!(candidates.len(), labels.of_row.len() * block * width);
        let members = self.transpose(&self.spread::<T>(labels, 1, None)?, false)?;
        let (p, coarse) = (
            self.spread(labels, block, Some((candidates, width)))?,
            self.zeroed(labels.count * width * width)?,
        );
        launch!(
            self,
            Interpolate::<T>::orthonormalize,
            Grid::threads(32 * labels.count),
            members,
            block,
            width,
            p,
            coarse
        );
        Ok((p, coarse))
    }

    pub(super) fn smoothed<T: Scalar>(
        &self,
        a: &Matrix<T>,
        links: Option<&Buffer<u8>>,
        damping: f64,
        tentative: &Matrix<T>,
    ) -> Result<Matrix<T>> {
        let (diagonal, values) = (self.buffer(a.rows())?, self.buffer(a.entries())?);
        launch!(
            self,
            Interpolate::<T>::smoothing_factor,
            a.grid(),
            a,
            links,
            damping,
            diagonal,
            values
        );
        self.product(Some(&diagonal), &a.with_values(values), tentative)
    }

    /// The same with links and truncated, in one pass, unless the rows or the truncation do not suit that.
    pub(super) fn smoothed_constants<T: Scalar>(
        &self,
        a: &Matrix<T>,
        links: &Buffer<u8>,
        damping: f64,
        tentative: &Matrix<T>,
        Truncation { most, threshold }: Truncation,
    ) -> Result<Option<Matrix<T>>> {
        if threshold != 0.0 || !(1..=MOST_WEIGHTS).contains(&most) {
            return Ok(None);
        }
        assert_eq!(a.cols(), tentative.rows());
        // The refusals, and the entries.
        let (totals, labels) = (self.zeroed::<usize>(2)?, self.buffer::<u32>(a.cols())?);
        launch!(
            self,
            Interpolate::<T>::labels_of_constants,
            self.looping(a.cols()),
            tentative,
            labels,
            totals
        );
        let (lengths, columns, values) = (
            self.buffer(a.rows())?,
            self.buffer::<u32>(most * a.rows())?,
            self.buffer::<T>(most * a.rows())?,
        );
        let (grid, rows_of_warp) = a.held_rows();
        launch!(
            self,
            Interpolate::<T>::smooth_constants,
            grid,
            a,
            rows_of_warp,
            links,
            damping,
            labels,
            most,
            lengths,
            columns,
            values,
            totals
        );
        let offsets = self.scan_with_total(&lengths, Some((&totals, 1)))?;
        let [0, entries] = totals.elements(0)? else { return Ok(None) };
        let p =
            Matrix::new(tentative.cols(), offsets, self.buffer(entries)?, self.buffer(entries)?);
        launch!(
            self,
            Interpolate::<T>::pack_weights,
            Grid::threads(MOST_WEIGHTS * a.rows()),
            columns,
            values,
            p
        );
        Ok(Some(p))
    }

    pub(super) fn extended<T: Scalar>(
        &self,
        a: &Matrix<T>,
        links: &Buffer<u8>,
        coarse: &Labels,
    ) -> Result<Matrix<T>> {
        let (labels, grid) = (&coarse.of_row, a.grid());
        let (lengths, totals) = (self.buffer(a.rows())?, self.buffer::<T>(a.rows())?);
        launch!(self, Interpolate::<T>::coarse_entries, grid, a, links, labels, lengths, totals, a);
        let right = self.shaped(&lengths, coarse.count)?;
        launch!(self, Interpolate::<T>::coarse_entries, grid, a, links, labels, NULL, NULL, right);
        let (diagonal, values) = (self.buffer(a.rows())?, self.buffer(a.entries())?);
        launch!(
            self,
            Interpolate::<T>::extending_factor,
            a.grid(),
            a,
            links,
            labels,
            totals,
            diagonal,
            values
        );
        self.product(Some(&diagonal), &a.with_values(values), &right)
    }

    pub(super) fn largest_weights<T: Scalar>(
        &self,
        p: &Matrix<T>,
        truncation: Truncation,
    ) -> Result<Matrix<T>> {
        let (most, threshold) = (truncation.most.min(p.cols()), truncation.threshold);
        let (lengths, grid) = (self.buffer(p.rows())?, Grid::threads(p.rows()));
        launch!(self, Interpolate::<T>::truncate, grid, p, most, threshold, lengths, p);
        let kept = self.shaped(&lengths, p.cols())?;
        launch!(self, Interpolate::<T>::truncate, grid, p, most, threshold, NULL, kept);
        Ok(kept)
    }
}
