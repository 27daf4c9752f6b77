//! The level loop: coarsen, form the Galerkin product, convert it, until the matrix is small.

use std::cell::OnceCell;
use std::sync::Arc;

use sparsum_backend::{Backend, MAX_DENSE_BLOCK, Result, Shape};
use sparsum_matrix::Scalar;

use super::coarsener::Coarsener;
use super::cycle::{Correction, Hierarchy, Stage};
use super::params::AmgParams;
use super::transfer::Transfer;
use super::{coarsest, shifted};
use crate::krylov::Map;
use crate::matrices::check_fill;
use crate::precond::Work;
use crate::precond::interface::{Age, Description, Hints, Level, Solvable, Symmetry};
use crate::precond::relax::{Iterate, RelaxParams, Smoother, Target};

/// A level that keeps more than this share of the rows is not worth having.
const SLOWEST_COARSENING: f64 = 0.9;
/// Nor are levels whose entries add up to more than this many times the matrix's.
const MOST_COMPLEXITY: usize = 8;
const SPARSIFICATION_DECAY: f64 = 0.7;
/// The entries that take as long as starting the steps of a level does, on the host and on a device.
const LEVEL_OVERHEAD: [usize; 2] = [1 << 13, 1 << 21];

/// A hierarchy, and what new values can use again.
type Built<B, T, U> = (Hierarchy<B, U>, Vec<Transfer<B, T, U>>);

/// What a setup need not make: the transfers of earlier values, its own matrix in the solve format, and the
/// smoothers of a transposed hierarchy.
pub struct Inherited<B: Backend, T: Scalar, U: Scalar> {
    pub transfers: Vec<Transfer<B, T, U>>,
    pub finest: Option<B::Operator<U>>,
    pub smoothers: Vec<Option<Box<dyn Smoother<B, U>>>>,
}

impl<B: Backend, T: Scalar, U: Scalar> Inherited<B, T, U> {
    pub const NOTHING: Self = Self { transfers: Vec::new(), finest: None, smoothers: Vec::new() };
}

/// Builds the hierarchy of `factor * a` in the type `U`.
/// The setup itself computes in `T`.
pub fn hierarchy<B: Backend, T: Solvable, U: Scalar>(
    backend: &B,
    (a, factor): (&B::Matrix<T>, f64),
    (params, relax): (&AmgParams, &RelaxParams),
    Inherited { transfers: old, mut finest, mut smoothers }: Inherited<B, T, U>,
    hints: Hints<'_, B, T>,
) -> Result<Built<B, T, U>> {
    let mut coarsener = Coarsener::new(backend, &params.coarsening, a.rows(), hints.candidates)?;
    let finest_block = coarsener.block();
    let is_aged = old.first().is_some_and(|transfer| !transfer.is_transposed);
    let mut old = (!old.is_empty()).then(|| old.into_iter());
    let mut kept = hints.expects_updates.then(Vec::new);
    let (mut budget, mut block) = (MOST_COMPLEXITY * a.all_entries(), coarsener.block());
    let (finest_rows, mut a) = (a.rows(), a.clone());
    let (mut stages, mut description) = (Vec::new(), Description::default());
    description.age = if is_aged { Age::OldTransfers } else { Age::Fresh };
    coarsener.host_work().into_iter().for_each(|work| description.note_host_work(work));
    let scalar_cycle = |a: &B::Matrix<T>| -> Result<Box<dyn Map<B, U>>> {
        let (params, mut relax) = (AmgParams::default(), RelaxParams::default());
        relax.chebyshev.finest_degree = 1;
        let hints =
            Hints { candidates: None, interpolation: None, expects_updates: false, ..hints };
        Ok(Box::new(
            hierarchy::<B, T, U>(
                backend,
                (a, factor),
                (&params, &relax),
                Inherited::NOTHING,
                hints,
            )?
            .0,
        ))
    };
    // How often one application goes through the level at hand.
    let mut visits = params.pre_cycles;
    let last = loop {
        description.levels.push(Level { rows: a.all_rows(), entries: a.all_entries() });
        budget = budget.saturating_sub(a.all_entries());
        let small = a.all_rows() <= params.coarse_enough;
        if small && params.direct_coarse {
            description.work +=
                Work::vectors::<U>(a.all_rows().min(MAX_DENSE_BLOCK), a.all_rows()) * visits;
            break Some(coarsest::build::<B, T, U>(backend, &a, factor, hints, &mut description)?);
        }
        // Converted as late as possible, into the memory that the coarsening has given back.
        let converted = finest.take().map_or_else(OnceCell::new, OnceCell::from);
        let target = Target {
            backend,
            a: &a,
            converted: &converted,
            factor,
            block,
            symmetry: hints.symmetry,
            is_finest: stages.is_empty(),
            coarse_points: None,
        };
        let given = hints.interpolation.filter(|_| stages.is_empty());
        let transfer = match (&mut old, given) {
            (Some(old), _) => old.next(),
            _ if small || description.levels.len() >= params.max_levels || budget == 0 => None,
            (None, Some(p)) => {
                Some(Transfer::new(coarsener.follow(&target, p)?, coarsener.block()))
            }
            (None, None) => (coarsener.coarsen(&target, &scalar_cycle)?)
                .filter(|step| {
                    (step.p.all_cols() as f64) < SLOWEST_COARSENING * a.all_rows() as f64
                })
                .map(|step| Transfer::new(step, coarsener.block())),
        };
        let (mut correction, mut coarse, mut coarse_points) = (None, None, None);
        if let Some(mut transfer) = transfer {
            (block, coarse_points) = (transfer.block, transfer.step.coarse_points.clone());
            if hints.has_hubs {
                check_fill::<B, T>(backend, [&a, &transfer.step.p], true)?;
            }
            // Errors of sparsification add up from level to level, and the small levels are cheap anyway.
            let share =
                params.coarsening.eps_coarse * SPARSIFICATION_DECAY.powi(stages.len() as i32);
            let matrix =
                coarse.insert(transfer.coarse_matrix(backend, &a, share, kept.is_some())?);
            if given.is_some() {
                *matrix = shifted::regularize::<B, T>(backend, matrix)?;
            }
            if kept.is_some() && hints.symmetry == Symmetry::General {
                transfer.coarse = Some(matrix.clone());
            }
            let (rows, coarse_rows) = (matrix.rows(), matrix.all_rows());
            let work = 2 * visits / params.pre_cycles.max(1)
                * (a.all_entries() + LEVEL_OVERHEAD[usize::from(!B::IS_HOST)]);
            // A second pass gains little above a level that is solved exactly.
            let is_repeated = !stages.is_empty()
                && coarse_rows > params.coarse_enough
                && work as f64 <= params.repeat_share * description.levels[0].entries as f64;
            let passes = params.ncycle.max(1 + usize::from(is_repeated));
            visits = visits.saturating_mul(passes);
            description.work += Work::product::<U>(&transfer.step.p, target.block) * 2 * visits;
            let operators = transfer.convert(backend, kept.as_mut())?;
            correction = Some(Correction { operators, coarse_b: backend.zeros(rows)?, passes });
        }
        let smoother = match smoothers.get_mut(stages.len()).and_then(Option::take) {
            Some(smoother) => smoother,
            None => relax.build(&Target { coarse_points: coarse_points.as_deref(), ..target })?,
        };
        smoother.describe(&mut description);
        let product = Work::product::<U>(&a, target.block);
        description.work +=
            (smoother.work(product) + product) * (params.npre + params.npost) * visits;
        target.operator()?;
        let iterate = Iterate { x: backend.zeros(a.rows())?, spare: backend.zeros(a.rows())? };
        let operator = Arc::new(converted.into_inner().expect("converted above"));
        stages.push(Stage { a: operator, smoother, iterate, correction });
        match coarse {
            Some(coarse) => a = coarse,
            None => break None,
        }
    };
    let hierarchy = Hierarchy {
        backend: backend.clone(),
        b: backend.zeros(finest_rows)?,
        last: last.map(|solver| backend.zeros(a.rows()).map(|x| (solver, x))).transpose()?,
        stages,
        description,
        factor,
        finest_block,
        sweeps: [params.npre, params.npost],

        cycles: params.pre_cycles,
    };
    Ok((hierarchy, kept.unwrap_or_default()))
}
