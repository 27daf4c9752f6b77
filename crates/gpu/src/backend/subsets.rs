//! Masks, singular components and their means on the device.

use sparsum_backend::{Kernels, Result, Shape, Storage, Subsets};
use sparsum_matrix::Scalar;

use super::coarsening::Labels;
use super::cuda::Cuda;
use super::matrix::Matrix;
use super::registers::Total;
use crate::runtime::buffer::Buffer;
use crate::runtime::launch::launch;

/// The kernels' `SUMS`.
const SUMS_OF_A_COMPONENT: usize = 5;

impl Subsets for Cuda {
    fn partition<T: Scalar>(&self, mask: &Buffer<T>) -> Result<[Labels; 2]> {
        let side = |wanted: bool| {
            let (n, marks) = (mask.len(), self.buffer(mask.len())?);
            launch!(self, Subsets::<T>::mark_mask, self.looping(n), n, mask, wanted, marks);
            self.number_marked::<T>(marks)
        };
        Ok([side(false)?, side(true)?])
    }

    fn singular_components<T: Scalar>(&self, a: &Matrix<T>) -> Result<Labels> {
        let (n, grid) = (a.rows(), self.looping(a.rows()));
        let (parents, of_row, marks) = (self.buffer::<u32>(n)?, self.buffer(n)?, self.zeroed(n)?);
        launch!(self, Subsets::<T>::first_parents, a.grid(), a, parents);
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
        let (n, largest) = (x.len(), self.largest(x)?);
        assert_eq!(n, components.of_row.len());
        if !largest.is_normal() {
            return Ok(0.0);
        }
        let unit = largest.log2().ceil().min(1023.0).exp2();
        let (sums, squares) =
            (self.zeroed::<i64>(SUMS_OF_A_COMPONENT * components.count)?, self.number::<T>()?);
        // Few threads, so that few sums meet in one place.
        let grid = self.looping(n.div_ceil(16));
        launch!(self, Subsets::<T>::sum_components, grid, n, components.of_row, *x, unit, sums);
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
