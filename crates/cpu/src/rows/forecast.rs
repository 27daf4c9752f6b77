//! New values are mostly asked for the same diagonals as the old ones were. So their survey computes
//! those in its own pass, and each waits here for its one caller.

use std::sync::{Mutex, MutexGuard};

use sparsum_backend::{Diagonal, Survey};
use sparsum_matrix::{Csr, Scalar};

use super::survey::{Kind, pass};

/// A smoother and the estimate of the error may want the same. What each solve asks for again is not foreseen.
const MOST_OF_A_KIND: usize = 2;

pub struct Forecast<T>(Mutex<State<T>>);

struct State<T> {
    expected: Vec<Kind>,
    ready: Vec<(Kind, Vec<T>)>,
    asked: Vec<Kind>,
}

impl<T> Default for Forecast<T> {
    fn default() -> Self {
        Self(Mutex::new(State { expected: Vec::new(), ready: Vec::new(), asked: Vec::new() }))
    }
}

impl<T: Scalar> Forecast<T> {
    fn state(&self) -> MutexGuard<'_, State<T>> {
        self.0.lock().expect("no thread panics while it holds the lock")
    }

    /// That of a caller's matrix, which the test of its symmetry scales.
    pub fn first() -> Self {
        let first = Self::default();
        first.state().expected.push(Kind::Diagonal(Diagonal::InverseRoot));
        first
    }

    /// That of the values that follow these.
    pub fn next(&self) -> Self {
        let next = Self::default();
        self.state().ready.clear();
        next.state().expected.clone_from(&self.state().asked);
        next
    }

    pub fn survey(&self, a: &Csr<T>) -> Survey {
        let kinds = std::mem::take(&mut self.state().expected);
        let (survey, vectors) = pass(a, &kinds, true);
        self.state().ready.extend(kinds.into_iter().zip(vectors));
        survey
    }

    pub fn vector(&self, a: &Csr<T>, kind: Kind) -> Vec<T> {
        let mut state = self.state();
        if state.asked.iter().filter(|&&asked| asked == kind).count() < MOST_OF_A_KIND {
            state.asked.push(kind);
        }
        if let Some(place) = state.ready.iter().position(|ready| ready.0 == kind) {
            return state.ready.swap_remove(place).1;
        }
        drop(state);
        pass(a, &[kind], false).1.remove(0)
    }
}

#[cfg(test)]
mod tests {
    use sparsum_backend::random_unit;

    use super::*;

    #[test]
    fn a_forecast_holds_what_the_new_values_would_give_and_only_what_was_asked() {
        const ROWS: usize = 700;
        let matrix = |seed| {
            let row = move |i: usize| {
                (0..i % 37).map(move |k| ((i + ROWS + k - i % 5) % ROWS, random_unit(i + k, seed)))
            };
            Csr::from_rows(ROWS, (0..ROWS).map(row)).unwrap()
        };
        let kinds = [
            Kind::AbsoluteSum,
            Kind::Diagonal(Diagonal::InverseRoot),
            Kind::Diagonal(Diagonal::InverseSmallest),
        ];
        let (old, new, first) = (matrix(1), matrix(2), Forecast::default());
        kinds.iter().for_each(|&kind| _ = first.vector(&old, kind));
        let second = first.next();
        assert_eq!(second.survey(&new), pass(&new, &[], true).0);
        assert_eq!(second.state().ready.len(), 3);
        for kind in [kinds[1], kinds[2], kinds[1], kinds[1]] {
            assert_eq!(second.vector(&new, kind), pass(&new, &[kind], false).1[0]);
        }
        assert!(second.next().state().expected == [kinds[1], kinds[2], kinds[1]]);
    }
}
