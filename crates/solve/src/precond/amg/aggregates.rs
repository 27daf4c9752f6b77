//! Plain aggregation (Braess, 1995): an interpolation that is constant on each group of strongly
//! coupled rows, or spans the near-null-space vectors there. The smoothed kinds start from it.

use sparsum_backend::{Backend, Reach, Result, Strength};
use sparsum_matrix::Scalar;
use sparsum_matrix::memory::Collect;

use super::coarsening_params::{CoarseningKind, CoarseningParams};
use crate::input::check_blocks;
use crate::matrices::labelled_part;
use crate::precond::interface::NearNullSpace;

/// What aggregation carries from one level to the next.
pub struct Aggregator<B: Backend, T: Scalar> {
    strength: Strength,
    /// The factor on a threshold against the diagonal at each level: smoothing spreads the entries.
    decay: f64,
    /// The levels still to come whose aggregates reach two links.
    wide_levels: usize,
    /// The unknowns of a node on the current level.
    pub block: usize,
    /// The near-null-space vectors on the current level, and their number.
    candidates: Option<(B::Vector<T>, usize)>,
    /// Whether the interpolation takes a step of Jacobi.
    is_smoothed: bool,
}

/// The aggregates of one level.
pub struct Aggregates<B: Backend, T: Scalar> {
    pub tentative: B::Matrix<T>,
    /// The strong entries, where the others may be lumped. That preserves constants, but no other
    /// near-null-space vector.
    pub links: Option<B::StrengthGraph>,
    pub strength: Strength,
    /// The only near-null-space vector `v` of a scalar matrix, and `V A V`, which all this is for.
    pub units: Option<(B::Vector<T>, B::Matrix<T>)>,
}

impl<B: Backend, T: Scalar> Aggregator<B, T> {
    pub fn new(
        backend: &B,
        params: &CoarseningParams,
        rows: usize,
        candidates: Option<NearNullSpace<'_, B, T>>,
    ) -> Result<Self> {
        let block = params.block;
        check_blocks(backend, rows, block)?;
        let candidates = candidates.map(|(given, width)| -> Result<_> {
            let mut own = backend.zeros(rows * width)?;
            backend.copy::<T>(given, &mut own);
            Ok((own, width))
        });
        let constant = params.constant.as_ref().filter(|values| block > 1 && values.len() == block);
        let candidates = candidates.or_else(|| {
            let values = constant?.iter().cycle().take(rows).map(|&value| T::from_real(value));
            Some(backend.vector(&values.into_vec()).map(|vector| (vector, 1)))
        });
        let strength = params
            .aggr_eps_strong
            .map_or(Strength::Relative(params.eps_strong), Strength::Diagonal);
        let decay = if params.kind == CoarseningKind::Aggregation { 1.0 } else { 0.5 };
        Ok(Self {
            strength,
            decay,
            wide_levels: params.wide_levels,
            block,
            candidates: candidates.transpose()?,
            is_smoothed: params.kind == CoarseningKind::SmoothedAggregation && params.relax != 0.0,
        })
    }

    /// Whether it has near-null-space vectors.
    pub fn has_candidates(&self) -> bool {
        self.candidates.is_some()
    }

    pub fn take_candidates(&mut self, candidates: B::Vector<T>, width: usize) {
        self.candidates = Some((candidates, width));
    }

    /// Moves on to a level with so many components on each node, whose constants are smooth.
    pub fn start_with_blocks(&mut self, block: usize) {
        (self.block, self.candidates) = (block, None);
    }

    /// Moves on to a level that keeps only the labelled nodes.
    pub fn keep(&mut self, backend: &B, nodes: &B::Labels) -> Result<()> {
        if let Some((all, width)) = &mut self.candidates {
            *all = labelled_part::<B, T>(backend, nodes, all, self.block * *width)?;
        }
        Ok(())
    }

    /// Groups the rows of the current level and moves on, unless nothing is strongly coupled.
    pub fn group(&mut self, backend: &B, a: &B::Matrix<T>) -> Result<Option<Aggregates<B, T>>> {
        let Self { block, strength, .. } = *self;
        // In the units of a lone candidate, weak entries may be lumped. Without that, the coarse levels of an
        // anisotropic matrix would fill.
        let is_scalar = block == 1 && self.is_smoothed;
        let units = self.candidates.take_if(|(_, width)| is_scalar && *width == 1).map(|own| own.0);
        let nodes = match &units {
            Some(v) => backend.scale(Some(v), a, Some(v))?,
            None if block == 1 => a.clone(),
            None => backend.amalgamate(a, block)?,
        };
        let links = backend.strength(&nodes, strength)?;
        let reach = if self.wide_levels > 0 { Reach::TwoLinks } else { Reach::OneLink };
        self.wide_levels = self.wide_levels.saturating_sub(1);
        let labels = backend.aggregate(&nodes, &links, reach)?;
        if backend.label_count(&labels) == 0 {
            return Ok(None);
        }
        if let Strength::Diagonal(threshold) = &mut self.strength {
            *threshold *= self.decay;
        }
        let links = (block == 1 && self.candidates.is_none()).then_some(links);
        let tentative = match &mut self.candidates {
            None => backend.tentative::<T>(&labels, block)?,
            Some((candidates, width)) => {
                let tentative;
                (tentative, *candidates) =
                    backend.fit_candidates::<T>(&labels, block, candidates, *width)?;
                self.block = *width;
                tentative
            }
        };
        Ok(Some(Aggregates { tentative, links, strength, units: units.zip(Some(nodes)) }))
    }
}
