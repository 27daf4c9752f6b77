//! Which methods suit which matrices, from the cheapest to the strongest.

mod elements;
mod multigrid;
mod saddle_points;

use elements::for_elements;
pub use elements::with_potentials;
use multigrid::THIN;
pub use multigrid::{
    aggregation, classical_multigrid, multigrid, scalar_multigrid, system_multigrid,
    unsymmetric_pressure,
};
use saddle_points::for_saddle_points;
pub use saddle_points::schur;

use super::analysis::{Analysis, Border};
use crate::config::{Arithmetic, Plan, Scaling};
use crate::krylov::KrylovKind::{self, Bicgstab, Cg, Fgmres, Gmres, Richardson};
use crate::precond::amg::{CoarseningKind, CoarseningParams, Precision};
use crate::precond::composite::{Nestable, SchwarzParams};
use crate::precond::relax::{RelaxKind, RelaxParams};
use crate::precond::{Class, Composite, PrecondParams, Symmetry};
use crate::structure::NEARLY_ZERO;

/// The iterations of ILU(0) on a flow with diffusion grow with its width. From about so many rows on, coarse
/// levels under it repay their setup.
const ONE_LEVEL_ROWS: usize = 600_000;

/// From so many entries on, a device gains more from fewer bytes than it loses by rounds in single precision, and by
/// the iterations that wide aggregates add.
const DEVICE_ENTRIES: [usize; 2] = [4_000_000, 30_000_000];

/// Where this share of the rows sums to zero, the solution is fixed in a few cells and not on a boundary.
const PINNED: f64 = 0.9999;

/// A plan and what it is expected to cost on the host, its chance of failing included.
pub struct Recipe {
    pub plan: Plan,
    pub seconds_per_entry: f64,
}

/// An attempt is judged by its rate from an eighth of `max_iterations` on.
fn recipe(plan: Plan, max_iterations: usize, microseconds_per_entry: f64) -> Recipe {
    Recipe { plan: limited(plan, max_iterations), seconds_per_entry: 1e-6 * microseconds_per_entry }
}

fn limited(mut plan: Plan, iterations: usize) -> Plan {
    plan.limits.iterations = iterations;
    plan
}

pub fn direct() -> Plan {
    limited(Plan::new(Fgmres, PrecondParams::of(Class::Direct)), 60)
}

/// Approximate factors leave a few stray eigenvalues, which a restart would have to find again.
pub fn compressed(compression: f64) -> Plan {
    let mut plan = direct();
    (plan.precond.direct.compression, plan.solver.restart) = (compression, plan.limits.iterations);
    plan
}

pub fn relaxation(relax: RelaxParams) -> PrecondParams {
    PrecondParams { class: Class::Relaxation, relax, ..PrecondParams::default() }
}

pub fn diagonal() -> PrecondParams {
    relaxation(RelaxParams { damping: Some(1.0), ..RelaxParams::of(RelaxKind::Jacobi) })
}

pub fn krylov(analysis: &Analysis) -> KrylovKind {
    if analysis.symmetry == Symmetry::Hermitian && analysis.has_one_sign() { Cg } else { Bicgstab }
}

fn has_weak_diagonal(analysis: &Analysis) -> bool {
    analysis.survey.zero_diagonal > 0 || analysis.share(analysis.survey.weak_diagonal) > 0.01
}

fn incomplete(analysis: &Analysis, fill: f64, tau: f64) -> Plan {
    let precond = relaxation(RelaxParams { fill, tau, ..RelaxParams::of(RelaxKind::Ilut) });
    // A matching needs the whole matrix on one rank.
    let is_matched = !analysis.is_distributed || has_weak_diagonal(analysis);
    let scaling = if is_matched { Scaling::Matching } else { Scaling::Rows };
    let mut plan = Plan { scaling, reorder: true, ..Plan::new(Gmres, precond) };
    plan.solver.restart = 60;
    plan
}

pub fn iterative(analysis: &Analysis, on_host: bool) -> Vec<Recipe> {
    let survey = &analysis.survey;
    let mut recipes = Vec::from_iter(analysis.block_order.is_some().then(triangular));
    recipes.extend(
        analysis.is_expanding.then(|| recipe(Plan::new(krylov(analysis), diagonal()), 1000, 0.04)),
    );
    // Hubs connect everything in a few steps, and would fill the coarse levels.
    let has_short_paths = analysis.has_hubs() && survey.dominant as usize == analysis.rows;
    if !analysis.is_expanding && (survey.very_dominant as usize == analysis.rows || has_short_paths)
    {
        recipes.push(recipe(
            Plan::new(krylov(analysis), relaxation(RelaxParams::of(RelaxKind::Spai0))),
            300,
            0.04,
        ));
    }
    if let Some(Border { rest, .. }) = analysis.border.as_deref() {
        recipes.extend(
            iterative(rest, on_host).into_iter().take(2).map(|recipe| bordered(analysis, recipe)),
        );
    }
    recipes.extend((analysis.is_transport && !on_host).then(|| along_the_flow(analysis)));
    recipes.extend(analysis.is_transport.then(|| for_transport(analysis)));
    recipes.extend(analysis.elements.map(|elements| for_elements(analysis, elements)));
    let mut cells = analysis.cell.map(|block| for_cells(analysis, block));
    // Full blocks may as well belong to a solid or a gas, so their multigrid goes first.
    recipes.extend(cells.take_if(|_| analysis.block == 1));
    // Coupled equations often have a mixed or empty diagonal inside regular blocks.
    let is_coupled = analysis.block > 1 && analysis.symmetry == Symmetry::General;
    recipes.extend(match analysis.pressure_rows {
        _ if krylov(analysis) == Cg => for_definite(analysis),
        Some(_) if is_coupled => for_coupled(analysis, cells)
            .into_iter()
            .chain(for_saddle_points(analysis, on_host))
            .collect(),
        Some(_) if analysis.has_one_sign() => for_saddle_points(analysis, on_host)
            .into_iter()
            .take(2)
            .chain(for_general(analysis))
            .collect(),
        Some(_) => for_saddle_points(analysis, on_host),
        None if is_coupled => for_coupled(analysis, cells),
        None if is_central(analysis) => for_central(analysis, on_host),
        None => for_general(analysis),
    });
    // Where multigrid is at its best.
    let is_large = |which: usize| on_host || analysis.entries >= DEVICE_ENTRIES[which];
    let is_quick = analysis.is_diffusion_like() && analysis.candidates == 0;
    if let Some(first) =
        recipes.first_mut().filter(|first| is_large(0) && is_quick && first.plan.can_mix())
    {
        first.plan.arithmetic = Arithmetic::Mixed;
        // Most of the setup goes into the first coarse level, and this halves that level.
        let coarsening = &mut first.plan.precond.amg.coarsening;
        if coarsening.kind.aggregates() && is_large(1) {
            // A fourth weight costs a host what it saves, unless the constant is all but a null vector.
            let is_pinned = (PINNED..1.0).contains(&analysis.share(survey.zero_sum));
            (coarsening.wide_levels, coarsening.truncation.most) =
                (1, if on_host && !is_pinned { 3 } else { 4 });
        }
    }
    // Factors that no rank has room for, or that all others would wait for, can still be had in pieces.
    if analysis.is_distributed {
        // A cycle that has failed on an unsymmetric matrix mostly amplifies the error, which the subdomains do not repair.
        let is_symmetric = analysis.symmetry != Symmetry::General;
        recipes.extend(
            [is_symmetric, !is_symmetric].map(|has_coarse| by_subdomains(analysis, has_coarse)),
        );
    }
    // What defeats CG is indefinite or very ill-conditioned, and seldom yields to a sparse ILUT.
    let doubt = if krylov(analysis) == Cg { 6.0 } else { 1.0 };
    recipes.push(recipe(incomplete(analysis, 3.0, 1e-3), 600, 1.2 * doubt));
    recipes.push(recipe(incomplete(analysis, 10.0, 1e-5), 600, 6.0 * doubt));
    recipes.push(recipe(Plan { reorder: false, ..incomplete(analysis, 20.0, 1e-7) }, 1000, 40.0));
    recipes
}

/// What carries the smooth errors between the subdomains of Schwarz's method.
pub fn coarse_space(analysis: &Analysis) -> PrecondParams {
    match analysis.constraint_rows() {
        Some(_) => for_saddle_points(analysis, true).remove(0).plan.precond,
        None => multigrid(analysis),
    }
}

fn by_subdomains(analysis: &Analysis, has_coarse: bool) -> Recipe {
    // Zeros on the diagonal that no constraints or cells explain would make the subdomains singular.
    let is_matched = analysis.survey.zero_diagonal > 0
        && analysis.pressure_rows.is_none()
        && analysis.block == 1;
    let coarse = if is_matched { classical_multigrid(analysis) } else { coarse_space(analysis) };
    let schwarz = SchwarzParams { has_coarse, coarse, ..SchwarzParams::default() };
    let precond = PrecondParams {
        parts: Composite::Schwarz(schwarz.into()),
        ..PrecondParams::of(Class::Schwarz)
    };
    let mut plan = Plan::new(Gmres, precond);
    plan.solver.restart = 100;
    plan.scaling = if is_matched { Scaling::Matching } else { Scaling::None };
    recipe(plan, if has_coarse { 600 } else { 3000 }, 1.0)
}

pub fn triangular() -> Recipe {
    recipe(Plan::new(Fgmres, PrecondParams::of(Class::Triangular)), 10, 0.01)
}

/// The same for a matrix with a border, which may cost it its symmetry or its definiteness.
fn bordered(analysis: &Analysis, mut recipe: Recipe) -> Recipe {
    let plan = &mut recipe.plan;
    (plan.border, plan.arithmetic, plan.takes_slow_mode) = (true, Arithmetic::Double, false);
    // The parts of a solution for the rest and for the border may be huge, and nearly cancel.
    plan.precond = plan.precond.in_double();
    if plan.solver.kind != Gmres && (plan.solver.kind, krylov(analysis)) != (Cg, Cg) {
        (plan.solver.kind, plan.solver.restart) = (Gmres, 30);
    }
    recipe
}

/// For when a hierarchy or factors do not fit: it stores nothing but a few vectors.
pub fn lean(analysis: &Analysis) -> Recipe {
    recipe(Plan::new(krylov(analysis), diagonal()), 20_000, 0.0)
}

/// The expected cost of the first multigrid attempt.
fn multigrid_cost(analysis: &Analysis) -> f64 {
    // Solids in three dimensions are the dearest to factorise, and mostly suit multigrid.
    let is_solid = analysis.node() >= 3 && analysis.constant.is_none();
    // Discontinuous elements of higher order take twice the iterations of linear ones.
    let is_linear = analysis.constant.is_some() && analysis.block <= 4;
    if analysis.field.has_slopes {
        // No coarse level holds a plate's slopes, so the iterations grow with its width.
        20.0
    } else if analysis.is_incompressible || analysis.stiffness > THIN {
        // Over a hundred cycles, each of several times the usual cost.
        0.6
    } else if analysis.is_diffusion_like()
        || analysis.field.vertex_share.is_some()
        || analysis.candidates > 0
    {
        0.04 * analysis.stiffness
    } else if is_solid || analysis.field.has_layers && analysis.symmetry == Symmetry::Hermitian {
        0.09 * analysis.stiffness
    } else if is_linear {
        0.17
    } else {
        0.3
    }
}

fn for_definite(analysis: &Analysis) -> Vec<Recipe> {
    // Scaled, since unknowns in mixed units mislead the coarsening; patient, since nothing
    // iterative is likelier to succeed.
    let mut careful = system_multigrid(analysis);
    careful.amg.precision = Precision::Double;
    careful.relax.chebyshev.power_iters = 20;
    let takes_slow_mode = analysis.node() == 1 && analysis.candidates == 0;
    // Where no constant is known to be smooth, the second soon repays what the first has taught it.
    let has_constant = analysis.is_diffusion_like()
        || analysis.field.vertex_share.is_some()
        || analysis.field.row_sum < NEARLY_ZERO;
    let patience = if takes_slow_mode && !has_constant { 150 } else { 800 };
    vec![
        recipe(Plan::new(Cg, multigrid(analysis)), patience, multigrid_cost(analysis)),
        recipe(
            Plan { scaling: Scaling::Symmetric, takes_slow_mode, ..Plan::new(Cg, careful) },
            10_000,
            multigrid_cost(analysis).max(1.2),
        ),
    ]
}

fn scaled(scaling: Scaling, precond: PrecondParams) -> Plan {
    Plan { scaling, ..Plan::new(Bicgstab, precond) }
}

/// In the order of an open flow, ILU(0) is close to exact. With diffusion, any order by fronts serves
/// as well, and one that two threads can share is the quickest.
fn for_transport(analysis: &Analysis) -> Recipe {
    let mut plan = Plan::new(Bicgstab, relaxation(RelaxParams::of(RelaxKind::Ilu0)));
    (plan.downwind, plan.drops_zeros) = (analysis.is_transport, analysis.is_transport);
    (plan.block, plan.twist) = (analysis.block, !analysis.is_transport);
    recipe(plan, 200, if analysis.is_transport { 0.02 } else { 0.08 })
}

/// Each Jacobi sweep carries the solution one cell downstream. A card makes a thousand of them sooner
/// than the host orders and factorises the matrix.
fn along_the_flow(analysis: &Analysis) -> Recipe {
    let mut precond = diagonal();
    precond.relax.sweeps = 32;
    let plan = Plan {
        block: analysis.block,
        drops_zeros: true,
        scaling: Scaling::Blocks,
        ..Plan::new(Richardson, precond)
    };
    recipe(plan, 2000, 0.04)
}

/// Central and streamline-diffusion schemes give a strong flow that is no M-matrix.
fn is_central(analysis: &Analysis) -> bool {
    let is_sound = analysis.cell.is_none() && analysis.has_one_sign() && !analysis.is_transport;
    is_sound && analysis.is_convective && !analysis.is_diffusion_like()
}

fn for_central(analysis: &Analysis, on_host: bool) -> Vec<Recipe> {
    let mut recipes = for_general(analysis);
    // Jacobi's weights can amplify an error in such rows, and those of the row sums cannot.
    let first = &mut recipes[0].plan;
    first.precond.relax.kind = RelaxKind::Chebyshev;
    (first.precond.amg.npre, first.precond.amg.npost) = (2, 2);
    if first.scaling == Scaling::Rows {
        // It would weigh the test functions unevenly, and the coarse levels would lose their stability.
        first.scaling = Scaling::None;
    }
    let mut by_fronts = for_transport(analysis);
    if analysis.rows > ONE_LEVEL_ROWS {
        let precond = &mut by_fronts.plan.precond;
        (precond.class, precond.amg.coarsening) =
            (Class::Amg, CoarseningParams::of(CoarseningKind::Aggregation));
        precond.amg.coarsening.over_interp = 1.0;
    }
    recipes.insert(usize::from(!on_host), by_fronts);
    recipes
}

fn for_cells(analysis: &Analysis, block: usize) -> Recipe {
    let mut cpr = PrecondParams::cpr(false);
    (cpr.block, cpr.pressure) = (block, unsymmetric_pressure(analysis));
    let precond =
        PrecondParams { parts: Composite::Cpr(cpr.into()), ..PrecondParams::of(Class::Cpr) };
    recipe(Plan { block, ..scaled(Scaling::Blocks, precond) }, 200, 0.24)
}

fn for_coupled(analysis: &Analysis, cells: Option<Recipe>) -> Vec<Recipe> {
    let ilu0 = RelaxParams::of(RelaxKind::Ilu0);
    let in_blocks = |precond| Plan { block: analysis.block, ..scaled(Scaling::Blocks, precond) };
    let mut precond = PrecondParams { relax: ilu0.clone(), ..system_multigrid(analysis) };
    // Unsmoothed aggregates keep an upwind scheme upwind.
    precond.amg.coarsening.relax = if analysis.candidates > 0 { 1.0 } else { 0.0 };
    let last = recipe(in_blocks(relaxation(ilu0)), 2000, 0.4);
    [recipe(in_blocks(precond), 200, 0.4)].into_iter().chain(cells).chain([last]).collect()
}

fn for_general(analysis: &Analysis) -> Vec<Recipe> {
    let survey = &analysis.survey;
    if has_weak_diagonal(analysis) {
        return vec![recipe(scaled(Scaling::Matching, classical_multigrid(analysis)), 100, 0.8)];
    }
    if analysis.symmetry == Symmetry::ComplexSymmetric
        && analysis.share(survey.dominant - survey.decoupled) < 0.5
    {
        let mut precond = scalar_multigrid(analysis);
        precond.amg.shift = 0.5;
        // Waves that only the boundary absorbs take tens of times the iterations.
        return vec![recipe(
            Plan::new(Bicgstab, precond),
            2000,
            if analysis.is_damped { 0.4 } else { 1.2 },
        )];
    }
    let is_uneven = survey.largest_scale > 1e3 * survey.smallest_scale || !analysis.has_one_sign();
    let scaling = if is_uneven { Scaling::Rows } else { Scaling::None };
    vec![
        recipe(scaled(scaling, multigrid(analysis)), 300, multigrid_cost(analysis)),
        recipe(scaled(Scaling::Rows, relaxation(RelaxParams::of(RelaxKind::Ilu0))), 1000, 0.8),
    ]
}
