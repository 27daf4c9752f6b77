//! Sparse matrix algebra on the device.

use sparsum_backend::{Algebra, Diagonal, MAX_DENSE_BLOCK, Result, Shape, Storage, Survey};
use sparsum_matrix::Scalar;

use super::cuda::Cuda;
use super::matrix::Matrix;

use crate::runtime::buffer::Buffer;
use crate::runtime::grid::Grid;
use crate::runtime::launch::launch;

/// The blocks that are inverted in registers. A smaller one would leave most threads idle.
const HELD_BLOCKS: std::ops::RangeInclusive<usize> = 17..=128;

/// What is kept of a Galerkin product: the patterns of its three factors, and of both products if
/// they were merged.
pub struct Products {
    patterns: [Matrix<()>; 3],
    merged: Option<[Matrix<()>; 2]>,
}

impl Cuda {
    fn without_noise<T: Scalar>(
        &self,
        coarse: Matrix<T>,
        r: &Matrix<T>,
        a: &Matrix<T>,
    ) -> Matrix<T> {
        launch!(self, Product::<T>::drop_noise, Grid::threads(coarse.rows()), coarse, r, a);
        coarse
    }
}

impl Algebra for Cuda {
    type Products = Products;

    fn survey<T: Scalar>(&self, a: &Matrix<T>) -> Result<Survey> {
        let fields = self.zeroed::<Survey>(1)?;
        launch!(
            self,
            Rows::<T>::survey,
            self.looping((a.rows() << a.lane_bits()).div_ceil(4)),
            a,
            fields
        );
        let survey = fields.element(0)?;
        let smallest = (!survey.smallest_scale.to_bits()).min(f64::INFINITY.to_bits());
        Ok(Survey { smallest_scale: f64::from_bits(smallest), ..survey })
    }

    fn diagonal<T: Scalar>(&self, a: &Matrix<T>, kind: Diagonal) -> Result<Buffer<T>> {
        let result = self.buffer(a.rows())?;
        launch!(self, Rows::<T>::diagonal, a.grid(), a, kind as usize, result);
        Ok(result)
    }

    fn scale<T: Scalar>(
        &self,
        left: Option<&Buffer<T>>,
        a: &Matrix<T>,
        right: Option<&Buffer<T>>,
    ) -> Result<Matrix<T>> {
        assert!(
            left.is_none_or(|left| left.len() == a.rows())
                && right.is_none_or(|right| right.len() == a.cols())
        );
        let values = self.buffer(a.entries())?;
        launch!(self, Rows::<T>::scale, a.grid(), left, a, right, values);
        Ok(a.with_values(values))
    }

    fn add<T: Scalar>(&self, a: &Matrix<T>, factor: T, b: &Matrix<T>) -> Result<Matrix<T>> {
        assert_eq!((a.rows(), a.cols()), (b.rows(), b.cols()));
        let rows = a.rows();
        let (left, stack) = (
            self.blank(rows, 2 * rows, 2 * rows)?,
            self.blank(2 * rows, a.cols(), a.entries() + b.entries())?,
        );
        for (start, part) in [(0, a), (a.entries(), b)] {
            stack.columns.copy_from(start, &part.columns);
            stack.values.copy_from(start, &part.values);
        }
        let factor = self.vector(&[factor])?;
        launch!(
            self,
            Product::<T>::prepare_sum,
            self.looping(rows),
            a,
            b,
            factor,
            left,
            stack.offsets
        );
        self.product(None, &left, &stack)
    }

    fn transpose<T: Scalar>(&self, a: &Matrix<T>, conjugate: bool) -> Result<Matrix<T>> {
        let counts = self.zeroed(a.cols())?;
        launch!(
            self,
            Transpose::<T>::count_columns,
            self.looping(a.entries()),
            a.entries(),
            a.columns,
            counts
        );
        let offsets = self.scan_with_total(&counts, None)?;
        let unsorted = Matrix::<T>::new(
            a.rows(),
            offsets,
            self.buffer(a.entries())?,
            self.buffer(a.entries())?,
        );
        launch!(self, Transpose::<T>::scatter_entries, a.grid(), a, conjugate, counts, unsorted);
        let sorted = Matrix::new(
            a.rows(),
            unsorted.offsets.clone(),
            self.buffer(a.entries())?,
            self.buffer(a.entries())?,
        );
        let long_rows = self.zeroed::<u32>(2 + a.entries() / 1024)?;
        let (grid, rows_of_warp) = unsorted.held_rows();
        launch!(
            self,
            Transpose::<T>::sort_short_rows,
            grid,
            unsorted,
            rows_of_warp,
            sorted,
            long_rows
        );
        let grid = Grid {
            blocks: self.multiprocessors.min(a.entries() / 1024),
            threads: 1024,
            shared_bytes: 0,
        };
        launch!(self, Transpose::<T>::sort_long_rows, grid, sorted, long_rows);
        Ok(sorted)
    }

    fn multiply<T: Scalar>(&self, a: &Matrix<T>, b: &Matrix<T>) -> Result<Matrix<T>> {
        self.product(None, a, b)
    }

    fn galerkin<T: Scalar>(
        &self,
        r: &Matrix<T>,
        a: &Matrix<T>,
        p: &Matrix<T>,
    ) -> Result<Matrix<T>> {
        Ok(self.without_noise(self.product(None, r, &self.product(None, a, p)?)?, r, a))
    }

    fn repeated_galerkin<T: Scalar>(
        &self,
        memory: &mut Option<Products>,
        r: &Matrix<T>,
        a: &Matrix<T>,
        p: &Matrix<T>,
    ) -> Result<Matrix<T>> {
        let coarse = match memory {
            Some(Products { patterns: [old_r, old_a, old_p], merged: Some([fine, coarse]) })
                if self.recognize(a, old_a)?
                    && self.recognize(p, old_p)?
                    && self.recognize(r, old_r)? =>
            {
                self.merged_again(coarse, r, &self.merged_again(fine, a, p)?)?
            }
            Some(_) => return self.galerkin(r, a, p),
            None => {
                let mut merged = Vec::new();
                let mut product = |a, b: &Matrix<T>| {
                    if let Some(product) = self.block_product(None, a, b)? {
                        return Ok(product);
                    }
                    let Some(product) = self.merged_product(None, a, b)? else {
                        return self.hashed_product(None, a, b);
                    };
                    merged.push(self.pattern(&product)?);
                    Ok(product)
                };
                let right = product(a, p)?;
                let coarse = product(r, &right)?;
                let patterns = [self.pattern(r)?, self.pattern(a)?, self.pattern(p)?];
                *memory = Some(Products { patterns, merged: merged.try_into().ok() });
                coarse
            }
        };
        Ok(self.without_noise(coarse, r, a))
    }

    fn sparsify<T: Scalar>(&self, a: &Matrix<T>, share: f64) -> Result<Matrix<T>> {
        let lengths = self.buffer(a.rows())?;
        launch!(self, Rows::<T>::count_sparsified, a.grid(), a, share, lengths);
        let sparser = self.shaped(&lengths, a.cols())?;
        launch!(self, Rows::<T>::fill_sparsified, a.grid(), a, share, sparser);
        Ok(sparser)
    }

    fn sparsify_again<T: Scalar>(
        &self,
        a: &Matrix<T>,
        _: f64,
        earlier: &Matrix<T>,
    ) -> Result<Matrix<T>> {
        assert_eq!((a.rows(), a.cols()), (earlier.rows(), earlier.cols()));
        let sparser = earlier.with_values(self.buffer(earlier.entries())?);
        launch!(self, Rows::<T>::sparsify_like, a.grid(), a, sparser);
        Ok(sparser)
    }

    fn submatrix<T: Scalar>(
        &self,
        pick: &Matrix<T>,
        a: &Matrix<T>,
        place: &Matrix<T>,
    ) -> Result<Matrix<T>> {
        // A rank has rows for its ghosts too.
        assert!(pick.cols() <= a.rows() && a.cols() == place.rows());
        let (lengths, grid) =
            (self.buffer(pick.rows())?, Grid::threads(pick.rows() << a.lane_bits()));
        launch!(self, Rows::<T>::count_submatrix, grid, pick, a, place, lengths);
        let part = self.shaped(&lengths, place.cols())?;
        launch!(self, Rows::<T>::fill_submatrix, grid, pick, a, place, part);
        Ok(part)
    }

    fn amalgamate<T: Scalar>(&self, a: &Matrix<T>, block: usize) -> Result<Matrix<T>> {
        assert!(a.rows() == a.cols() && a.rows().is_multiple_of(block));
        if let Some(norms) = self.block_norms(a, block)? {
            return Ok(norms);
        }
        let nodes = a.rows() / block;
        let squares = Matrix::new(
            a.cols(),
            self.buffer(nodes + 1)?,
            a.columns.clone(),
            self.buffer(a.entries())?,
        );
        let to_node = self.blank(a.rows(), nodes, a.rows())?;
        launch!(
            self,
            Product::<T>::prepare_block_norms,
            self.looping(a.entries().max(a.rows())),
            a,
            block,
            squares.offsets,
            squares.values,
            to_node
        );
        let norms = self.product(None, &squares, &to_node)?;
        launch!(self, Product::<T>::finish_block_norms, norms.grid(), norms);
        Ok(norms)
    }

    fn invert_blocks<T: Scalar>(&self, a: &Matrix<T>, block: usize) -> Result<Matrix<T>> {
        assert!(block <= MAX_DENSE_BLOCK && a.rows().is_multiple_of(block));
        let scales = self.diagonal(a, Diagonal::InverseRoot)?;
        let inverse = self.blank(a.rows(), a.rows(), a.rows() * block)?;
        if !T::IS_COMPLEX && HELD_BLOCKS.contains(&block) && a.rows() > 0 {
            let grid = Grid { blocks: a.rows() / block, threads: 256, shared_bytes: 0 };
            launch!(self, Inverse::<T>::invert_held_blocks, grid, a, block, scales, inverse);
            return Ok(inverse);
        }
        let work = self.buffer::<T>(a.rows() * block)?;
        let threads = (block * block).div_ceil(2).next_multiple_of(32).min(1024);
        let grid = Grid {
            blocks: a.rows() / block,
            threads,
            shared_bytes: 2 * block * (size_of::<T>() + 4),
        };
        launch!(self, Inverse::<T>::invert_blocks, grid, a, block, scales, work, inverse);
        Ok(inverse)
    }
}
