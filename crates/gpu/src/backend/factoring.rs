//! The direct solver's operations, and blocks of vectors.

use sparsum_backend::{Analysis, Eliminator, Factoring, PerVector, Result, Shape};
use sparsum_matrix::{LANES, Scalar};

use super::cuda::Cuda;
use super::matrix::Matrix;
use crate::runtime::buffer::Buffer;
use crate::runtime::grid::Grid;
use crate::runtime::launch::launch;

impl Factoring for Cuda {
    fn eliminator<T: Scalar>(
        &self,
        analysis: &Analysis,
    ) -> Result<Option<Box<dyn Eliminator<Self, T>>>> {
        crate::frontal::eliminator(self, analysis)
    }

    fn block_norms<T: Scalar>(
        &self,
        x: &Buffer<T>,
        weights: Option<&Buffer<T>>,
    ) -> Result<[PerVector; 2]> {
        assert!(
            x.len().is_multiple_of(LANES)
                && weights.is_none_or(|weights| LANES * weights.len() == x.len())
        );
        let grid = self.for_block(x);
        let partials = self.buffer::<[PerVector; 2]>(grid.blocks)?;
        launch!(self, Rowwise::<T>::block_norms, grid, x.len() / LANES, x, weights, partials);
        let partials = partials.to_host()?;
        let of_lane =
            |kind: usize, lane: usize| partials.iter().map(move |partial| partial[kind][lane]);
        Ok([
            std::array::from_fn(|lane| of_lane(0, lane).sum::<f64>().sqrt()),
            std::array::from_fn(|lane| of_lane(1, lane).fold(0.0, f64::max).sqrt()),
        ])
    }

    fn block_residual<T: Scalar>(
        &self,
        a: &Matrix<T>,
        ([x, b], _): ([&Buffer<T>; 2], bool),
        weights: &[Buffer<T>],
        [r, noise]: [&mut Buffer<T>; 2],
    ) -> Result<Vec<[PerVector; 2]>> {
        assert_eq!(
            [x.len(), b.len(), r.len()],
            [a.cols(), a.rows(), a.rows()].map(|len| LANES * len)
        );
        assert!(
            noise.len() == r.len()
                && weights.len() <= 2
                && weights.iter().all(|weights| weights.len() == a.rows())
        );
        let grid = self.for_block(b);
        let partials = self.buffer::<[[PerVector; 2]; 3]>(grid.blocks)?;
        launch!(
            self,
            Rowwise::<T>::block_residual,
            grid,
            a,
            x,
            b,
            weights.first(),
            weights.get(1),
            *r,
            *noise,
            partials
        );
        let partials = partials.to_host()?;
        let norm = |at: usize, kind: usize, lane: usize| {
            partials.iter().map(|partial| partial[at][kind][lane]).sum::<f64>().sqrt()
        };
        Ok((0..=weights.len())
            .map(|at| [0, 1].map(|kind| std::array::from_fn(|lane| norm(at, kind, lane))))
            .collect())
    }
}

impl Cuda {
    /// Few blocks, since the host adds up what each has found.
    fn for_block<T>(&self, x: &Buffer<T>) -> Grid {
        let grid = Grid::threads(x.len());
        Grid { blocks: grid.blocks.clamp(1, 4 * self.multiprocessors), ..grid }
    }
}
