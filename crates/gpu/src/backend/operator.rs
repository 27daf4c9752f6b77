//! The solve formats: the choice between slices and compressed rows, and products with them.

use std::sync::Arc;

use sparsum_backend::{Epilogue, Kernels, Result, Shape};
use sparsum_matrix::Scalar;

use super::cuda::Cuda;
use super::matrix::{Matrix, Slices};
use super::registers::Total;
use crate::runtime::buffer::Buffer;
use crate::runtime::grid::Grid;
use crate::runtime::launch::{fields, launch};

/// With fewer rows than this, a thread to a row leaves the card idle.
const FEWEST_SLICED_ROWS: usize = 1 << 15;
/// Rows of this length get four threads or more, and so one for each row of a node.
const SHORTEST_NODAL_ROW: usize = 16;

/// A matrix in its solve format on the device.
pub struct Operator<T>(Format<T>);

enum Format<T> {
    Sliced(Arc<Slices>, Buffer<T>),
    Rows(Matrix<T>),
    /// Compressed rows, of which every three store the same columns.
    Nodes(Matrix<T>),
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
        let is_new = a.slices.get().is_none();
        let slices = match a.slices.get() {
            Some(known) => known.clone(),
            None => self.plan_slices::<T, U>(a)?.map(Arc::new),
        };
        let format = if let Some(slices) = &slices {
            let values = self.buffer(slices.value_count)?;
            launch!(
                self,
                Operator::<U>::fill_slices,
                Grid::threads(a.rows()),
                a,
                factor,
                slices,
                is_new,
                values
            );
            Format::Sliced(slices.clone(), values)
        } else {
            Format::Rows(converted()?)
        };
        a.slices.get_or_init(|| slices);
        Ok(Operator(format))
    }

    /// Room for the slices, unless their padding would cost more than they gain.
    fn plan_slices<T: Scalar, U: Scalar>(&self, a: &Matrix<T>) -> Result<Option<Slices>> {
        if a.rows() < FEWEST_SLICED_ROWS {
            return Ok(None);
        }
        let count = a.rows().div_ceil(32);
        let (step_counts, word_counts) = (self.buffer(count)?, self.buffer(count)?);
        launch!(
            self,
            Operator::<U>::measure_slices,
            Grid::threads(a.rows()),
            a,
            step_counts,
            word_counts
        );
        let ((steps, step_count), (starts, word_count)) =
            (self.scan(&step_counts)?, self.scan(&word_counts)?);
        // In words of four bytes; compressed rows also read an offset and waste part of a sector.
        if 32 * step_count + word_count > 5 * a.entries() / 2 + 6 * a.rows() {
            return Ok(None);
        }
        let words = self.buffer(word_count)?;
        Ok(Some(Slices {
            steps,
            starts,
            words,
            rows: a.rows(),
            cols: a.cols(),
            value_count: 32 * step_count,
        }))
    }

    pub(super) fn apply_operator<T: Scalar>(
        &self,
        a: &Operator<T>,
        x: &Buffer<T>,
        y: &mut Buffer<T>,
        epilogue: Epilogue<'_, Self, T>,
    ) {
        // The kinds are numbered as in the kernel file.
        let (kind, b, weights, [keep, recall, gain], result) = match epilogue {
            Epilogue::Set => (0usize, None, None, [0.0; 3], None),
            Epilogue::Add => (1, None, None, [0.0; 3], None),
            Epilogue::Residual(b) => (2, Some(b), None, [0.0; 3], None),
            Epilogue::Dot(with, result) => (3, Some(with), None, [0.0; 3], Some(result)),
            Epilogue::Relax { b, weights, keep, recall, gain } => {
                (4, Some(b), Some(weights), [keep, recall, gain], None)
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
                launch!(
                    self,
                    Operator::<T>::multiply_slices,
                    grid(y.len()),
                    slices,
                    values,
                    x,
                    *y,
                    epilogue
                );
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
                    *y,
                    epilogue
                );
            }
        }
    }
}
