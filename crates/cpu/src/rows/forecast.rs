//! Spares passes over a matrix for its diagonals.
//!
//! New values are mostly asked for the same ones as the old values were. So their survey computes those in its own
//! pass, and each waits here for its one caller. Long rows also keep the three numbers from which most others follow.

use std::sync::{Arc, Mutex, MutexGuard};

use sparsum_backend::{Diagonal, Survey};
use sparsum_matrix::{Csr, Scalar};

use super::survey::{BASIC, Kind, from_basic, pass};

/// A smoother and the estimate of the error may want the same. What each solve asks for again is not foreseen.
const MOST_OF_A_KIND: usize = 2;
/// From so many entries a row, three more numbers are a small share of the matrix.
const LONG_ROW: usize = 24;

pub struct Forecast<T>(Mutex<State<T>>);

struct State<T> {
    expected: Vec<Kind>,
    ready: Vec<(Kind, Vec<T>)>,
    asked: Vec<Kind>,
    survey: Option<Survey>,
    basic: Option<Arc<[Vec<T>; 3]>>,
}

impl<T> Default for Forecast<T> {
    fn default() -> Self {
        Self(Mutex::new(State {
            expected: Vec::new(),
            ready: Vec::new(),
            asked: Vec::new(),
            survey: None,
            basic: None,
        }))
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
        self.state().basic = None;
        next.state().expected.clone_from(&self.state().asked);
        next
    }

    pub fn survey(&self, a: &Csr<T>) -> Survey {
        if let Some(known) = self.state().survey {
            return known;
        }
        let mut kinds = std::mem::take(&mut self.state().expected);
        kinds.retain(|kind| !(has_long_rows(a) && kind.follows_from_basic()));
        let (survey, vectors) = self.pass(a, &kinds, true);
        self.state().ready.extend(kinds.into_iter().zip(vectors));
        *self.state().survey.insert(survey)
    }

    pub fn vector(&self, a: &Csr<T>, kind: Kind) -> Vec<T> {
        let mut state = self.state();
        if state.asked.iter().filter(|&&asked| asked == kind).count() < MOST_OF_A_KIND {
            state.asked.push(kind);
        }
        if let Some(place) = state.ready.iter().position(|ready| ready.0 == kind) {
            return state.ready.swap_remove(place).1;
        }
        let basic = state.basic.clone().filter(|_| kind.follows_from_basic());
        drop(state);
        match basic {
            Some(basic) => from_basic(a, kind, &basic),
            None => self.pass(a, &[kind], false).1.remove(0),
        }
    }

    fn pass(&self, a: &Csr<T>, kinds: &[Kind], counts: bool) -> (Survey, Vec<Vec<T>>) {
        let keeps = has_long_rows(a) && self.state().basic.is_none();
        let (survey, mut vectors) =
            pass(a, &[kinds, if keeps { &BASIC } else { &[] }].concat(), counts);
        if let Ok(basic) = vectors.split_off(kinds.len()).try_into() {
            self.state().basic = Some(Arc::new(basic));
        }
        (survey, vectors)
    }
}

/// Sums that single precision has rounded would not give the same bits again.
fn has_long_rows<T: Scalar>(a: &Csr<T>) -> bool {
    a.entries() >= LONG_ROW * a.rows() && T::from_real(0.1).re() == 0.1
}

#[cfg(test)]
mod tests {
    use sparsum_backend::random_unit;

    use super::*;

    #[test]
    fn long_rows_give_each_kind_from_what_they_have_kept() {
        use Diagonal::*;
        const ROWS: usize = 300;
        // Some rows are empty, and some have no diagonal.
        let row = |i: usize| {
            (0..i % 71).map(move |k| ((i + ROWS + k - i % 9) % ROWS, random_unit(i + k, 1) - 0.2))
        };
        let (a, forecast) = (Csr::from_rows(ROWS, (0..ROWS).map(row)).unwrap(), Forecast::first());
        assert_eq!([forecast.survey(&a), forecast.survey(&a)], [pass(&a, &[], true).0; 2]);
        assert!(forecast.state().basic.is_some());
        let kinds = [
            Inverse,
            LeastSquares,
            InverseAbsoluteSum,
            InverseLargest,
            InverseRoot,
            InverseDecoupled,
            Coupled,
            NotPositive,
            NotNegative,
            Weak,
            Plain,
            InverseSmallest,
            Mass,
        ];
        for kind in kinds.map(Kind::Diagonal).into_iter().chain([Kind::AbsoluteSum]) {
            assert_eq!(forecast.vector(&a, kind), pass(&a, &[kind], false).1[0]);
        }
    }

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
