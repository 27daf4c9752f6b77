//! Smoothed aggregation, after Vaněk, Mandel and Brezina, "Algebraic multigrid by smoothed
//! aggregation for second and fourth order elliptic problems" (1996).

use sparsum_matrix::{Dense, Scalar};

use super::CoarseningParams;
use crate::Result;
use crate::driver::check_blocks;
use crate::relax::{Target, largest_eigenvalue};
use crate::seam::{Backend, Strength, Truncation};

const EIGENVALUE_STEPS: usize = 6;

/// What smoothed aggregation carries from one level to the next.
pub struct Aggregation<'a, B: Backend, T: Scalar> {
    params: &'a CoarseningParams,
    strength: Strength,
    block: usize,
    /// The near-null-space vectors on the current level, and their number.
    candidates: Option<(B::Vector<T>, usize)>,
}

impl<'a, B: Backend, T: Scalar> Aggregation<'a, B, T> {
    pub fn new(
        backend: &B,
        params: &'a CoarseningParams,
        rows: usize,
        candidates: Option<&Dense<T>>,
    ) -> Result<Self> {
        let block = params.block;
        check_blocks(rows, block)?;
        let candidates = candidates
            .map(|given| backend.vector(given.values()).map(|stored| (stored, given.cols())));
        let strength = params
            .aggr_eps_strong
            .map_or(Strength::Relative(params.eps_strong), Strength::Diagonal);
        Ok(Self { params, strength, block, candidates: candidates.transpose()? })
    }

    /// The unknowns of a node on the current level.
    pub fn block(&self) -> usize {
        self.block
    }

    /// The interpolation from the next level, unless nothing is strongly coupled.
    pub fn coarsen<U: Scalar>(
        &mut self,
        target: &Target<'_, B, T, U>,
    ) -> Result<Option<B::Matrix<T>>> {
        let (backend, a, block) = (target.backend, target.a, self.block);
        let nodes = if block == 1 { a.clone() } else { backend.condense(a, block)? };
        let links = backend.strength(&nodes, self.strength)?;
        let labels = backend.aggregate(&nodes, &links)?;
        if backend.label_count(&labels) == 0 {
            return Ok(None);
        }
        if let Strength::Diagonal(threshold) = &mut self.strength {
            *threshold /= 2.0;
        }
        let is_scalar = block == 1 && self.candidates.is_none();
        let tentative = match &mut self.candidates {
            None => backend.tentative::<T>(&labels, block)?,
            Some((candidates, width)) => {
                let tentative;
                (tentative, *candidates) = backend.fit::<T>(&labels, block, candidates, *width)?;
                self.block = *width;
                tentative
            }
        };
        if self.params.relax == 0.0 {
            return Ok(Some(tentative));
        }
        // Lumping and truncation preserve constants, but no other near-null-space vector.
        let (links, radius, truncation) = if is_scalar {
            (Some(&links), 2.0, self.params.truncation)
        } else {
            (None, largest_eigenvalue(target, EIGENVALUE_STEPS)?, Truncation::NONE)
        };
        let damping = self.params.relax * 4.0 / (3.0 * radius);
        backend.smooth(a, links, damping, &tentative, truncation).map(Some)
    }
}
