//! What a solver carries from one solve to the next.

use sparsum_backend::Backend;
use sparsum_matrix::Scalar;

use super::report::Attempt;
use super::wear::Wear;
use crate::precond::Boxed;

/// Old coarsenings are given up when they cost this many times the iterations of fresh ones.
const DECAY: f64 = 2.0;

/// What a solver carries over from the values that it had before.
pub struct Reuse<B: Backend, T: Scalar> {
    /// Whether the analysis and the coarsenings are those of earlier values.
    pub is_stale: bool,
    /// Whether the candidate in use is one that has failed, and must not meet another right-hand side.
    pub is_spoilt: bool,
    /// The preconditioner of the earlier values, which the next setup updates.
    pub outdated: Option<Boxed<B, T>>,
    /// Those of a method that was carried over, which the fresh one goes on from.
    pub failed_attempts: Vec<Attempt>,
    /// The most iterations that a solve took on the last fresh setup, and those of the last solve.
    pub fresh_iterations: usize,
    pub last_iterations: usize,
    pub wear: Wear,
}

impl<B: Backend, T: Scalar> Default for Reuse<B, T> {
    fn default() -> Self {
        Self {
            is_stale: false,
            is_spoilt: false,
            outdated: None,
            failed_attempts: Vec::new(),
            fresh_iterations: 0,
            last_iterations: 0,
            wear: Wear::default(),
        }
    }
}

impl<B: Backend, T: Scalar> Reuse<B, T> {
    /// The iterations after which old coarsenings count as worn out.
    pub fn patience(&self) -> usize {
        10 + (DECAY * self.fresh_iterations as f64) as usize
    }
}
