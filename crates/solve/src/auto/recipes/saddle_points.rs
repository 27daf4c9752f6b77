//! Which approximations of the Schur complement suit a saddle point.

use super::multigrid::{classical_multigrid, in_basis, scalar_multigrid, system_multigrid};
use super::{Recipe, diagonal, recipe, relaxation};
use crate::auto::analysis::Analysis;
use crate::config::Plan;
use crate::krylov::KrylovKind::{Bicgstab, Gmres};
use crate::precond::composite::{Adjustment, SchurApproximation};
use crate::precond::relax::{RelaxKind, RelaxParams};
use crate::precond::{Class, Composite, InnerParams, PrecondParams, SchurParams, Symmetry};

/// On triangles, a quadratic basis has four ninths of a row's neighbours at vertices.
const PLANE_VERTEX_SHARE: f64 = 0.38;
/// A row that sums to this share of its diagonal is mostly mass, which a diagonal can stand for.
const MASS_LIKE: f64 = 0.2;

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

pub fn for_saddle_points(analysis: &Analysis, on_host: bool) -> Vec<Recipe> {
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
        vec![recipe(viscous, 400, 0.2), recipe(porous, 400, 0.4), recipe(convective, 400, 0.8)]
    } else {
        vec![recipe(convective, 400, 0.4), recipe(viscous, 300, 0.6), recipe(porous, 300, 0.8)]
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
            // On a coarse mesh the factors of a strong flow overshoot, which costs up to five times the iterations.
            params.flow.precond.relax =
                RelaxParams { damping: Some(0.6), ..RelaxParams::of(RelaxKind::Ilu0) };
        });
        let may_renumber = robust.precond.node_size().is_some();
        (robust.reorder, robust.shuffle) = (may_renumber && on_host, may_renumber && !on_host);
        // In the plane the iterations are many, and a factorisation is cheap.
        let is_plane = field.vertex_share.is_some_and(|share| share > PLANE_VERTEX_SHARE);
        let cost = if is_plane { 0.8 } else { 0.1 };
        recipes.splice(0..0, field.vertex_share.map(|_| recipe(robust, 600, cost)));
        // The commutator leaves out a block that stabilises the pressure.
        let is_stabilised = is_equal_order && !analysis.has_one_sign();
        is_stabilised.then(|| with(with_multigrid(Sum), 100, &|_| ()))
    } else if field.constrained_share < 0.5 && !has_pressure_block {
        // Multipliers that tie a few unknowns. Without them, a body may be free to move.
        Some(with(schur(analysis, Augmented, diagonal()), 60, &|_| ()))
    } else if field.row_sum > MASS_LIKE && field.vertex_share.is_none() {
        // The preconditioner costs no more than GMRES's orthogonalisation would, and BiCGStab needs it no more often.
        let mut plan =
            with(with_multigrid(Simple), 30, &|params| params.flow.precond = polynomial());
        plan.solver.kind = Bicgstab;
        Some(plan)
    } else if has_pressure_block && field.node > 1 {
        // A porous solid: the fixed-stress split (Kim, Tchelepi and Juanes, 2011).
        Some(with(with_multigrid(Simple), 60, &|params| params.adjustment = Adjustment::Diagonal))
    } else {
        // In finite elements, a cycle on the pressure costs little beside that on the velocity.
        let is_meshed = has_few_pressures || is_equal_order || field.vertex_share.is_some();
        is_meshed.then(|| with(with_multigrid(Sum), 40, &|_| ()))
    };
    recipes.splice(0..0, best.map(|plan| recipe(plan, 400, 0.045)));
    recipes
}

/// For a mass matrix.
fn polynomial() -> PrecondParams {
    let mut relax = RelaxParams::of(RelaxKind::Chebyshev);
    (relax.chebyshev.power_iters, relax.chebyshev.higher, relax.chebyshev.lower) = (10, 1.1, 0.2);
    relaxation(relax)
}
