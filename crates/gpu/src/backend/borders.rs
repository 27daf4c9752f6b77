//! A card as one of several ranks.

use std::sync::Arc;

use bytemuck::{cast, cast_slice, pod_read_unaligned};
use sparsum_backend::{Borders, Result, Shape, Splice, Storage, Strength, Triplet};
use sparsum_matrix::Scalar;
use sparsum_matrix::memory::Collect;

use super::coarsening::Labels;
use super::cuda::Cuda;
use super::early::EarlyArrays;
use super::matrix::Matrix;
use super::registers::{Number, Total};
use crate::runtime::buffer::Buffer;
use crate::runtime::grid::{Grid, NULL};
use crate::runtime::halo::HaloBuffers;
use crate::runtime::launch::{fields, launch};

impl Cuda {
    /// The kernels' view of the first rows of a matrix, with a grid for it.
    fn leading<T>(a: &Matrix<T>, rows: usize) -> (Matrix<T>, Grid) {
        let offsets = a.offsets.prefix(rows + 1);
        let view = Matrix::new(a.cols(), offsets, a.columns.clone(), a.values.alias());
        let grid = view.grid();
        (view, grid)
    }

    /// The first `kept` rows followed by empty ones. It shares their entries.
    fn padded<T>(&self, a: &Matrix<T>, kept: usize, [rows, cols]: [usize; 2]) -> Result<Matrix<T>> {
        let entries = if kept == a.rows() { a.entries() } else { a.offsets.element(kept)? };
        let offsets = self.buffer(rows + 1)?;
        launch!(
            self,
            Borders::<f64>::pad_offsets,
            self.looping(rows),
            a.offsets,
            kept,
            rows,
            offsets
        );
        Ok(Matrix::new(
            cols,
            offsets,
            Arc::new(a.columns.prefix(entries)),
            a.values.prefix(entries),
        ))
    }

    fn rewritten<T: Scalar>(&self, a: &Matrix<T>, change: Splice<'_, T>) -> Result<Matrix<T>> {
        let ((old, grid), lengths) = (Self::leading(a, change.kept), self.zeroed(change.rows)?);
        let (numbers, grown) = (self.places(change.ghosts)?, self.places(change.grown)?);
        let gains = Matrix::from_host(&self.stream, change.gains, EarlyArrays::default())?;
        let first = a.cols() - numbers.len();
        launch!(self, Borders::<T>::count_kept, grid, old, fields![first, numbers], lengths);
        launch!(self, Borders::<T>::count_gains, Grid::threads(grown.len()), gains, grown, lengths);
        let new = self.shaped(&lengths, gains.cols())?;
        launch!(self, Borders::<T>::fill_kept, grid, old, fields![first, numbers], new);
        launch!(self, Borders::<T>::fill_gains, gains.grid(), gains, grown, new);
        Ok(new)
    }
}

impl Borders for Cuda {
    type Places = Buffer<u32>;
    type HaloBuffers = HaloBuffers;

    fn places(&self, indices: &[u32]) -> Result<Buffer<u32>> {
        Buffer::from_host(&self.stream, indices)
    }

    fn halo_buffers(&self, bytes: usize, is_direct: bool) -> Result<HaloBuffers> {
        HaloBuffers::new(&self.stream, bytes, is_direct)
    }

    fn pack<T: Scalar>(&self, x: &Buffer<T>, places: &Buffer<u32>, buffers: &mut HaloBuffers) {
        let n = places.len();
        let [outgoing, _] = buffers.addresses(&self.stream, n * size_of::<T>());
        launch!(self, Borders::<T>::gather, Grid::threads(n), n, places, x, outgoing);
        buffers.note_packed();
    }

    fn exchange(&self, buffers: &mut HaloBuffers, send: &mut dyn FnMut(*const u8, *mut u8)) {
        buffers.exchange(send);
    }

    fn unpack<T: Scalar>(&self, buffers: &HaloBuffers, x: &mut Buffer<T>, first: usize) {
        let (ghosts, n) = (x.at(first), x.len() - first);
        let [_, incoming] = buffers.addresses(&self.stream, n * size_of::<T>());
        launch!(self, Borders::<T>::gather, Grid::threads(n), n, NULL, incoming, ghosts);
    }

    fn add_at<T: Scalar>(
        &self,
        places: &Buffer<u32>,
        factor: f64,
        weights: Option<&Buffer<T>>,
        terms: &Buffer<T>,
        y: &mut Buffer<T>,
    ) {
        let n = terms.len();
        assert!(places.len() == n && weights.is_none_or(|weights| weights.len() == y.len()));
        launch!(
            self,
            Borders::<T>::add_at,
            Grid::threads(n),
            n,
            places,
            factor,
            weights,
            terms,
            *y
        );
    }

    fn dot_at<T: Scalar>(
        &self,
        places: &Buffer<u32>,
        x: &Buffer<T>,
        terms: &Buffer<T>,
        result: &Number<T>,
    ) {
        let n = terms.len();
        assert_eq!(places.len(), n);
        launch!(
            self,
            Borders::<T>::dot_at,
            self.looping(n),
            n,
            places,
            x,
            terms,
            Total(Some(result))
        );
    }

    fn resized<T: Scalar>(&self, x: &Buffer<T>, len: usize) -> Result<Buffer<T>> {
        let (n, resized) = (len.min(x.len()), self.zeroed(len)?);
        launch!(self, Borders::<T>::gather, self.looping(n), n, NULL, x, resized);
        Ok(resized)
    }

    fn randomize_from<T: Scalar>(&self, x: &mut Buffer<T>, first: usize, seed: u32) {
        let n = x.len();
        launch!(self, Borders::<T>::randomize_from, self.looping(n), n, first, u64::from(seed), *x);
    }

    fn beyond<T: Scalar>(&self, a: &Matrix<T>, rows: usize, own: usize) -> Result<Vec<Triplet<T>>> {
        let ((a, grid), lengths) = (Self::leading(a, rows), self.buffer(rows)?);
        launch!(self, Borders::<T>::count_beyond, grid, a, own, lengths);
        let ((starts, count), width) = (self.scan(&lengths)?, 1 + size_of::<T>() / 8);
        let words = self.buffer::<u64>(width * count)?;
        launch!(self, Borders::<T>::list_beyond, grid, a, own, starts, words);
        let triplet = |words: &[u64]| {
            let [row, column]: [u32; 2] = cast(words[0]);
            (row, column, pod_read_unaligned(cast_slice(&words[1..])))
        };
        Ok(words.to_host()?.chunks(width).map(triplet).into_vec())
    }

    fn splice<T: Scalar>(&self, a: &Matrix<T>, change: Splice<'_, T>) -> Result<Matrix<T>> {
        let Splice { kept, rows, ghosts, grown, gains } = change;
        assert!(kept <= rows && grown.len() == gains.rows());
        assert!(grown.last().is_none_or(|&row| (row as usize) < rows));
        let are_same = ghosts.iter().map(|&j| j as usize).eq(a.cols() - ghosts.len()..a.cols());
        let new = match are_same && gains.entries() == 0 {
            true => self.padded(a, kept, [rows, gains.cols()])?,
            false => self.rewritten(a, change)?,
        };
        Ok(Matrix { is_input: a.is_input, ..new })
    }

    fn strength_across<T: Scalar>(
        &self,
        a: &Matrix<T>,
        rule: Strength,
        complete: &dyn Fn(&mut Buffer<f64>),
    ) -> Result<Buffer<u8>> {
        self.strong_links(a, rule, complete)
    }

    fn upload_labels(&self, of_row: Vec<u32>, count: usize) -> Result<Labels> {
        Ok(Labels { of_row: self.places(&of_row)?, count })
    }

    fn labels_at(&self, labels: &Labels, rows: &[u32]) -> Result<Vec<u32>> {
        assert!(rows.iter().all(|&row| (row as usize) < labels.of_row.len()));
        let (n, rows, picked) = (rows.len(), self.places(rows)?, self.buffer(rows.len())?);
        let same = fields![labels.count, NULL];
        launch!(
            self,
            Borders::<f64>::rename_labels,
            self.looping(n),
            n,
            rows,
            labels.of_row,
            same,
            picked
        );
        picked.to_host()
    }

    fn relabeled(
        &self,
        labels: &Labels,
        kept: usize,
        renamed: &[u32],
        more: &[u32],
        count: usize,
    ) -> Result<Labels> {
        let (old, of_row) = (labels.of_row.prefix(kept), self.buffer(kept + more.len())?);
        let (first, numbers) = (labels.count - renamed.len(), self.places(renamed)?);
        let renaming = fields![first, numbers];
        launch!(
            self,
            Borders::<f64>::rename_labels,
            self.looping(kept),
            kept,
            NULL,
            old,
            renaming,
            of_row
        );
        of_row.write_at(kept, more).map(|()| Labels { of_row, count })
    }

    fn sums_by_label<T: Scalar>(&self, labels: &Labels, x: &Buffer<T>) -> Result<Vec<[T; 2]>> {
        self.component_sums(labels, x)
    }

    fn subtract_by_label<T: Scalar>(
        &self,
        labels: &Labels,
        values: &[T],
        x: &mut Buffer<T>,
    ) -> Result<()> {
        let (n, values) = (labels.of_row.len(), self.vector(values)?);
        assert!(n <= x.len() && values.len() == labels.count);
        launch!(
            self,
            Borders::<T>::subtract_by_label,
            self.looping(n),
            n,
            labels.of_row,
            values,
            *x
        );
        Ok(())
    }
}
