//! Triangles on the device: exact substitution and ILU(0), with the rows ordered by their depth of dependence.

use sparsum_backend::{Algebra, Kernels, Result, Shape};
use sparsum_matrix::{Csr, Scalar, memory};

use super::cuda::Cuda;
use super::matrix::Matrix;
use crate::runtime::buffer::Buffer;
use crate::runtime::grid::Grid;
use crate::runtime::launch::launch;

/// A triangular matrix on the device.
pub struct Triangle<T> {
    strict: Matrix<T>,
    inverse_diagonal: Buffer<T>,
    order: Buffer<u32>,
    /// A flag for each solved row, and then the count of blocks that have started.
    ready: Buffer<u32>,
    is_upper: bool,
}

impl Cuda {
    pub(super) fn new_triangle<T: Scalar>(
        &self,
        strict: &Csr<T>,
        inverse_diagonal: &[T],
        upper: bool,
    ) -> Result<Triangle<T>> {
        let rows = strict.rows();
        assert_eq!([strict.cols(), inverse_diagonal.len()], [rows; 2]);
        let mut depths = vec![0u32; rows];
        for row in (0..rows).map(|step| if upper { rows - 1 - step } else { step }) {
            // The kernel would wait for ever on an entry from the other side.
            assert!(strict.row(row).all(|(column, _)| column != row && (column > row) == upper));
            depths[row] = strict.row(row).map(|(column, _)| depths[column] + 1).max().unwrap_or(0);
        }
        let strict = Matrix::from_host(&self.stream, strict, Default::default())?;
        self.assemble(
            strict,
            Buffer::from_host(&self.stream, inverse_diagonal)?,
            (self.by_depth(&depths)?, upper),
        )
    }

    fn assemble<T>(
        &self,
        strict: Matrix<T>,
        inverse_diagonal: Buffer<T>,
        (order, is_upper): (Buffer<u32>, bool),
    ) -> Result<Triangle<T>> {
        Ok(Triangle {
            ready: self.buffer(order.len() + 1)?,
            strict,
            inverse_diagonal,
            order,
            is_upper,
        })
    }

    pub(super) fn transpose_triangle<T: Scalar>(&self, a: &Triangle<T>) -> Result<Triangle<T>> {
        let strict = self.transpose(&a.strict, false)?;
        let order = self.order_of(&strict, !a.is_upper)?;
        self.assemble(strict, a.inverse_diagonal.alias(), (order, !a.is_upper))
    }

    /// The order in which to solve the rows of a triangle. Its values are not read.
    fn order_of<T>(&self, strict: &Matrix<T>, is_upper: bool) -> Result<Buffer<u32>> {
        let (rows, depths) = (strict.rows(), self.zeroed::<u32>(strict.rows() + 1)?);
        launch!(
            self,
            Incomplete::<f64>::find_depths,
            Grid::threads(32 * rows),
            strict,
            is_upper,
            depths
        );
        self.by_depth(&depths.to_host()?[..rows])
    }

    /// The rows by rising depth.
    fn by_depth(&self, depths: &[u32]) -> Result<Buffer<u32>> {
        let mut next =
            memory::zeroed::<u32>(depths.iter().max().map_or(0, |&most| most as usize) + 2);
        depths.iter().for_each(|&depth| next[depth as usize + 1] += 1);
        (1..next.len()).for_each(|depth| next[depth] += next[depth - 1]);
        let mut order = memory::zeroed(depths.len());
        for (&depth, row) in depths.iter().zip(0..) {
            order[next[depth as usize] as usize] = row;
            next[depth as usize] += 1;
        }
        Buffer::from_host(&self.stream, &order)
    }

    /// ILU(0) of a matrix with sorted rows, unless it breaks down.
    pub(super) fn factorize_on_pattern<T: Scalar, U: Scalar>(
        &self,
        a: &Matrix<T>,
        factor: f64,
    ) -> Result<Option<[Triangle<U>; 2]>> {
        let (rows, warps) = (a.rows(), Grid::threads(32 * a.rows()));
        assert_eq!(rows, a.cols());
        let (below, above) = (self.buffer(rows)?, self.buffer(rows)?);
        launch!(self, Incomplete::<T>::count_sides, a.grid(), a, below, above);
        let (lower, upper) = (self.shaped::<T>(&below, rows)?, self.shaped::<T>(&above, rows)?);
        let diagonal = self.zeroed::<T>(rows)?;
        launch!(self, Incomplete::<T>::fill_sides, a.grid(), a, lower, diagonal, upper);
        let (forwards, ready) = (self.order_of(&lower, false)?, self.zeroed::<u32>(rows + 2)?);
        launch!(self, Incomplete::<T>::eliminate, warps, lower, diagonal, upper, forwards, ready);
        let largest = self.largest::<T>(&lower.values)?
            + self.largest::<T>(&upper.values)?
            + self.largest::<T>(&diagonal)?;
        if ready.element(rows + 1)? != 0 || !largest.is_finite() {
            return Ok(None);
        }
        let converted = |factor: f64, values: &Buffer<T>| -> Result<Buffer<U>> {
            let mut result = self.buffer(values.len())?;
            self.convert::<T, U>(factor, values, &mut result);
            Ok(result)
        };
        let (mut ones, backwards) = (self.buffer(rows)?, self.order_of(&upper, true)?);
        self.fill(&mut ones, U::ONE);
        Ok(Some([
            self.assemble(
                lower.with_values(converted(1.0, &lower.values)?),
                ones,
                (forwards, false),
            )?,
            self.assemble(
                upper.with_values(converted(factor, &upper.values)?),
                converted(1.0 / factor, &diagonal)?,
                (backwards, true),
            )?,
        ]))
    }

    pub(super) fn solve_triangle<T: Scalar>(
        &self,
        a: &Triangle<T>,
        b: &Buffer<T>,
        x: &mut Buffer<T>,
    ) {
        assert_eq!([b.len(), x.len(), a.inverse_diagonal.len()], [a.order.len(); 3]);
        // Another thread may be using the same flags.
        let _turn = self.stream.turn.lock();
        a.ready.clear();
        launch!(
            self,
            Operator::<T>::substitute,
            Grid::threads(32 * b.len()),
            a.strict,
            a.order,
            a.inverse_diagonal,
            b,
            *x,
            a.ready
        );
    }
}
