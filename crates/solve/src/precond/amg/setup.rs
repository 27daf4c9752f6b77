//! The level loop: coarsen, form the Galerkin product, convert it, until the matrix is small.

use std::cell::OnceCell;
use std::rc::Rc;

use sparsum_backend::{Backend, Result, Shape};
use sparsum_matrix::Scalar;

use super::coarsener::{Coarsener, Step};
use super::cycle::{Hierarchy, Stage, Transfer};
use super::skeleton::{Joint, Skeleton};
use super::{AmgParams, coarsest};
use crate::precond::relax::{Iterate, RelaxParams, Target};
use crate::precond::{Context, Level, Solvable};

/// A level that keeps more than this share of the rows is not worth having.
const SLOWEST_COARSENING: f64 = 0.9;
/// Nor are levels whose entries add up to more than this many times the matrix's.
const MOST_COMPLEXITY: usize = 8;
const SPARSIFICATION_DECAY: f64 = 0.7;

/// Builds the hierarchy of `factor * a` in the type `U`. The setup itself computes in `T`.
pub fn hierarchy<B: Backend, T: Solvable, U: Scalar>(
    backend: &B,
    a: &B::Matrix<T>,
    factor: f64,
    (params, relax): (&AmgParams, &RelaxParams),
    context: Context<'_, B, T>,
) -> Result<Hierarchy<B, U>> {
    let symmetry = context.symmetry;
    let mut coarsener = Coarsener::new(backend, &params.coarsening, a.rows(), context.candidates)?;
    let mut old = context.skeletons.and_then(|skeletons| skeletons.take(a.rows()));
    let mut kept = context.skeletons.map(|_| Skeleton::new());
    let (mut budget, mut block) = (MOST_COMPLEXITY * a.all_entries(), coarsener.block());
    let (finest_rows, mut a) = (a.rows(), a.clone());
    let (mut stages, mut levels) = (Vec::new(), Vec::new());
    let last = loop {
        levels.push(Level { rows: a.all_rows(), entries: a.all_entries() });
        budget = budget.saturating_sub(a.all_entries());
        let small = a.all_rows() <= params.coarse_enough;
        if small && params.direct_coarse {
            break Some(coarsest::build::<B, T, U>(backend, &a, factor, symmetry)?);
        }
        // Converted as late as possible, into the memory that the coarsening has given back.
        let (converted, is_finest) = (OnceCell::new(), stages.is_empty());
        let target = Target {
            backend,
            a: &a,
            converted: &converted,
            factor,
            block,
            symmetry,
            is_finest,
            coarse_points: None,
        };
        let joint = match &mut old {
            Some(skeleton) => skeleton.pop_front(),
            None if small || levels.len() >= params.max_levels || budget == 0 => None,
            None => coarsener
                .coarsen(&target)?
                .filter(|step| {
                    (step.p.all_cols() as f64) < SLOWEST_COARSENING * a.all_rows() as f64
                })
                .map(|step| Joint {
                    step,
                    block: coarsener.block(),
                    products: None,
                    sparsified: None,
                    converted: None,
                }),
        };
        block = joint.as_ref().map_or(block, |joint| joint.block);
        let coarse_points = joint.as_ref().and_then(|joint| joint.step.coarse_points.clone());
        // Errors of sparsification add up from level to level, and the small levels are cheap anyway.
        let share = params.coarsening.eps_coarse * SPARSIFICATION_DECAY.powi(stages.len() as i32);
        let next = joint.map(|joint| next_level(&target, joint, share, kept.as_mut()));
        let (transfer, coarse) = next.transpose()?.unzip();
        let smoother =
            relax.build(&Target { coarse_points: coarse_points.as_deref(), ..target })?;
        target.operator()?;
        let iterate = Iterate { x: backend.zeros(a.rows())?, spare: backend.zeros(a.rows())? };
        let operator = Rc::new(converted.into_inner().expect("converted above"));
        stages.push(Stage { a: operator, smoother, iterate, transfer });
        match coarse {
            Some(coarse) => a = coarse,
            None => break None,
        }
    };
    context.skeletons.into_iter().zip(kept).for_each(|(skeletons, kept)| skeletons.keep(kept));
    Ok(Hierarchy {
        backend: backend.clone(),
        b: backend.zeros(finest_rows)?,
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

/// The frozen transfers of a joint, and the Galerkin matrix of the next level.
fn next_level<B: Backend, T: Scalar, U: Scalar>(
    target: &Target<'_, B, T, U>,
    mut joint: Joint<B, T>,
    share: f64,
    kept: Option<&mut Skeleton<B, T>>,
) -> Result<(Transfer<B, U>, B::Matrix<T>)> {
    let (backend, Step { p, r, gain, .. }) = (target.backend, &joint.step);
    let a = target.a;
    let coarse = match (kept.is_some(), share > 0.0) {
        (false, false) => backend.galerkin(r, a, p)?,
        (true, false) => backend.repeated_galerkin(&mut joint.products, r, a, p)?,
        (false, true) => backend.sparsified_galerkin(r, a, p, share)?,
        // The next level can only be repeated if this one keeps its pattern.
        (true, true) => {
            let whole = backend.repeated_galerkin(&mut joint.products, r, a, p)?;
            let sparsified = match &joint.sparsified {
                Some(earlier) => backend.sparsify_again(&whole, share, earlier)?,
                None => backend.sparsify(&whole, share)?,
            };
            joint.sparsified.insert(sparsified).clone()
        }
    };
    let (p, r, gain) = (p.clone(), r.clone(), *gain);
    let known = joint.converted.take().and_then(|converted| converted.downcast().ok());
    // Unless the joint is kept, the restriction is freed before the interpolation is frozen.
    let kept = kept.zip(Some(joint));
    let to_solve_format =
        |matrix: B::Matrix<T>, factor| backend.to_solve_format::<T, U>(&matrix, factor);
    let operators = match known {
        Some(operators) => operators,
        None => Rc::new([to_solve_format(r, 1.0)?, to_solve_format(p, gain)?]),
    };
    if let Some((skeleton, joint)) = kept {
        skeleton.push_back(Joint { converted: Some(operators.clone()), ..joint });
    }
    Ok((Transfer { operators, coarse_b: backend.zeros(coarse.rows())? }, coarse))
}
