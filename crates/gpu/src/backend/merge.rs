//! The sparse product with sorted right rows, and its repetition for new values.

use std::sync::Arc;

use sparsum_backend::{Result, Shape};
use sparsum_matrix::Scalar;

use super::cuda::Cuda;
use super::matrix::Matrix;
use crate::runtime::buffer::Buffer;
use crate::runtime::grid::Grid;
use crate::runtime::launch::{fields, launch};

/// The most entries that a warp gathers before it writes them. More would crowd the right rows out of the cache.
const MOST_GATHERED: usize = 576;

impl Cuda {
    /// `(diagonal + a) b`, unless a right row is not sorted or a left one is very long.
    pub(super) fn merged_product<T: Scalar>(
        &self,
        diagonal: Option<&Buffer<T>>,
        a: &Matrix<T>,
        b: &Matrix<T>,
    ) -> Result<Option<Matrix<T>>> {
        assert_eq!(a.cols(), b.rows());
        if u32::try_from(b.entries()).is_err() {
            return Ok(None);
        }
        // The refusals, and the entries.
        let (totals, lengths) = (self.zeroed::<usize>(2)?, self.buffer::<u32>(a.rows())?);
        let ((grid, rows_of_warp), factors) = (a.held_rows(), fields![a, b, diagonal]);
        launch!(self, Merge::<T>::count_merged, grid, factors, rows_of_warp, lengths, totals);
        let offsets = self.scan_with_total(&lengths, Some((&totals, 1)))?;
        drop(lengths);
        let [0, entries] = totals.elements(0)? else { return Ok(None) };
        let c = Matrix::new(b.cols(), offsets, self.buffer(entries)?, self.buffer(entries)?);
        self.fill_merged(diagonal, [a, b, &c], Some(&c.columns));
        Ok(Some(c))
    }

    /// The product again, of factors with the patterns that gave `known`.
    pub(super) fn merged_again<T: Scalar>(
        &self,
        known: &Matrix<()>,
        a: &Matrix<T>,
        b: &Matrix<T>,
    ) -> Result<Matrix<T>> {
        let c = known.with_values(self.buffer(known.entries())?);
        self.fill_merged(None, [a, b, &c], None);
        Ok(c)
    }

    fn fill_merged<T: Scalar>(
        &self,
        diagonal: Option<&Buffer<T>>,
        [a, b, c]: [&Matrix<T>; 3],
        columns: Option<&Buffer<u32>>,
    ) {
        let (grid, rows_of_warp) = a.held_rows();
        // Where few groups share a warp, their writes are few beside their reads.
        let usual = rows_of_warp * c.entries() / c.rows().max(1);
        let room = if rows_of_warp >= 16 && usual <= MOST_GATHERED {
            (usual + usual / 4).min(MOST_GATHERED).next_multiple_of(4)
        } else {
            0
        };
        let grid = Grid { shared_bytes: grid.threads / 32 * room * (4 + size_of::<T>()), ..grid };
        let result = fields![c.offsets, columns, c.values, c.rows(), 0usize];
        launch!(
            self,
            Merge::<T>::fill_merged,
            grid,
            fields![a, b, diagonal],
            rows_of_warp,
            room,
            result
        );
    }

    pub(super) fn pattern<T>(&self, a: &Matrix<T>) -> Result<Matrix<()>> {
        Ok(a.with_values(self.buffer(0)?))
    }

    /// Whether `a` stores the entries of `known` in the same order. If so, they share their slices.
    pub(super) fn recognize<T: Scalar>(&self, a: &Matrix<T>, known: &Matrix<()>) -> Result<bool> {
        if (a.rows(), a.cols(), a.entries()) != (known.rows(), known.cols(), known.entries()) {
            return Ok(false);
        }
        if Arc::ptr_eq(&a.offsets, &known.offsets) && Arc::ptr_eq(&a.columns, &known.columns) {
            return Ok(true);
        }
        let (differs, grid) = (self.zeroed::<u32>(1)?, self.looping(a.entries().max(a.rows())));
        launch!(self, Merge::<T>::compare_patterns, grid, a, known, a.entries(), differs);
        let is_same = differs.element(0)? == 0;
        if let Some(layout) = known.layout.get().filter(|_| is_same) {
            a.layout.get_or_init(|| layout.clone());
        }
        Ok(is_same)
    }
}
