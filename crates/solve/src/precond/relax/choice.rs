//! The choice of a smoother at run time.

use sparsum_backend::{Backend, Result, Shape};
use sparsum_matrix::Scalar;

use super::params::{RelaxKind, RelaxParams};
use super::polynomial::Polynomial;
use super::smoother::{Smoother, Target};
use super::{gauss_seidel, ilu, jacobi, spai0, spai1, split_jacobi};
use crate::input::check_blocks;
use crate::precond::interface::Solvable;

impl RelaxParams {
    pub fn build<B: Backend, T: Solvable, U: Scalar>(
        &self,
        target: &Target<'_, B, T, U>,
    ) -> Result<Box<dyn Smoother<B, U>>> {
        use RelaxKind::{ChowPatel, Dilu, Ilu0, Iluk, Ilup, Ilut};
        // Below the finest level, the blocks are the nodes that the coarsening has made.
        let smoother_block = match self.smoother_block_size() {
            2.. if !target.is_finest => target.block,
            size => size,
        };
        if smoother_block > 1 {
            check_blocks(target.backend, target.a.rows(), smoother_block)?;
        }
        let target = &Target {
            block: if smoother_block > 1 { smoother_block } else { target.block },
            ..*target
        };
        let (weights, steps) = match self.kind {
            RelaxKind::Spai0 => spai0::design(target, smoother_block)?,
            RelaxKind::Spai1 => spai1::design(target)?,
            RelaxKind::Jacobi => jacobi::design(target, self.damping())?,
            RelaxKind::Chebyshev => self.chebyshev.design(target, smoother_block)?,
            RelaxKind::SplitJacobi => {
                return split_jacobi::build(target, self.damping(), self.is_transposed);
            }
            RelaxKind::GaussSeidel => return gauss_seidel::build(target, smoother_block),
            Ilu0 | Iluk | Ilup | Ilut | ChowPatel | Dilu => {
                return Ok(Box::new(ilu::build(self, target, smoother_block)?));
            }
        };
        Ok(Box::new(Polynomial { backend: target.backend.clone(), weights, steps }))
    }
}
