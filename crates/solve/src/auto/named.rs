//! Fills in what the user's parameters leave open, to suit the matrix and the keys given.

use super::Analysis;
use super::recipes::{
    aggregation, classical_multigrid, diagonal, direct, krylov, multigrid, relaxation, schur,
    system_multigrid,
};
use crate::Parameters;
use crate::composite::SchurApproximation;
use crate::driver::Plan;
use crate::krylov::KrylovKind;
use crate::precond::PrecondParams;
use crate::relax::{RelaxKind, RelaxParams};

/// The plan that the parameters are written over.
pub fn starting_point(analysis: &Analysis, given: &Parameters) -> Plan {
    let mentions =
        |parts: &[&str]| given.keys().any(|key| parts.iter().any(|part| key.contains(part)));
    let wants_cg = given.get("solver.type") == Some("cg");
    let asks_for_schur = given.get("precond.class") == Some("schur")
        || mentions(&["pmask", "usolver", "psolver", "approximation"]);
    if asks_for_schur || (analysis.pressure_rows.is_some() && !mentions(&["precond."]) && !wants_cg)
    {
        return Plan {
            block: analysis.block,
            ..schur(analysis, SchurApproximation::Simple, diagonal())
        };
    }
    if given.get("precond.class") == Some("direct") {
        return direct();
    }
    let mut plan = Plan {
        block: analysis.block,
        ..Plan::new(KrylovKind::Gmres, preconditioner(analysis, given, wants_cg))
    };
    // Whether CG is allowed depends on the preconditioner as the user has changed it.
    let mut changed = plan.clone();
    let is_symmetric = given.apply(&mut changed).is_ok()
        && changed.precond.is_symmetric()
        && changed.keeps_symmetry();
    if given.get("solver.M").is_none() {
        plan.solver.kind = if is_symmetric { krylov(analysis) } else { KrylovKind::Bicgstab };
    }
    plan
}

fn preconditioner(analysis: &Analysis, given: &Parameters, wants_cg: bool) -> PrecondParams {
    let names = |endings: &[&str]| {
        given.keys().any(|key| endings.iter().any(|ending| key.ends_with(ending)))
    };
    let block = given.get("precond.coarsening.aggr.block_size").and_then(|size| size.parse().ok());
    let mut precond = match (given.get("precond.class"), given.get("precond.coarsening.type")) {
        (Some("relaxation"), _) => relaxation(RelaxParams::of(RelaxKind::Spai0)),
        (_, Some("pmis")) => classical_multigrid(analysis),
        _ if names(&[".r_max"]) || given.get("precond.relax.type") == Some("cf_jacobi") => {
            classical_multigrid(analysis)
        }
        _ if block.is_some_and(|block: usize| block > 1) => system_multigrid(analysis),
        (_, Some(_)) => aggregation(analysis),
        _ if wants_cg || names(&[".aggr.eps_strong", ".aggr.block_size", ".coarsening.relax"]) => {
            aggregation(analysis)
        }
        _ => multigrid(analysis),
    };
    if wants_cg {
        precond.amg.coarsening.r_max = 0;
    }
    // A key of one smoother alone implies that smoother.
    if names(&["degree", ".lower", ".higher", ".power_iters"])
        || (wants_cg && !precond.relax.is_symmetric())
    {
        precond.relax.kind = RelaxKind::Chebyshev;
    } else if names(&[".p", ".tau"]) {
        precond.relax.kind = RelaxKind::Ilut;
    } else if names(&[".damping"]) && precond.relax.kind != RelaxKind::SplitJacobi {
        precond.relax.kind = RelaxKind::Jacobi;
    }
    if names(&[".degree"]) {
        precond.relax.chebyshev.finest_degree = 0;
    }
    precond
}
