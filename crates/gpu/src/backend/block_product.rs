//! Products with a solid's interpolation, by blocks: the index work is done once for 18 or 36 entries.

use sparsum_backend::{Result, Shape};
use sparsum_matrix::Scalar;

use super::cuda::Cuda;
use super::matrix::Matrix;
use crate::runtime::buffer::Buffer;
use crate::runtime::grid::Grid;
use crate::runtime::launch::launch;

/// The rigid-body modes, and so the width of a block.
const WIDTH: usize = 6;
/// What may keep a matrix from having blocks with a side of three. The next bits are for six.
const ROWS_DIFFER: usize = 1;
const RUNS_BREAK: usize = 4;
const NO_DIAGONAL: usize = 16;

/// Whether a matrix with these faults is made of full blocks of this shape.
fn has_blocks<T>(a: &Matrix<T>, faults: usize, [height, width]: [usize; 2]) -> bool {
    faults & (ROWS_DIFFER * height / 3 + RUNS_BREAK * width / 3) == 0
        && a.rows().is_multiple_of(height)
        && a.cols().is_multiple_of(width)
}

impl Cuda {
    /// `(diagonal + a) b`, if both are made of full blocks.
    pub(super) fn block_product<T: Scalar>(
        &self,
        diagonal: Option<&Buffer<T>>,
        a: &Matrix<T>,
        b: &Matrix<T>,
    ) -> Result<Option<Matrix<T>>> {
        assert_eq!(a.cols(), b.rows());
        let may_fit = |matrix: &Matrix<T>, width: usize| {
            has_blocks(matrix, 0, [3, width])
                && matrix.entries() > 0
                && matrix.entries().is_multiple_of(3 * width)
        };
        if !(may_fit(a, 3) && may_fit(b, WIDTH)) {
            return Ok(None);
        }
        let (of_a, of_b) = (self.block_faults(a)?, self.block_faults(b)?);
        let fits = |&[height, inner]: &[usize; 2]| {
            has_blocks(a, of_a, [height, inner])
                && has_blocks(b, of_b, [inner, WIDTH])
                && (diagonal.is_none() || height == inner && of_a & NO_DIAGONAL == 0)
        };
        let Some([height, inner]) = [[6, 6], [6, 3], [3, 3]].into_iter().find(fits) else {
            return Ok(None);
        };
        let (left, right) =
            (self.node_graph(a, [height, inner])?, self.node_graph(b, [inner, WIDTH])?);
        let nodes = self.product_of_any_rows(None, &left, &right)?;
        let c = self.blank(a.rows(), b.cols(), height * WIDTH * nodes.entries())?;
        launch!(
            self,
            BlockProduct::<T>::expand_offsets,
            self.looping(a.rows() + 1),
            nodes,
            height,
            c
        );
        let grid = Grid::threads(WIDTH * nodes.entries());
        launch!(
            self,
            BlockProduct::<T>::fill_block_product,
            grid,
            a,
            diagonal,
            b,
            height,
            inner,
            left,
            right,
            nodes,
            c
        );
        Ok(Some(c))
    }

    /// The amalgamated matrix, if `a` is made of full blocks with this side.
    pub(super) fn block_norms<T: Scalar>(
        &self,
        a: &Matrix<T>,
        side: usize,
    ) -> Result<Option<Matrix<T>>> {
        if !matches!(side, 3 | WIDTH)
            || a.entries() == 0
            || !has_blocks(a, self.block_faults(a)?, [side; 2])
        {
            return Ok(None);
        }
        let nodes = self.node_graph(a, [side; 2])?;
        launch!(self, BlockProduct::<T>::fill_block_norms, nodes.grid(), a, side, nodes);
        Ok(Some(nodes))
    }

    /// Whether every three rows store the same columns.
    pub(super) fn has_nodes<T: Scalar>(&self, a: &Matrix<T>) -> Result<bool> {
        let may_have = a.rows().is_multiple_of(3) && a.entries().is_multiple_of(3);
        Ok(may_have && self.block_faults(a)? & ROWS_DIFFER == 0)
    }

    fn block_faults<T: Scalar>(&self, a: &Matrix<T>) -> Result<usize> {
        if let Some(&known) = a.block_faults.get() {
            return Ok(known);
        }
        let faults = self.zeroed::<u32>(1)?;
        launch!(
            self,
            BlockProduct::<T>::find_block_faults,
            a.grid(),
            a,
            ROWS_DIFFER,
            RUNS_BREAK,
            NO_DIAGONAL,
            faults
        );
        faults.element(0).map(|found| *a.block_faults.get_or_init(|| found as usize))
    }

    fn node_graph<T: Scalar>(
        &self,
        a: &Matrix<T>,
        [height, width]: [usize; 2],
    ) -> Result<Matrix<T>> {
        let nodes =
            self.blank(a.rows() / height, a.cols() / width, a.entries() / (height * width))?;
        launch!(
            self,
            BlockProduct::<T>::fill_node_graph,
            Grid::threads(8 * (nodes.rows() + 1)),
            a,
            height,
            width,
            nodes
        );
        Ok(nodes)
    }
}
