//! Which methods suit which matrices, from the cheapest to the strongest.

use super::Analysis;
use crate::Parameters;
use crate::amg::{CoarseningKind, CoarseningParams, Precision};
use crate::composite::{SchurApproximation, SchurParams};
use crate::driver::{Plan, Scaling};
use crate::krylov::KrylovKind::{self, Bicgstab, Cg, Fgmres, Gmres};
use crate::precond::{Class, PrecondParams, Symmetry};
use crate::relax::{RelaxKind, RelaxParams};

/// A plan and what it is expected to cost on the host, its chance of failing included.
pub struct Recipe {
    pub plan: Plan,
    pub seconds_per_entry: f64,
}

/// An attempt is judged by its rate from an eighth of `max_iterations` on.
fn recipe(plan: Plan, max_iterations: usize, microseconds_per_entry: f64) -> Recipe {
    Recipe {
        plan: Plan { max_iterations, ..plan },
        seconds_per_entry: 1e-6 * microseconds_per_entry,
    }
}

pub fn direct() -> Plan {
    Plan {
        max_iterations: 60,
        ..Plan::new(Fgmres, PrecondParams { class: Class::Direct, ..PrecondParams::default() })
    }
}

fn relaxation(relax: RelaxParams) -> PrecondParams {
    PrecondParams { class: Class::Relaxation, relax, ..PrecondParams::default() }
}

fn diagonal() -> PrecondParams {
    relaxation(RelaxParams { damping: Some(1.0), ..RelaxParams::of(RelaxKind::Jacobi) })
}

/// Smoothed aggregation for scalar diffusion.
fn scalar_multigrid() -> PrecondParams {
    let mut precond = PrecondParams::default();
    precond.amg.coarsening.relax = 1.2;
    // A second step on the finest level costs more than the iterations that it saves.
    precond.relax.chebyshev.finest_degree = 1;
    precond
}

/// Smoothed aggregation for systems and other matrices whose spectrum a row sum overestimates.
fn system_multigrid(block: usize) -> PrecondParams {
    let mut precond = PrecondParams::default();
    precond.amg.coarsening.block = block;
    precond.relax.chebyshev.power_iters = 10;
    precond.relax.chebyshev.higher = 1.1;
    precond
}

/// Classical coarsening, whose interpolation follows a flow or an anisotropy.
fn classical_multigrid(analysis: &Analysis) -> PrecondParams {
    let mut precond = PrecondParams::default();
    precond.amg.coarsening = CoarseningParams::of(CoarseningKind::Pmis);
    if analysis.is_convective {
        // Weights that look upstream do nothing for the restriction but fill the coarse levels.
        precond.amg.coarsening.r_max = 1;
        precond.relax.kind = RelaxKind::SplitJacobi;
    }
    if analysis.symmetry == Symmetry::General {
        // A narrow interval keeps the polynomial small on complex eigenvalues too.
        precond.relax.chebyshev.lower = 0.3;
    }
    precond
}

fn aggregation(analysis: &Analysis) -> PrecondParams {
    if analysis.is_diffusion_like() && analysis.candidates == 0 {
        scalar_multigrid()
    } else {
        system_multigrid(analysis.block)
    }
}

/// The multigrid that is most likely to work.
fn multigrid(analysis: &Analysis) -> PrecondParams {
    let is_scalar = analysis.block == 1 && analysis.candidates == 0;
    if is_scalar && analysis.symmetry == Symmetry::General {
        classical_multigrid(analysis)
    } else {
        aggregation(analysis)
    }
}

fn krylov(analysis: &Analysis) -> KrylovKind {
    if analysis.symmetry == Symmetry::Hermitian && analysis.has_one_sign() { Cg } else { Bicgstab }
}

fn schur(analysis: &Analysis, approximation: SchurApproximation, pressure: PrecondParams) -> Plan {
    let flow = if analysis.candidates > 0 || analysis.symmetry != Symmetry::General {
        scalar_multigrid()
    } else {
        classical_multigrid(analysis)
    };
    let precond = PrecondParams { class: Class::Schur, ..PrecondParams::default() };
    Plan {
        schur: SchurParams { pattern: None, approximation, flow, pressure },
        ..Plan::new(Gmres, precond)
    }
}

fn incomplete(fill: f64, tau: f64) -> Plan {
    let precond = relaxation(RelaxParams { fill, tau, ..RelaxParams::of(RelaxKind::Ilut) });
    let mut plan = Plan { scaling: Scaling::Matching, reorder: true, ..Plan::new(Gmres, precond) };
    plan.solver.restart = 60;
    plan
}

/// The plan that the user's parameters are written over: what they leave open suits the matrix.
pub fn starting_point(analysis: &Analysis, given: &Parameters) -> Plan {
    let asks_for_schur = given.get("precond.class") == Some("schur")
        || given
            .keys()
            .any(|key| ["pmask", "usolver", "psolver"].iter().any(|part| key.contains(part)));
    let describes_amg = given.keys().any(|key| key.starts_with("precond."));
    if asks_for_schur || (analysis.pressure_rows.is_some() && !describes_amg) {
        return schur(analysis, SchurApproximation::Simple, diagonal());
    }
    let block = given.get("precond.coarsening.aggr.block_size").and_then(|size| size.parse().ok());
    let asks_to_aggregate = given.get("precond.coarsening.type") == Some("smoothed_aggregation")
        || given.keys().any(|key| key.contains(".aggr."));
    let mut precond = match (given.get("precond.class"), given.get("precond.coarsening.type")) {
        (Some("direct"), _) => return direct(),
        (Some("relaxation"), _) => relaxation(RelaxParams::of(RelaxKind::Spai0)),
        (_, Some("pmis")) => classical_multigrid(analysis),
        _ if block.is_some_and(|block: usize| block > 1) => system_multigrid(1),
        _ if asks_to_aggregate => aggregation(analysis),
        _ => multigrid(analysis),
    };
    // Keys of the Chebyshev smoother imply it.
    let chebyshev_keys = ["degree", "lower", "higher", "power_iters"];
    if given.keys().any(|key| chebyshev_keys.iter().any(|name| key.ends_with(name))) {
        precond.relax.kind = RelaxKind::Chebyshev;
    }

    if given.keys().any(|key| key.ends_with(".degree")) {
        precond.relax.chebyshev.finest_degree = 0;
    }
    let mut plan = Plan::new(Bicgstab, precond);
    // Whether CG is allowed depends on the preconditioner as the user has changed it.
    let mut changed = plan.clone();
    if given.apply(&mut changed).is_ok()
        && changed.precond.is_symmetric()
        && changed.keeps_symmetry()
    {
        plan.solver.kind = krylov(analysis);
    }
    plan
}

pub fn iterative(analysis: &Analysis) -> Vec<Recipe> {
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
    // Coupled equations often have a mixed or empty diagonal inside regular blocks.
    let is_coupled = analysis.block > 1 && analysis.symmetry == Symmetry::General;
    recipes.extend(match analysis.pressure_rows {
        _ if krylov(analysis) == Cg => for_definite(analysis),
        Some(_) if is_coupled => {
            for_coupled(analysis).into_iter().chain(for_saddle_points(analysis)).collect()
        }
        Some(_) => for_saddle_points(analysis),
        None if is_coupled => for_coupled(analysis),
        None => for_general(analysis),
    });
    recipes.push(recipe(incomplete(3.0, 1e-3), 600, 3.0));
    recipes.push(recipe(incomplete(10.0, 1e-5), 600, 15.0));
    recipes.push(recipe(Plan { reorder: false, ..incomplete(20.0, 1e-7) }, 1000, 100.0));
    recipes
}

/// The expected cost of the first multigrid attempt.
fn multigrid_cost(analysis: &Analysis) -> f64 {
    if analysis.is_diffusion_like() || analysis.candidates > 0 { 0.25 } else { 0.6 }
}

fn for_definite(analysis: &Analysis) -> Vec<Recipe> {
    // Scaled, since unknowns in mixed units mislead the coarsening; patient, since nothing
    // iterative is likelier to succeed.
    let mut careful = system_multigrid(analysis.block);
    careful.amg.precision = Precision::Double;
    careful.relax.chebyshev.power_iters = 20;
    vec![
        recipe(Plan::new(Cg, multigrid(analysis)), 800, multigrid_cost(analysis)),
        recipe(Plan { scaling: Scaling::Symmetric, ..Plan::new(Cg, careful) }, 10_000, 3.0),
    ]
}

fn for_saddle_points(analysis: &Analysis) -> Vec<Recipe> {
    use SchurApproximation::{Commutator, Simple};
    // The Schur complement is like a mass matrix in viscous flow, like a Laplacian in porous
    // flow, and like neither when convection matters.
    let viscous = schur(analysis, Simple, diagonal());
    let porous = schur(analysis, Simple, scalar_multigrid());
    let mut convective = schur(analysis, Commutator, scalar_multigrid());
    convective.solver.restart = 60;
    if analysis.symmetry == Symmetry::General {
        vec![recipe(convective, 400, 1.0), recipe(viscous, 300, 1.5), recipe(porous, 300, 2.0)]
    } else {
        vec![recipe(viscous, 400, 0.5), recipe(porous, 400, 1.0), recipe(convective, 400, 2.0)]
    }
}

fn scaled(scaling: Scaling, precond: PrecondParams) -> Plan {
    Plan { scaling, ..Plan::new(Bicgstab, precond) }
}

fn for_coupled(analysis: &Analysis) -> Vec<Recipe> {
    let ilu0 = RelaxParams::of(RelaxKind::Ilu0);
    let mut precond = PrecondParams { relax: ilu0.clone(), ..system_multigrid(analysis.block) };
    // Unsmoothed aggregates keep an upwind scheme upwind.
    precond.amg.coarsening.relax = if analysis.candidates > 0 { 1.0 } else { 0.0 };
    vec![
        recipe(scaled(Scaling::Blocks, precond), 200, 1.0),
        recipe(scaled(Scaling::Blocks, relaxation(ilu0)), 2000, 1.0),
    ]
}

fn for_general(analysis: &Analysis) -> Vec<Recipe> {
    let survey = &analysis.survey;
    if survey.zero_diagonal > 0 || analysis.share(survey.weak_diagonal) > 0.01 {
        return vec![recipe(scaled(Scaling::Matching, classical_multigrid(analysis)), 100, 2.0)];
    }
    if analysis.symmetry == Symmetry::ComplexSymmetric
        && analysis.share(survey.dominant - survey.decoupled) < 0.5
    {
        let mut precond = scalar_multigrid();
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
