//! The level loop: coarsen, form the Galerkin product, freeze, until the matrix is small.

use sparsum_matrix::Scalar;

use super::cycle::{Hierarchy, Stage, Transfer};
use super::smoothed::Aggregation;
use super::{AmgParams, CoarseningKind, classical, coarsest};
use crate::Result;
use crate::precond::{Context, Field, Level, Symmetry};
use crate::relax::{Iterate, RelaxParams, Target};
use crate::seam::{Backend, Shape, Truncation};

/// A level that keeps more than this share of the rows is not worth having.
const SLOWEST_COARSENING: f64 = 0.9;
/// Nor are levels whose entries add up to more than this many times the matrix's.
const MOST_COMPLEXITY: usize = 8;

/// Builds the hierarchy of `factor * a` in the type `U`. The setup itself computes in `T`.
pub fn hierarchy<B: Backend, T: Field, U: Scalar>(
    backend: &B,
    a: &B::Matrix<T>,
    factor: f64,
    (params, relax): (&AmgParams, &RelaxParams),
    context: Context<'_, T>,
) -> Result<Hierarchy<B, U>> {
    let symmetry = context.symmetry;
    let mut aggregation = match params.coarsening.kind {
        CoarseningKind::SmoothedAggregation => {
            Some(Aggregation::new(backend, &params.coarsening, a.rows(), context.candidates)?)
        }
        CoarseningKind::Pmis => None,
    };
    let mut budget = MOST_COMPLEXITY * a.entries();
    let mut a = a.clone();
    let (mut stages, mut levels) = (Vec::new(), Vec::new());
    let last = loop {
        levels.push(Level { rows: a.rows(), entries: a.entries() });
        budget = budget.saturating_sub(a.entries());
        let small = a.rows() <= params.coarse_enough;
        if small && params.direct_coarse {
            break Some(coarsest::build::<B, T, U>(backend, &a, factor, symmetry)?);
        }
        let operator = backend.freeze::<T, U>(&a, factor)?;
        let block = aggregation.as_ref().map_or(1, Aggregation::block);
        let target = Target {
            backend,
            a: &a,
            operator: &operator,
            factor,
            block,
            symmetry,
            is_finest: stages.is_empty(),
        };
        let smoother = relax.build(&target)?;
        let interpolation = match &mut aggregation {
            _ if small || levels.len() >= params.max_levels || budget == 0 => None,
            Some(aggregation) => aggregation.coarsen(&target)?,
            None => classical::coarsen::<B, T>(backend, &a, &params.coarsening)?,
        };
        let interpolation =
            interpolation.filter(|p| (p.cols() as f64) < SLOWEST_COARSENING * p.rows() as f64);
        let iterate = Iterate { x: backend.zeros(a.rows())?, spare: backend.zeros(a.rows())? };
        let mut stage = Stage { a: operator, smoother, iterate, transfer: None };
        let Some(p) = interpolation else {
            stages.push(stage);
            break None;
        };
        let conjugate = symmetry != Symmetry::ComplexSymmetric;
        let r = match params.coarsening.restriction_weights() {
            None => backend.transpose(&p, conjugate)?,
            Some(most) => backend.transpose(
                &backend.truncate(&p, Truncation { most, threshold: 0.0 })?,
                conjugate,
            )?,
        };
        a = backend.galerkin(&r, &a, &p)?;
        stage.transfer = Some(Transfer {
            restriction: backend.freeze::<T, U>(&r, 1.0).inspect(|_| drop(r))?,
            interpolation: backend.freeze::<T, U>(&p, 1.0)?,
            coarse_b: backend.zeros(a.rows())?,
        });
        stages.push(stage);
    };
    Ok(Hierarchy {
        backend: backend.clone(),
        b: backend.zeros(levels[0].rows)?,
        last: last.map(|solver| backend.zeros(a.rows()).map(|x| (solver, x))).transpose()?,
        stages,
        levels,
        factor,
        sweeps: [params.npre, params.npost],
        visits: params.ncycle,
    })
}
