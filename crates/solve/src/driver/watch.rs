//! Connects a running Krylov method to the caller's observer and to the fallback chain.

use super::report::{Event, Observer};
use super::trial::Trial;
use crate::auto::{Candidate, FallbackChain, HostCopy};
use crate::krylov::Watcher;
use crate::precond::Solvable;

/// A forecast must lose to the direct solver by this factor. On the plateaus of GMRES it was up to three times
/// too high.
const PESSIMISM: f64 = 2.0;

pub struct Watch<'a, 'o, T> {
    pub observer: &'a mut Observer<'o>,
    pub count: usize,
    pub chain: &'a mut FallbackChain,
    pub candidate: &'a Candidate,
    /// The price of an iteration of the method as it was built.
    pub seconds_per_iteration: f64,
    pub a: HostCopy<'a, T>,
    pub is_cancelled: bool,
    pub trial: Option<Trial>,
}

impl<T: Solvable> Watcher for Watch<'_, '_, T> {
    fn iteration(&mut self, residual: f64) {
        sparsum_matrix::interrupt::checkpoint();
        self.count += 1;
        self.trial.iter_mut().for_each(|trial| trial.note(residual));
        self.is_cancelled |= (self.observer)(Event::Iteration(self.count, residual)).is_break();
    }

    fn is_cancelled(&self) -> bool {
        self.is_cancelled
    }

    fn gives_up(&self) -> bool {
        self.trial.as_ref().is_some_and(Trial::is_lost)
    }

    fn has_alternative(&self) -> bool {
        self.candidate.impatient && self.trial.is_none()
    }

    fn next_method_iterations(&self) -> f64 {
        self.chain.next_iterative_seconds() / self.seconds_per_iteration
    }

    fn worthwhile_iterations(&mut self, needed: f64) -> f64 {
        let each = self.seconds_per_iteration;
        PESSIMISM * self.chain.direct_seconds(self.a, needed * each / PESSIMISM) / each
    }
}
