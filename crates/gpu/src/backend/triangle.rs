//! Exact substitution on the device, with the rows ordered by their depth of dependence.

use sparsum_backend::Result;
use sparsum_matrix::{Csr, Scalar};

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
        let mut order: Vec<u32> = (0..rows as u32).collect();
        order.sort_by_key(|&row| depths[row as usize]);
        Ok(Triangle {
            strict: Matrix::from_host(&self.stream, strict, Default::default())?,
            inverse_diagonal: Buffer::from_host(&self.stream, inverse_diagonal)?,
            order: Buffer::from_host(&self.stream, &order)?,
            ready: self.buffer(rows + 1)?,
        })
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
