//! What a solve would do, told from the analysis alone.

use sparsum_backend::Backend;

use super::solver::Solver;
use crate::config::{Plan, Scaling};
use crate::krylov::KrylovKind;
use crate::precond::amg::CoarseningKind;
use crate::precond::relax::RelaxKind;
use crate::precond::{Class, Solvable, Symmetry};

/// The right-hand side and the solution as the caller has them, and the driver's own vectors.
const DRIVER_VECTORS: usize = 7;
/// What smoothed aggregation takes at the peak of its setup, for each row and each entry of a real
/// matrix. These, and the multiples of them for other methods, are fitted to measured peaks.
const HIERARCHY_BYTES: [f64; 2] = [50.0, 16.0];

/// The structure that the analysis has found, and the method that a solve tries first.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Preview {
    /// A short name for the method.
    pub method: String,
    /// Why it is chosen.
    pub reason: String,
    /// A rough estimate of the peak memory of a solve by it on the CPU, the matrix included.
    /// A method that is tried after this one has failed may need far more.
    pub bytes: u64,
    /// Whether the matrix is taken for its transpose, conjugated or not. That allows for rounding,
    /// and leaves out identity and penalty rows.
    pub is_symmetric: bool,
    /// The unknowns of a node or a cell.
    pub block_size: usize,
    /// The number of constraint rows, if the matrix is a saddle point.
    pub constraint_rows: Option<usize>,
    /// The number of connected parts on which constants are known to solve `A x = 0`.
    pub floating_parts: usize,
}

impl<B: Backend, T: Solvable> Solver<B, T> {
    /// Tells what the next solve would try first, without setting it up.
    pub fn preview(&mut self) -> Preview {
        let Self { problem, analysis, chain, candidate, .. } = self;
        let is_direct = candidate.plan.precond.class == Class::Direct;
        let factors =
            if is_direct { chain.direct_bytes(&problem.host, &candidate.plan) } else { 0.0 };
        Preview {
            method: candidate.plan.to_string(),
            reason: candidate.reason.clone(),
            bytes: (factors + likely_bytes::<T>(&candidate.plan, analysis.rows, analysis.entries))
                as u64,
            is_symmetric: analysis.symmetry != Symmetry::General,
            block_size: analysis.cell.filter(|_| analysis.block == 1).unwrap_or(analysis.block),
            constraint_rows: analysis.constraint_rows(),
            floating_parts: problem
                .singular_components()
                .map_or(0, |parts| problem.backend.label_count(parts)),
        }
    }
}

/// All but the direct solver's factors. [`Plan::memory`] is a bound from below instead, since a
/// solve is refused by it.
fn likely_bytes<T>(plan: &Plan, rows: usize, entries: usize) -> f64 {
    let (rows, entries, value) = (rows as f64, entries as f64, size_of::<T>() as f64);
    let matrix = 8.0 * rows + (4.0 + value) * entries;
    let (class, relax, amg) = (plan.precond.class, &plan.precond.relax, &plan.precond.amg);
    let basis = match plan.solver.kind {
        _ if class == Class::Direct => 0,
        KrylovKind::Gmres | KrylovKind::Lgmres => plan.solver.restart,
        KrylovKind::Fgmres => 2 * plan.solver.restart,
        _ => 0,
    };
    let vectors = (DRIVER_VECTORS + plan.solver.vectors() + basis) as f64 * rows * value;
    let transformed = if plan.scaling != Scaling::None || plan.reorder { matrix } else { 0.0 };
    let incomplete = match relax.kind {
        RelaxKind::Ilut => (1.0 + relax.fill) * matrix,
        kind if kind.is_factorization() => 2.0 * matrix,
        _ => 0.0,
    };
    let hierarchies = match class {
        Class::Relaxation | Class::Dummy | Class::Direct => 0.0,
        Class::Cpr | Class::CprDrs | Class::Hiptmair => 2.5,
        _ if amg.shift != 0.0 => 2.0,
        _ if amg.coarsening.kind == CoarseningKind::Pmis => 1.5,
        _ => 1.0,
    };
    let hierarchy = (HIERARCHY_BYTES[0] * rows + HIERARCHY_BYTES[1] * entries) * value / 8.0;
    matrix + vectors + transformed + incomplete + hierarchies * hierarchy
}
