//! Small problems in each row, on the device.

use sparsum_backend::{Algebra, PROMOTION_WINDOW, PROMOTIONS, Result, Rowwise, Shape};
use sparsum_matrix::Scalar;

use super::cuda::Cuda;
use super::matrix::Matrix;
use super::triangle::Triangle;
use crate::runtime::buffer::Buffer;
use crate::runtime::grid::Grid;
use crate::runtime::launch::launch;

/// The memory that the warps' normal equations may take together.
const WORKSPACE_BYTES: usize = 1 << 29;

impl Rowwise for Cuda {
    fn accurate_residual<T: Scalar>(
        &self,
        a: &Matrix<T>,
        x: &Buffer<T>,
        b: &Buffer<T>,
    ) -> Result<[Buffer<T>; 2]> {
        assert_eq!((a.rows(), a.cols()), (b.len(), x.len()));
        let (r, floor) = (self.buffer(a.rows())?, self.buffer(a.rows())?);
        launch!(self, Rowwise::<T>::accurate_residual, a.grid(), a, x, b, r, floor);
        Ok([r, floor])
    }

    fn absolute_sums<T: Scalar>(&self, a: &Matrix<T>) -> Result<Buffer<T>> {
        let sums = self.buffer(a.rows())?;
        launch!(self, Rowwise::<T>::absolute_sums, a.grid(), a, sums);
        Ok(sums)
    }

    fn project_rows<T: Scalar>(&self, u: &Matrix<T>, v: &Matrix<T>) -> Result<Buffer<T>> {
        assert_eq!(u.rows(), v.rows());
        let shares = self.buffer(u.rows())?;
        launch!(self, Rowwise::<T>::project_rows, u.grid(), u, v, shares);
        Ok(shares)
    }

    fn least_in_rows<T: Scalar>(&self, a: &Matrix<T>, x: &Buffer<T>) -> Result<Buffer<T>> {
        assert_eq!(a.cols(), x.len());
        let least = self.buffer(a.rows())?;
        launch!(self, Rowwise::<T>::least_in_rows, a.grid(), a, x, least);
        Ok(least)
    }

    fn vertices<T: Scalar>(&self, a: &Matrix<T>) -> Result<Buffer<T>> {
        assert_eq!(a.rows(), a.cols());
        let (flags, gains) = (self.buffer(a.rows())?, self.buffer::<f64>(a.rows())?);
        launch!(self, Rowwise::<T>::flag_uncovered, a.grid(), a, flags);
        for _ in 0..PROMOTIONS {
            launch!(
                self,
                Rowwise::<T>::promotion_gains,
                a.grid(),
                a,
                flags,
                PROMOTION_WINDOW,
                gains
            );
            launch!(self, Rowwise::<T>::promote, a.grid(), a, gains, flags);
        }
        Ok(flags)
    }

    fn block_traces<T: Scalar>(
        &self,
        a: &Matrix<T>,
        [alpha, beta]: [f64; 2],
        cut: Option<&[f64]>,
    ) -> Result<[Matrix<T>; 2]> {
        assert!(a.rows() == a.cols() && a.rows().is_multiple_of(3));
        assert!(cut.is_none_or(|signs| 3 * signs.len() == a.rows()));
        let cut = cut.map(|signs| Buffer::from_host(&self.stream, signs)).transpose()?;
        let nodes = self.amalgamate(a, 3)?;
        let blocks = self.blank(a.rows(), a.cols(), 9 * nodes.entries())?;
        launch!(self, Rowwise::<T>::block_traces, nodes.grid(), a, alpha, beta, cut, nodes, blocks);
        Ok([nodes, blocks])
    }

    fn rigid_body_modes<T: Scalar>(
        &self,
        places: &Buffer<T>,
        weights: &Buffer<T>,
        rows: usize,
    ) -> Result<Buffer<T>> {
        assert!([places.len(), weights.len()] == [rows; 2] && rows.is_multiple_of(3));
        let modes = self.zeroed(6 * rows)?;
        launch!(
            self,
            Rowwise::<T>::rigid_body_modes,
            Grid::threads(rows),
            rows,
            places,
            weights,
            modes
        );
        Ok(modes)
    }

    fn fit_inverse<T: Scalar>(&self, a: &Matrix<T>, longest: usize) -> Result<Matrix<T>> {
        let room = (longest * (longest + 1)).max(1);
        let grid = self.looping(32 * a.rows().min(WORKSPACE_BYTES / (room * size_of::<T>())));
        let work = self.buffer::<T>(grid.blocks * grid.threads / 32 * room)?;
        let weights = self.buffer(a.entries())?;
        launch!(self, Rowwise::<T>::fit_inverse, grid, a, room, work, weights);
        Ok(a.with_values(weights))
    }

    fn incomplete_factors<T: Scalar, U: Scalar>(
        &self,
        a: &Matrix<T>,
        factor: f64,
    ) -> Result<Option<[Triangle<U>; 2]>> {
        if self.survey(a)?.out_of_order > 0 {
            return self
                .factorize_on_pattern(&self.transpose(&self.transpose(a, false)?, false)?, factor);
        }
        self.factorize_on_pattern(a, factor)
    }

    fn sweep_factors<T: Scalar>(
        &self,
        a: &Matrix<T>,
        f: &Matrix<T>,
        w: &Buffer<T>,
        omega: f64,
    ) -> Result<Matrix<T>> {
        assert_eq!((a.rows(), a.rows(), a.entries()), (w.len(), f.rows(), f.entries()));
        let values = self.buffer(a.entries())?;
        launch!(self, Rowwise::<T>::sweep_factors, a.grid(), a, f, w, omega, values);
        Ok(a.with_values(values))
    }

    fn choose_equations<T: Scalar>(
        &self,
        a: &Matrix<T>,
        [block, active]: [usize; 2],
        [dominance, coupling]: [f64; 2],
    ) -> Result<Buffer<T>> {
        let (flags, grid) = (self.buffer(a.rows())?, Grid::threads(a.rows()));
        launch!(
            self,
            Rowwise::<T>::choose_equations,
            grid,
            a,
            block,
            active,
            dominance,
            coupling,
            flags
        );
        Ok(flags)
    }
}
