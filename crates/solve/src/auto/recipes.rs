//! Which methods suit which matrices, from the cheapest to the strongest.

use super::analysis::Analysis;
use crate::config::{Arithmetic, Plan, Scaling};
use crate::krylov::KrylovKind::{self, Bicgstab, Cg, Fgmres, Gmres, Minres, Richardson};
use crate::precond::amg::{CoarseningKind, CoarseningParams, Precision};
use crate::precond::composite::{Adjustment, SchurApproximation};
use crate::precond::relax::{RelaxKind, RelaxParams};
use crate::precond::{
    Class, Composite, HiptmairParams, InnerParams, PrecondParams, SchurParams, Symmetry,
};
use crate::structure::NEARLY_ZERO;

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
    (plan.precond.compression, plan.solver.restart) = (compression, plan.limits.iterations);
    plan
}

pub fn relaxation(relax: RelaxParams) -> PrecondParams {
    PrecondParams { class: Class::Relaxation, relax, ..PrecondParams::default() }
}

pub fn diagonal() -> PrecondParams {
    relaxation(RelaxParams { damping: Some(1.0), ..RelaxParams::of(RelaxKind::Jacobi) })
}

/// Among a row's neighbours, a quadratic basis has a quarter at vertices, and a cubic one an eighth.
const CUBIC_VERTEX_SHARE: f64 = 0.17;
/// On triangles, a quadratic basis has four ninths there.
const PLANE_VERTEX_SHARE: f64 = 0.38;
/// Going twice through the levels that then cost this share of the finest saves a fifth of a solid's iterations.
const CHEAP_LEVEL: f64 = 0.3;
/// The stiffness from which a solid counts as a shell. One that is 100 times as wide as thick has 2 or more.
const THIN: f64 = 1.5;
/// A row that sums to this share of its diagonal is mostly mass, which a diagonal can stand for.
const MASS_LIKE: f64 = 0.2;

fn hierarchy(analysis: &Analysis) -> PrecondParams {
    let mut precond = PrecondParams::default();
    if analysis.is_complex {
        precond.amg.precision = Precision::Double;
    }
    precond
}

/// Smoothed aggregation for scalar diffusion.
pub fn scalar_multigrid(analysis: &Analysis) -> PrecondParams {
    let mut precond = hierarchy(analysis);
    precond.amg.coarsening.relax = 1.2;
    // A second step on the finest level costs more than the iterations that it saves.
    precond.relax.chebyshev.finest_degree = 1;
    precond
}

/// Smoothed aggregation for systems and other matrices whose spectrum a row sum overestimates.
pub fn system_multigrid(analysis: &Analysis) -> PrecondParams {
    let mut precond = hierarchy(analysis);
    let coarsening = &mut precond.amg.coarsening;
    (coarsening.block, coarsening.finds_nodes) = (analysis.node(), analysis.is_scattered);
    coarsening.has_candidates = analysis.candidates > 0;
    coarsening.finds_rotations = analysis.symmetry == Symmetry::Hermitian
        && !analysis.is_complex
        && !analysis.is_distributed;
    coarsening.is_incompressible = analysis.is_incompressible;
    precond.amg.repeat_share = CHEAP_LEVEL;
    precond.relax.chebyshev.power_iters = 10;
    precond.relax.chebyshev.higher = 1.1;
    precond.relax.chebyshev.lower *= 1.1;
    precond
}

/// Classical coarsening, whose interpolation follows a flow or an anisotropy.
pub fn classical_multigrid(analysis: &Analysis) -> PrecondParams {
    let mut precond = hierarchy(analysis);
    precond.amg.coarsening = CoarseningParams::of(CoarseningKind::Pmis);
    if analysis.is_convective {
        // Weights that look upstream do nothing for the restriction but fill the coarse levels.
        precond.amg.coarsening.r_max = 1;
        // Most of what is left on those levels is crosswind diffusion, and tiny.
        precond.amg.coarsening.eps_coarse = 0.015;
        precond.relax.kind = RelaxKind::SplitJacobi;
    }
    if analysis.symmetry == Symmetry::General {
        // A narrow interval keeps the polynomial small on complex eigenvalues too.
        precond.relax.chebyshev.lower = 0.3;
    }
    precond
}

/// Multigrid for a pressure equation, whatever the flow in the whole system.
pub fn unsymmetric_pressure(analysis: &Analysis) -> PrecondParams {
    let mut precond = classical_multigrid(analysis);
    precond.amg.coarsening = CoarseningParams::of(CoarseningKind::Pmis);
    precond.relax.kind = RelaxKind::Chebyshev;
    precond
}

pub fn hiptmair(analysis: &Analysis) -> HiptmairParams {
    HiptmairParams { edges: diagonal(), nodes: scalar_multigrid(analysis) }
}

pub fn aggregation(analysis: &Analysis) -> PrecondParams {
    let mut precond = if analysis.is_diffusion_like() && analysis.candidates == 0 {
        scalar_multigrid(analysis)
    } else {
        in_basis(analysis, system_multigrid(analysis))
    };
    precond.amg.coarsening.constant = analysis.constant.as_deref().map(Into::into);
    if analysis.field.has_layers && analysis.node() == 1 && analysis.field.vertex_share.is_none() {
        // The couplings that slant through a layer are up to a third of those straight across it.
        (precond.amg.coarsening.eps_strong, precond.amg.repeat_share) = (0.4, CHEAP_LEVEL);
    }
    let (amg, chebyshev) = (&mut precond.amg, &mut precond.relax.chebyshev);
    if analysis.is_incompressible {
        // The fields that keep their volume are soft at every scale, and no coarse level holds the short ones.
        (chebyshev.is_fourth_kind, chebyshev.degree, chebyshev.finest_degree) = (true, 3, 11);
        amg.repeat_share = 2.0;
    } else if analysis.stiffness > THIN {
        // Bending is of fourth order, where a V-cycle loses a factor on every level.
        (chebyshev.is_fourth_kind, chebyshev.degree, chebyshev.finest_degree) = (true, 3, 4);
        (amg.repeat_share, amg.coarsening.eps_strong) = (8.0, 0.33);
    } else if analysis.constant.is_some() {
        // The penalty on the jumps leaves the continuous functions to the smoother.
        (chebyshev.finest_degree, chebyshev.lower) = (3, 0.1);
        (amg.coarsening.eps_strong, amg.coarsening.relax, amg.repeat_share) = (0.5, 1.2, 1.5);
    }
    precond
}

/// The same multigrid from the vertices down, if the field's basis is hierarchical.
fn in_basis(analysis: &Analysis, mut precond: PrecondParams) -> PrecondParams {
    if let Some(share) = analysis.field.vertex_share {
        precond.amg.coarsening.keeps_vertices = true;
        precond.relax.chebyshev.finest_degree = if share < CUBIC_VERTEX_SHARE { 3 } else { 2 };
        precond.relax.chebyshev.lower = 0.1;
    }
    precond
}

/// Multigrid for the unknowns of a saddle point that are no pressures.
fn flow_multigrid(analysis: &Analysis) -> PrecondParams {
    let (field, is_symmetric) = (analysis.field, analysis.symmetry != Symmetry::General);
    let has_nodes = field.node > 1 && (is_symmetric || analysis.candidates > 0);
    let flow =
        if has_nodes || analysis.candidates > 0 || is_symmetric && field.vertex_share.is_some() {
            let mut flow = system_multigrid(analysis);
            // The blocks of the whole matrix may hold a pressure.
            (flow.amg.coarsening.block, flow.amg.coarsening.finds_nodes) = (field.node, has_nodes);
            flow
        } else if is_symmetric {
            scalar_multigrid(analysis)
        } else {
            // A flow that the fine level barely resolves has no stable matrix on its vertices.
            return classical_multigrid(analysis);
        };
    in_basis(analysis, flow)
}

/// The multigrid that is most likely to work.
pub fn multigrid(analysis: &Analysis) -> PrecondParams {
    let is_scalar = analysis.node() == 1 && analysis.candidates == 0;
    if is_scalar && analysis.symmetry == Symmetry::General {
        classical_multigrid(analysis)
    } else {
        aggregation(analysis)
    }
}

pub fn krylov(analysis: &Analysis) -> KrylovKind {
    if analysis.symmetry == Symmetry::Hermitian && analysis.has_one_sign() { Cg } else { Bicgstab }
}

pub fn schur(
    analysis: &Analysis,
    approximation: SchurApproximation,
    pressure: PrecondParams,
) -> Plan {
    let (flow, pressure) =
        (InnerParams::once(flow_multigrid(analysis)), InnerParams::once(pressure));
    let schur = SchurParams { approximation, flow, pressure, ..SchurParams::default() };
    let precond =
        PrecondParams { parts: Composite::Schur(schur.into()), ..PrecondParams::of(Class::Schur) };
    Plan { drops_zeros: analysis.field.stores_zeros, ..Plan::new(Gmres, precond) }
}

fn incomplete(fill: f64, tau: f64) -> Plan {
    let precond = relaxation(RelaxParams { fill, tau, ..RelaxParams::of(RelaxKind::Ilut) });
    let mut plan = Plan { scaling: Scaling::Matching, reorder: true, ..Plan::new(Gmres, precond) };
    plan.solver.restart = 60;
    plan
}

pub fn iterative(analysis: &Analysis, on_host: bool) -> Vec<Recipe> {
    let survey = &analysis.survey;
    let mut recipes = Vec::new();
    // Hubs connect everything in a few steps, and would fill the coarse levels.
    let has_short_paths = analysis.has_hubs() && survey.dominant as usize == analysis.rows;
    if survey.very_dominant as usize == analysis.rows || has_short_paths {
        recipes.push(recipe(
            Plan::new(krylov(analysis), relaxation(RelaxParams::of(RelaxKind::Spai0))),
            300,
            0.1,
        ));
    }
    recipes.extend((analysis.is_transport && !on_host).then(|| along_the_flow(analysis)));
    recipes.extend(analysis.is_transport.then(|| for_transport(analysis)));
    recipes.extend(analysis.stars.map(|stars| for_edges(analysis, stars.resonances)));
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
    // Where multigrid is at its best. A device gains less from fewer bytes than its restarts cost.
    let is_quick = analysis.is_diffusion_like() && analysis.candidates == 0;
    if let Some(first) =
        recipes.first_mut().filter(|first| on_host && is_quick && first.plan.can_mix())
    {
        first.plan.arithmetic = Arithmetic::Mixed;
        // A host spends most of its setup on the first coarse level, and this halves that level.
        let coarsening = &mut first.plan.precond.amg.coarsening;
        if coarsening.kind.aggregates() {
            (coarsening.wide_levels, coarsening.truncation.most) = (1, 3);
        }
    }
    // What defeats CG is indefinite or very ill-conditioned, and seldom yields to a sparse ILUT.
    let doubt = if krylov(analysis) == Cg { 6.0 } else { 1.0 };
    recipes.push(recipe(incomplete(3.0, 1e-3), 600, 3.0 * doubt));
    recipes.push(recipe(incomplete(10.0, 1e-5), 600, 15.0 * doubt));
    recipes.push(recipe(Plan { reorder: false, ..incomplete(20.0, 1e-7) }, 1000, 100.0));
    recipes
}

/// For when a hierarchy or factors do not fit: it stores nothing but a few vectors.
pub fn lean(analysis: &Analysis) -> Recipe {
    recipe(Plan::new(krylov(analysis), diagonal()), 20_000, 0.0)
}

/// The expected cost of the first multigrid attempt.
fn multigrid_cost(analysis: &Analysis) -> f64 {
    // Solids in three dimensions are the dearest to factorise, and mostly suit multigrid.
    let is_solid = analysis.candidates > 0 || analysis.node() >= 3 && analysis.constant.is_none();
    // Discontinuous elements of higher order take twice the iterations of linear ones.
    let is_linear = analysis.constant.is_some() && analysis.block <= 4;
    if analysis.field.has_slopes {
        // No coarse level holds a plate's slopes, so the iterations grow with its width.
        50.0
    } else if analysis.is_incompressible || analysis.stiffness > THIN {
        // Over a hundred cycles, each of several times the usual cost.
        1.2
    } else if analysis.is_diffusion_like()
        || is_solid
        || is_linear
        || analysis.field.vertex_share.is_some()
    {
        0.25 * analysis.stiffness
    } else {
        0.6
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
            multigrid_cost(analysis).max(3.0),
        ),
    ]
}

fn for_saddle_points(analysis: &Analysis, on_host: bool) -> Vec<Recipe> {
    use SchurApproximation::{Augmented, Commutator, Simple, Sum};
    let (field, is_symmetric) = (analysis.field, analysis.symmetry != Symmetry::General);
    let with = |mut plan: Plan, restart, change: &dyn Fn(&mut SchurParams)| {
        plan.solver.restart = restart;
        if let Composite::Schur(params) = &mut plan.precond.parts {
            change(params);
        }
        plan
    };
    let with_multigrid = |approximation| schur(analysis, approximation, scalar_multigrid(analysis));
    // The Schur complement is like a mass matrix in viscous flow, like a Laplacian in porous
    // flow, and like neither when convection matters.
    let viscous = with(schur(analysis, Simple, diagonal()), 20, &|_| ());
    let (porous, convective) =
        (with_multigrid(Simple), with(with_multigrid(Commutator), 60, &|_| ()));
    let mut recipes = if is_symmetric {
        vec![recipe(viscous, 400, 0.5), recipe(porous, 400, 1.0), recipe(convective, 400, 2.0)]
    } else {
        vec![recipe(convective, 400, 1.0), recipe(viscous, 300, 1.5), recipe(porous, 300, 2.0)]
    };
    let has_pressure_block = analysis.survey.zero_diagonal == 0;
    // Taylor-Hood has 25 unknowns to a pressure in space and 9 in the plane; a staggered grid has 4.
    let has_few_pressures = analysis
        .pressure_rows
        .is_some_and(|count| (6..50).contains(&(analysis.rows / count.max(1))));
    // Stabilised pairs have three or four, and fewer where the walls have removed the velocity.
    let is_equal_order = has_pressure_block
        && field.constrained_share > 0.9
        && analysis
            .pressure_rows
            .is_some_and(|count| (2..=4).contains(&(analysis.rows / count.max(1))));
    let best = if !is_symmetric {
        let mut robust = with(with_multigrid(Commutator), 100, &|params| {
            params.flow.precond = in_basis(analysis, params.flow.precond.clone());
            params.flow.precond.relax = RelaxParams::of(RelaxKind::Ilu0);
        });
        let may_renumber = robust.precond.node_size().is_some();
        (robust.reorder, robust.shuffle) = (may_renumber && on_host, may_renumber && !on_host);
        // In the plane a factorisation is cheap, and a card tries the plain cycle in no time.
        let is_plane = field.vertex_share.is_some_and(|share| share > PLANE_VERTEX_SHARE);
        let (place, cost) = (usize::from(is_plane && !on_host), if is_plane { 1.0 } else { 0.25 });
        recipes.splice(place..place, field.vertex_share.map(|_| recipe(robust, 600, cost)));
        // The commutator leaves out a block that stabilises the pressure.
        let is_stabilised = is_equal_order && !analysis.has_one_sign();
        is_stabilised.then(|| with(with_multigrid(Sum), 100, &|_| ()))
    } else if field.constrained_share < 0.5 && !has_pressure_block {
        // Multipliers that tie a few unknowns. Without them, a body may be free to move.
        Some(with(schur(analysis, Augmented, diagonal()), 60, &|_| ()))
    } else if field.row_sum > MASS_LIKE && field.vertex_share.is_none() {
        Some(with(with_multigrid(Simple), 30, &|params| params.flow.precond = polynomial()))
    } else if has_pressure_block && field.node > 1 {
        // A porous solid: the fixed-stress split (Kim, Tchelepi and Juanes, 2011).
        Some(with(with_multigrid(Simple), 60, &|params| params.adjustment = Adjustment::Diagonal))
    } else {
        // In finite elements, a cycle on the pressure costs little beside that on the velocity.
        let is_meshed = has_few_pressures || is_equal_order || field.vertex_share.is_some();
        is_meshed.then(|| with(with_multigrid(Sum), 40, &|_| ()))
    };
    recipes.splice(0..0, best.map(|plan| recipe(plan, 400, 0.25)));
    recipes
}

/// For a mass matrix.
fn polynomial() -> PrecondParams {
    let mut relax = RelaxParams::of(RelaxKind::Chebyshev);
    (relax.chebyshev.power_iters, relax.chebyshev.higher, relax.chebyshev.lower) = (10, 1.1, 0.2);
    relaxation(relax)
}

fn scaled(scaling: Scaling, precond: PrecondParams) -> Plan {
    Plan { scaling, ..Plan::new(Bicgstab, precond) }
}

fn for_edges(analysis: &Analysis, resonances: Option<f64>) -> Recipe {
    let (kind, max_iterations) = match analysis.symmetry {
        Symmetry::Hermitian if resonances.is_some() => (Minres, 20_000),
        _ => (krylov(analysis), 3000),
    };
    let parts = Composite::Hiptmair(hiptmair(analysis).into());
    let precond = PrecondParams { parts, ..PrecondParams::of(Class::Hiptmair) };
    // Each mode below the frequency is an eigenvalue that the Krylov method has to find.
    recipe(Plan::new(kind, precond), max_iterations, 0.5 + 0.1 * resonances.unwrap_or(0.0))
}

/// In the order of an open flow, ILU(0) is close to exact. With diffusion, any order by fronts serves
/// as well, and a narrow band is the quickest.
fn for_transport(analysis: &Analysis) -> Recipe {
    let mut plan = Plan::new(Bicgstab, relaxation(RelaxParams::of(RelaxKind::Ilu0)));
    (plan.downwind, plan.drops_zeros) = (analysis.is_transport, analysis.is_transport);
    (plan.block, plan.reorder) = (analysis.block, !analysis.is_transport);
    recipe(plan, 200, if analysis.is_transport { 0.1 } else { 0.25 })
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
    recipe(plan, 2000, 0.1)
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
    recipes.insert(usize::from(!on_host), for_transport(analysis));
    recipes
}

fn for_cells(analysis: &Analysis, block: usize) -> Recipe {
    let mut cpr = PrecondParams::cpr(false);
    (cpr.block, cpr.pressure) = (block, unsymmetric_pressure(analysis));
    let precond =
        PrecondParams { parts: Composite::Cpr(cpr.into()), ..PrecondParams::of(Class::Cpr) };
    recipe(Plan { block, ..scaled(Scaling::Blocks, precond) }, 200, 0.6)
}

fn for_coupled(analysis: &Analysis, cells: Option<Recipe>) -> Vec<Recipe> {
    let ilu0 = RelaxParams::of(RelaxKind::Ilu0);
    let in_blocks = |precond| Plan { block: analysis.block, ..scaled(Scaling::Blocks, precond) };
    let mut precond = PrecondParams { relax: ilu0.clone(), ..system_multigrid(analysis) };
    // Unsmoothed aggregates keep an upwind scheme upwind.
    precond.amg.coarsening.relax = if analysis.candidates > 0 { 1.0 } else { 0.0 };
    let last = recipe(in_blocks(relaxation(ilu0)), 2000, 1.0);
    [recipe(in_blocks(precond), 200, 1.0)].into_iter().chain(cells).chain([last]).collect()
}

fn for_general(analysis: &Analysis) -> Vec<Recipe> {
    let survey = &analysis.survey;
    if survey.zero_diagonal > 0 || analysis.share(survey.weak_diagonal) > 0.01 {
        return vec![recipe(scaled(Scaling::Matching, classical_multigrid(analysis)), 100, 2.0)];
    }
    if analysis.symmetry == Symmetry::ComplexSymmetric
        && analysis.share(survey.dominant - survey.decoupled) < 0.5
    {
        let mut precond = scalar_multigrid(analysis);
        precond.amg.shift = 0.5;
        return vec![recipe(Plan::new(Bicgstab, precond), 2000, 3.0)];
    }
    let is_uneven = survey.largest_scale > 1e3 * survey.smallest_scale || !analysis.has_one_sign();
    let scaling = if is_uneven { Scaling::Rows } else { Scaling::None };
    vec![
        recipe(scaled(scaling, multigrid(analysis)), 300, multigrid_cost(analysis)),
        recipe(scaled(Scaling::Rows, relaxation(RelaxParams::of(RelaxKind::Ilu0))), 1000, 2.0),
    ]
}
