//! The way from one level to the next, by whichever coarsening the parameters name.

use std::sync::Arc;

use sparsum_backend::{Backend, Result, Truncation};
use sparsum_matrix::Scalar;

use super::aggregates::Aggregator;
use super::coarsening_params::{CoarseningKind, CoarseningParams};
use super::rotations::{self, ScalarCycle};
use super::{classical, emin, ruge_stuben, smoothed, vertices};
use crate::precond::interface::{NearNullSpace, Symmetry};
use crate::precond::relax::Target;

/// The transfers between a level and the next, whose matrix is `r a p`.
pub struct Step<B: Backend, T: Scalar> {
    pub p: B::Matrix<T>,
    pub r: B::Matrix<T>,
    /// A factor on the coarse correction.
    pub gain: f64,
    /// The rows that the next level keeps, under PMIS.
    pub coarse_points: Option<Arc<B::Labels>>,
    /// Whether the next level is a subset of the rows, and no other row takes from it.
    pub is_subset: bool,
}

/// A coarsening, with what it carries from level to level.
pub struct Coarsener<'a, B: Backend, T: Scalar> {
    params: &'a CoarseningParams,
    aggregator: Option<Aggregator<B, T>>,
    /// Whether the rotations are still to be looked for.
    seeks_rotations: bool,
}

impl<'a, B: Backend, T: Scalar> Coarsener<'a, B, T> {
    pub fn new(
        backend: &B,
        params: &'a CoarseningParams,
        rows: usize,
        candidates: Option<NearNullSpace<'_, B, T>>,
    ) -> Result<Self> {
        let aggregator =
            params.kind.aggregates().then(|| Aggregator::new(backend, params, rows, candidates));
        Ok(Self {
            params,
            aggregator: aggregator.transpose()?,
            seeks_rotations: params.recovers_rotations(),
        })
    }

    /// The unknowns of a node on the current level.
    pub fn block(&self) -> usize {
        self.aggregator.as_ref().map_or(1, |aggregator| aggregator.block)
    }

    /// The part of the work that host code does, whatever the backend.
    pub fn host_work(&self) -> Option<&'static str> {
        (self.params.kind == CoarseningKind::RugeStuben).then_some("Ruge-Stüben coarsening")
    }

    /// The step to a level that has three unknowns on each node, by a given interpolation.
    pub fn follow<U: Scalar>(
        &mut self,
        target: &Target<'_, B, T, U>,
        p: &B::Matrix<T>,
    ) -> Result<Step<B, T>> {
        self.aggregator.iter_mut().for_each(|aggregator| aggregator.start_with_blocks(3));
        Ok(Step {
            r: target.adjoint(p)?,
            p: p.clone(),
            gain: 1.0,
            coarse_points: None,
            is_subset: false,
        })
    }

    /// The step to the next level, unless nothing is strongly coupled.
    pub fn coarsen<U: Scalar>(
        &mut self,
        target: &Target<'_, B, T, U>,
        scalar_cycle: ScalarCycle<'_, B, T, U>,
    ) -> Result<Option<Step<B, T>>> {
        let (backend, a, params) = (target.backend, target.a, self.params);
        if params.keeps_vertices
            && target.is_finest
            && let Some(nodes) = vertices::find::<B, T>(backend, a, self.block())?
        {
            self.aggregator.iter_mut().try_for_each(|own| own.keep(backend, &nodes))?;
            let p = backend.tentative::<T>(&nodes, self.block())?;
            let coarse_points = (self.block() == 1).then(|| nodes.into());
            return Ok(Some(Step {
                r: target.adjoint(&p)?,
                p,
                gain: 1.0,
                coarse_points,
                is_subset: true,
            }));
        }
        if const { !T::IS_COMPLEX }
            && std::mem::take(&mut self.seeks_rotations)
            && target.symmetry == Symmetry::Hermitian
            && let Some(aggregator) = self.aggregator.as_mut().filter(|own| !own.has_candidates())
            && let Some(modes) =
                rotations::rigid_body_modes(target, params.is_incompressible, scalar_cycle)?
        {
            aggregator.take_candidates(modes, 6);
        }
        let (mut gain, mut coarse_points) = (1.0, None);
        let p = match (&mut self.aggregator, params.kind) {
            (Some(aggregator), kind) => {
                let Some(aggregates) = aggregator.group(backend, a)? else { return Ok(None) };
                match kind {
                    CoarseningKind::Emin => {
                        let [p, r] = emin::transfers(target, aggregates)?;
                        return Ok(Some(Step { p, r, gain, coarse_points, is_subset: false }));
                    }
                    CoarseningKind::Aggregation => {
                        gain = params.over_interp;
                        Some(aggregates.tentative)
                    }
                    _ => Some(smoothed::interpolation(target, aggregates, params)?),
                }
            }
            (None, CoarseningKind::RugeStuben) => ruge_stuben::coarsen::<B, T>(backend, a, params)?,
            (None, _) => {
                let (p, points) = classical::coarsen::<B, T>(backend, a, params)?.unzip();
                coarse_points = points.map(Arc::new);
                p
            }
        };
        let Some(p) = p else { return Ok(None) };
        let r = match params.restriction_weights() {
            None => target.adjoint(&p)?,
            Some(most) => {
                target.adjoint(&backend.truncate(&p, Truncation { most, threshold: 0.0 })?)?
            }
        };
        Ok(Some(Step { p, r, gain, coarse_points, is_subset: false }))
    }
}
