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
    /// Whether a device would not speed it up.
    pub on_host: bool,
}

fn recipe(plan: Plan, max_iterations: usize, microseconds_per_entry: f64) -> Recipe {
    let on_host = matches!(plan.precond.relax.kind, RelaxKind::Ilu0 | RelaxKind::Ilut);
    Recipe {
        plan: Plan { max_iterations, ..plan },
        seconds_per_entry: 1e-6 * microseconds_per_entry,
        on_host,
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
fn classical_multigrid(symmetry: Symmetry) -> PrecondParams {
    let mut precond = PrecondParams::default();
    precond.amg.coarsening = CoarseningParams::of(CoarseningKind::Pmis);
    if symmetry == Symmetry::General {
        // Weights that look upstream do nothing for the restriction but fill the coarse levels.
        precond.amg.coarsening.r_max = 1;
        // A narrow interval keeps the polynomial small on complex eigenvalues too.
        precond.relax.chebyshev.lower = 0.4;
    }
    precond
}

/// The multigrid that is most likely to work.
fn multigrid(analysis: &Analysis) -> PrecondParams {
    match analysis.symmetry {
        _ if analysis.block > 1 || analysis.candidates > 0 => system_multigrid(analysis.block),
        Symmetry::General => classical_multigrid(analysis.symmetry),
        _ if analysis.is_diffusion_like() => scalar_multigrid(),
        _ => system_multigrid(1),
    }
}

fn krylov(analysis: &Analysis) -> KrylovKind {
    if analysis.symmetry == Symmetry::Hermitian && analysis.has_one_sign() { Cg } else { Bicgstab }
}

fn schur(analysis: &Analysis, approximation: SchurApproximation, pressure: PrecondParams) -> Plan {
    let flow = if analysis.candidates > 0 || analysis.symmetry != Symmetry::General {
        scalar_multigrid()
    } else {
        classical_multigrid(analysis.symmetry)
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
        return schur(
            analysis,
            SchurApproximation::Simple,
            relaxation(RelaxParams::of(RelaxKind::Jacobi)),
        );
    }
    let block = given.get("precond.coarsening.aggr.block_size").and_then(|size| size.parse().ok());
    let mut precond = match (given.get("precond.class"), given.get("precond.coarsening.type")) {
        (Some("direct"), _) => return direct(),
        (Some("relaxation"), _) => relaxation(RelaxParams::of(RelaxKind::Spai0)),
        (_, Some("pmis")) => classical_multigrid(analysis.symmetry),
        _ if block.is_some_and(|block: usize| block > 1) => system_multigrid(1),
        _ => multigrid(analysis),
    };
    if given.keys().any(|key| key.contains(".aggr.")) {
        precond.amg.coarsening.kind = CoarseningKind::SmoothedAggregation;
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
    let krylov = krylov(analysis);
    let mut recipes = Vec::new();
    if survey.very_dominant as usize == analysis.rows {
        recipes.push(recipe(
            Plan::new(krylov, relaxation(RelaxParams::of(RelaxKind::Spai0))),
            200,
            0.05,
        ));
    }
    if analysis.pressure_rows.is_some() {
        let mut diagonal = relaxation(RelaxParams::of(RelaxKind::Jacobi));
        diagonal.relax.damping = Some(1.0);
        recipes.push(recipe(schur(analysis, SchurApproximation::Simple, diagonal), 300, 0.5));
        recipes.push(recipe(
            schur(analysis, SchurApproximation::Simple, scalar_multigrid()),
            300,
            2.0,
        ));
        recipes.push(recipe(
            schur(analysis, SchurApproximation::Commutator, scalar_multigrid()),
            300,
            2.0,
        ));
    } else if survey.zero_diagonal > 0
        || (krylov != Cg && analysis.share(survey.weak_diagonal) > 0.01)
    {
        let plan = Plan {
            scaling: Scaling::Matching,
            ..Plan::new(Bicgstab, classical_multigrid(Symmetry::General))
        };
        recipes.push(recipe(plan, 100, 3.0));
    } else {
        let uneven = krylov != Cg
            && (survey.largest_scale > 1e3 * survey.smallest_scale || !analysis.has_one_sign());
        let scaling = if uneven { Scaling::Rows } else { Scaling::None };
        let cost = if analysis.is_diffusion_like() || analysis.candidates > 0 { 0.15 } else { 0.6 };
        recipes.push(recipe(Plan { scaling, ..Plan::new(krylov, multigrid(analysis)) }, 400, cost));
        if krylov == Cg {
            let mut precond = system_multigrid(analysis.block);
            precond.amg.precision = Precision::Double;
            recipes.push(recipe(
                Plan { scaling: Scaling::Symmetric, ..Plan::new(Cg, precond) },
                1000,
                3.0,
            ));
        } else {
            let precond = relaxation(RelaxParams::of(RelaxKind::Ilu0));
            recipes.push(recipe(
                Plan { scaling: Scaling::Rows, ..Plan::new(Bicgstab, precond) },
                1000,
                2.0,
            ));
        }
    }
    recipes.push(recipe(incomplete(3.0, 1e-3), 600, 5.0));
    recipes.push(recipe(incomplete(10.0, 1e-5), 600, 20.0));
    recipes.push(recipe(Plan { reorder: false, ..incomplete(20.0, 1e-7) }, 1000, 100.0));
    recipes
}
