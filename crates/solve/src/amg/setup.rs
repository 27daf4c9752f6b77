//! The level loop: coarsen, form the Galerkin product, freeze, until the matrix is small.

use std::cell::OnceCell;

use sparsum_matrix::Scalar;

use super::coarsener::{Coarsener, Step};
use super::cycle::{Hierarchy, Stage, Transfer};
use super::{AmgParams, coarsest};
use crate::Result;
use crate::precond::{Context, Field, Level};
use crate::relax::{Iterate, RelaxParams, Target};
use crate::seam::{Backend, Shape};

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
    let mut coarsener = Coarsener::new(backend, &params.coarsening, a.rows(), context.candidates)?;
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
        let block = coarsener.block();
        // Frozen as late as possible, into the memory that the coarsening has given back.
        let (frozen, is_finest) = (OnceCell::new(), stages.is_empty());
        let target = Target {
            backend,
            a: &a,
            frozen: &frozen,
            factor,
            block,
            symmetry,
            is_finest,
            coarse_points: None,
        };
        let is_last = small || levels.len() >= params.max_levels || budget == 0;
        let mut step = if is_last { None } else { coarsener.coarsen(&target)? };
        let coarse_points = step.as_mut().and_then(|step| step.coarse_points.take());
        let step =
            step.filter(|step| (step.p.cols() as f64) < SLOWEST_COARSENING * a.rows() as f64);
        let (transfer, coarse) = step.map(|step| descend(&target, step)).transpose()?.unzip();
        let smoother = relax.build(&Target { coarse_points: coarse_points.as_ref(), ..target })?;
        target.operator()?;
        let iterate = Iterate { x: backend.zeros(a.rows())?, spare: backend.zeros(a.rows())? };
        stages.push(Stage {
            a: frozen.into_inner().expect("frozen above"),
            smoother,
            iterate,
            transfer,
        });
        match coarse {
            Some(coarse) => a = coarse,
            None => break None,
        }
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
        cycles: params.pre_cycles,
        host_work: coarsener.host_work(),
    })
}

/// The frozen transfers of a step, and the Galerkin matrix of the next level.
fn descend<B: Backend, T: Scalar, U: Scalar>(
    target: &Target<'_, B, T, U>,
    Step { p, r, gain, .. }: Step<B, T>,
) -> Result<(Transfer<B, U>, B::Matrix<T>)> {
    let backend = target.backend;
    let coarse = backend.galerkin(&r, target.a, &p)?;
    let freeze = |matrix: B::Matrix<T>, factor| backend.freeze::<T, U>(&matrix, factor);
    Ok((
        Transfer {
            restriction: freeze(r, 1.0)?,
            interpolation: freeze(p, gain)?,
            coarse_b: backend.zeros(coarse.rows())?,
        },
        coarse,
    ))
}
