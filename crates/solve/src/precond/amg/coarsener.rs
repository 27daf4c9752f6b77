//! The way from one level to the next, by whichever coarsening the parameters name.

use sparsum_backend::{Backend, Result, Truncation};
use sparsum_matrix::Scalar;

use super::aggregates::Aggregator;
use super::coarsening_params::{CoarseningKind, CoarseningParams};
use super::{classical, emin, ruge_stuben, smoothed};
use crate::precond::interface::NearNullSpace;
use crate::precond::relax::Target;

/// The transfers between a level and the next, whose matrix is `r a p`.
pub struct Step<B: Backend, T: Scalar> {
    pub p: B::Matrix<T>,
    pub r: B::Matrix<T>,
    /// A factor on the coarse correction.
    pub gain: f64,
    /// The rows that the next level keeps, under PMIS.
    pub coarse_points: Option<B::Labels>,
}

/// A coarsening, with what it carries from level to level.
pub struct Coarsener<'a, B: Backend, T: Scalar> {
    params: &'a CoarseningParams,
    aggregator: Option<Aggregator<B, T>>,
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
        Ok(Self { params, aggregator: aggregator.transpose()? })
    }

    /// The unknowns of a node on the current level.
    pub fn block(&self) -> usize {
        self.aggregator.as_ref().map_or(1, |aggregator| aggregator.block)
    }

    /// The part of the work that host code does, whatever the backend.
    pub fn host_work(&self) -> Option<&'static str> {
        (self.params.kind == CoarseningKind::RugeStuben).then_some("Ruge-Stüben coarsening")
    }

    /// The step to the next level, unless nothing is strongly coupled.
    pub fn coarsen<U: Scalar>(
        &mut self,
        target: &Target<'_, B, T, U>,
    ) -> Result<Option<Step<B, T>>> {
        let (backend, a, params) = (target.backend, target.a, self.params);
        let (mut gain, mut coarse_points) = (1.0, None);
        let p = match (&mut self.aggregator, params.kind) {
            (Some(aggregator), kind) => {
                let Some(aggregates) = aggregator.group(backend, a)? else { return Ok(None) };
                match kind {
                    CoarseningKind::Emin => {
                        let [p, r] = emin::transfers(target, aggregates)?;
                        return Ok(Some(Step { p, r, gain, coarse_points }));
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
                coarse_points = points;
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
        Ok(Some(Step { p, r, gain, coarse_points }))
    }
}
