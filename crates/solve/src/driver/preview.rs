//! What a solve would do, told from the analysis alone.

use sparsum_backend::Backend;

use super::solver::Solver;
use crate::precond::{Class, Solvable, Symmetry};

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
        let Self { problem, analysis, chain, candidate, method, experience, .. } = self;
        let digits = -candidate.plan.limits.tolerance.log10();
        let is_short = method.is_none()
            && chain
                .shortcut
                .as_ref()
                .is_some_and(|shortcut| shortcut.is_promising(digits, experience.lost_to_shortcut));
        let shortcut = chain.shortcut_before(candidate, digits).filter(|_| is_short);
        let candidate = shortcut.as_ref().unwrap_or(candidate);
        let is_direct = candidate.plan.precond.class == Class::Direct;
        let factors = if is_direct { chain.direct_bytes(&*problem, &candidate.plan) } else { 0.0 };
        Preview {
            method: candidate.plan.to_string(),
            reason: candidate.reason.clone(),
            bytes: (factors + candidate.plan.likely_bytes::<T>(analysis.rows, analysis.entries))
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
