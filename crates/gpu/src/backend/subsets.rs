//! Masks, singular components and their means on the device.

use sparsum_backend::{Error, Kernels, Result, Shape, Storage, Subsets};
use sparsum_matrix::Scalar;
use sparsum_matrix::memory::Collect;

use super::coarsening::Labels;
use super::cuda::Cuda;
use super::matrix::Matrix;
use super::registers::Total;
use crate::runtime::buffer::Buffer;
use crate::runtime::grid::Grid;
use crate::runtime::launch::launch;

/// The kernels' `SUMS` of one component, and their `WORD`.
type Sums = [i64; 5];
const WORD: f64 = (1 << 30) as f64;

impl Cuda {
    /// The kernels' sums over each component, and their unit if the vector has a normal size.
    fn integer_sums<T: Scalar>(
        &self,
        components: &Labels,
        x: &Buffer<T>,
    ) -> Result<(Buffer<Sums>, Option<f64>)> {
        let (n, largest) = (components.of_row.len(), self.largest(x)?);
        assert!(n <= x.len());
        let unit = largest.is_normal().then(|| largest.log2().ceil().min(1023.0).exp2());
        // Few threads, so that few sums meet in one place.
        let (sums, grid) = (self.zeroed(components.count)?, self.looping(n.div_ceil(16)));
        launch!(
            self,
            Subsets::<T>::sum_components,
            grid,
            n,
            components.of_row,
            x,
            unit.unwrap_or(1.0),
            sums
        );
        Ok((sums, unit))
    }

    /// The sum over each component, and its size.
    pub(super) fn component_sums<T: Scalar>(
        &self,
        components: &Labels,
        x: &Buffer<T>,
    ) -> Result<Vec<[T; 2]>> {
        let (sums, unit) = self.integer_sums(components, x)?;
        let part =
            |high: i64, low: i64| (high as f64 + low as f64 / WORD) / WORD * unit.unwrap_or(0.0);
        let total = |[size, a, b, c, d]: Sums| {
            [T::from_parts(part(a, b), part(c, d)), T::from_real(size as f64)]
        };
        Ok(sums.to_host()?.into_iter().map(total).into_vec())
    }
}

impl Subsets for Cuda {
    fn partition<T: Scalar>(&self, mask: &Buffer<T>) -> Result<[Labels; 2]> {
        let side = |wanted: bool| {
            let (n, marks) = (mask.len(), self.buffer(mask.len())?);
            launch!(self, Subsets::<T>::mark_mask, self.looping(n), n, mask, wanted, marks);
            let (numbers, count) = self.scan(&marks)?;
            launch!(self, Subsets::<T>::label_marked, self.looping(n), n, numbers, marks);
            Ok::<_, Error>(Labels { of_row: marks, count })
        };
        Ok([side(false)?, side(true)?])
    }

    fn singular_components<T: Scalar>(&self, a: &Matrix<T>) -> Result<Labels> {
        let (n, grid) = (a.rows(), self.looping(a.rows()));
        let (parents, of_row, marks) = (self.buffer::<u32>(n)?, self.buffer(n)?, self.zeroed(n)?);
        launch!(self, Subsets::<T>::first_parents, a.grid(), a, parents);
        launch!(self, Subsets::<T>::flatten, Grid::threads(n), n, parents);
        launch!(self, Subsets::<T>::unite, a.grid(), a, parents);
        launch!(self, Subsets::<T>::find_anchors, a.grid(), a, parents, of_row, marks);
        launch!(self, Subsets::<T>::mark_singular, grid, n, of_row, marks);
        let (numbers, count) = self.scan(&marks)?;
        launch!(self, Subsets::<T>::label_by_component, grid, n, marks, numbers, of_row);
        Ok(Labels { of_row, count })
    }

    fn project_out_null_space<T: Scalar>(
        &self,
        components: &Labels,
        x: &mut Buffer<T>,
    ) -> Result<f64> {
        let (n, (sums, unit)) = (x.len(), self.integer_sums(components, x)?);
        assert_eq!(n, components.of_row.len());
        let Some(unit) = unit else { return Ok(0.0) };
        let (grid, squares) = (self.looping(n.div_ceil(16)), self.number::<T>()?);
        launch!(
            self,
            Subsets::<T>::remove_means,
            grid,
            n,
            components.of_row,
            sums,
            unit,
            *x,
            Total(Some(&squares))
        );
        Ok(unit * self.read(&[&squares])?[0].re().sqrt())
    }
}
