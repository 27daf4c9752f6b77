//! Connects a running Krylov method to the caller's observer and to the ladder.

use sparsum_matrix::Csr;

use super::{Event, Observer};
use crate::auto::{Ladder, Rung};
use crate::krylov::Watcher;
use crate::precond::Field;

pub struct Watch<'a, 'o, T> {
    pub observer: &'a mut Observer<'o>,
    pub count: usize,
    pub ladder: &'a mut Ladder,
    pub rung: &'a Rung,
    pub a: &'a Csr<T>,
    pub is_cancelled: bool,
}

impl<T: Field> Watcher for Watch<'_, '_, T> {
    fn iteration(&mut self, residual: f64) {
        self.count += 1;
        self.is_cancelled |= (self.observer)(Event::Iteration(self.count, residual)).is_break();
    }

    fn is_cancelled(&self) -> bool {
        self.is_cancelled
    }

    fn has_alternative(&self) -> bool {
        self.rung.impatient
    }

    fn worthwhile_iterations(&mut self, needed: f64) -> f64 {
        let each = self.rung.seconds_per_iteration;
        self.ladder.direct_seconds(self.a, needed * each) / each
    }
}
