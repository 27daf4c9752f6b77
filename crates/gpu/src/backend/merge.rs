//! The sparse product with sorted right rows, and its repetition for new values.

use std::sync::Arc;

use sparsum_backend::{Error, Result, Shape};
use sparsum_matrix::Scalar;

use super::cuda::Cuda;
use super::matrix::Matrix;
use crate::runtime::buffer::Buffer;
use crate::runtime::grid::{Grid, NULL};
use crate::runtime::launch::{fields, launch};

/// The most entries that a warp gathers before it writes them. More would crowd the right rows out of the cache.
const MOST_GATHERED: usize = 576;

/// A row of a draft has room for so many times the entries of a left and a right row. Four were too few in a reservoir.
const DRAFT_MARGIN: usize = 16;
/// The bounds on the room of all its rows.
const LEAST_DRAFTED: usize = 4 << 20;
const MOST_DRAFTED: usize = 32 << 20;

/// A product in rows of one width. Packing them is quicker than counting their entries beforehand.
struct Draft<T> {
    width: usize,
    columns: Buffer<u32>,
    values: Buffer<T>,
}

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
        // The refusals, the entries, and whether a row has outgrown the draft.
        let (findings, lengths) = (self.zeroed::<usize>(3)?, self.buffer::<u32>(a.rows())?);
        let ((grid, rows_of_warp), factors) = (a.held_rows(), fields![a, b, diagonal]);
        let draft = self.draft(a, b, rows_of_warp)?;
        match &draft {
            Some(Draft { width, columns, values }) => {
                let (notes, rows) = (fields![*width, lengths, findings], a.rows());
                let result = fields![NULL, *columns, *values, rows, 0usize];
                launch!(
                    self,
                    Merge::<T>::fill_merged,
                    grid,
                    factors,
                    rows_of_warp,
                    0usize,
                    notes,
                    result
                );
            }
            None => launch!(
                self,
                Merge::<T>::count_merged,
                grid,
                factors,
                rows_of_warp,
                lengths,
                findings
            ),
        }
        let offsets = self.scan_with_total(&lengths, Some((&findings, 1)))?;
        drop(lengths);
        let [0, entries, outgrown] = findings.elements(0)? else { return Ok(None) };
        let mut draft = draft.filter(|_| outgrown == 0);
        let (columns, values) = match self.entry_arrays(entries) {
            Err(Error::OutOfMemory(_)) if draft.take().is_some() => self.entry_arrays(entries),
            arrays => arrays,
        }?;
        let c = Matrix::new(b.cols(), offsets, columns, values);
        match draft {
            Some(Draft { width, columns, values }) => {
                launch!(self, Merge::<T>::pack_draft, grid, columns, values, rows_of_warp, width, c)
            }
            None => self.fill_merged(diagonal, [a, b, &c], Some(&c.columns)),
        }
        Ok(Some(c))
    }

    fn entry_arrays<T>(&self, entries: usize) -> Result<(Buffer<u32>, Buffer<T>)> {
        Ok((self.buffer(entries)?, self.buffer(entries)?))
    }

    /// Room for the rows of `a b`, unless that would be much. Under a budget no memory is spent on speed.
    fn draft<T: Scalar>(
        &self,
        a: &Matrix<T>,
        b: &Matrix<T>,
        rows_of_warp: usize,
    ) -> Result<Option<Draft<T>>> {
        let [left, right] = [a, b].map(|factor| factor.entries().div_ceil(factor.rows().max(1)));
        let (rows, usual) = (a.rows().next_multiple_of(rows_of_warp).max(1), (left + right).max(1));
        let width =
            (DRAFT_MARGIN * usual).max(LEAST_DRAFTED / rows).min(MOST_DRAFTED / rows).min(b.cols());
        if width == 0 || width < b.cols().min(3 * usual / 2) || self.stream.pool.has_budget() {
            return Ok(None);
        }
        match self.entry_arrays(rows * width) {
            Err(Error::OutOfMemory(_)) => Ok(None),
            arrays => arrays.map(|(columns, values)| Some(Draft { width, columns, values })),
        }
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
            fields![0usize, NULL, NULL],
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
