//! The settings of multigrid that suit a matrix.

use crate::auto::analysis::Analysis;
use crate::precond::amg::{CoarseningKind, CoarseningParams, Precision};
use crate::precond::relax::RelaxKind;
use crate::precond::{PrecondParams, Symmetry};

/// Among a row's neighbours, a quadratic basis has a quarter at vertices, and a cubic one an eighth.
const CUBIC_VERTEX_SHARE: f64 = 0.17;
/// Going twice through the levels that then cost this share of the finest saves a fifth of a solid's iterations.
const CHEAP_LEVEL: f64 = 0.3;
/// The stiffness from which a solid counts as a shell. One that is 100 times as wide as thick has 2 or more.
pub const THIN: f64 = 1.5;
/// From this one, its elements are still wider than its wall. Those of a compact solid give one.
const SLENDER: f64 = 1.15;

/// Factors of so many rows of a shell take a third less time than the levels that they replace.
const THIN_COARSE_ROWS: usize = 30_000;
/// A level is factorised on one rank, and with more rows all others would mostly wait for it.
const ONE_RANK_ROWS: usize = 100_000;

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
    coarsening.finds_rotations = analysis.symmetry == Symmetry::Hermitian && !analysis.is_complex;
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
    let most = if analysis.is_distributed { ONE_RANK_ROWS } else { usize::MAX };
    if analysis.is_incompressible {
        // The fields that keep their volume are soft at every scale, and no coarse level holds the short ones.
        (chebyshev.is_fourth_kind, chebyshev.degree, chebyshev.finest_degree) = (true, 3, 11);
        amg.repeat_share = 2.0;
    } else if analysis.stiffness > THIN {
        // Bending is of fourth order, where a V-cycle loses a factor on every level. So there are two or three:
        // a surface is cheap to factorise.
        (chebyshev.is_fourth_kind, chebyshev.degree, chebyshev.finest_degree) = (true, 3, 4);
        (amg.repeat_share, amg.coarsening.eps_strong) = (0.0, 0.33);
        amg.coarse_enough =
            (analysis.rows / 16).max(THIN_COARSE_ROWS).min(most).min(analysis.rows - 1);
    } else if analysis.stiffness > SLENDER {
        // The plain smoother does, and even in a compact solid a level this small is cheap to factorise.
        amg.coarse_enough = amg.coarse_enough.max((analysis.rows / 32).min(most));
    } else if analysis.constant.is_some() {
        // The penalty on the jumps leaves the continuous functions to the smoother.
        (chebyshev.finest_degree, chebyshev.lower) = (3, 0.1);
        (amg.coarsening.eps_strong, amg.coarsening.relax, amg.repeat_share) = (0.5, 1.2, 1.5);
    }
    precond
}

/// The same multigrid from the vertices down, if the field's basis is hierarchical.
pub fn in_basis(analysis: &Analysis, mut precond: PrecondParams) -> PrecondParams {
    if let Some(share) = analysis.field.vertex_share {
        precond.amg.coarsening.keeps_vertices = true;
        precond.relax.chebyshev.finest_degree = if share < CUBIC_VERTEX_SHARE { 3 } else { 2 };
        precond.relax.chebyshev.lower = 0.1;
    }
    precond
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
