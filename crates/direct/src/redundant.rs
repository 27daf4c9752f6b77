//! Finds constraints that repeat others where many of them hold one unknown. Each would be delayed until
//! that unknown is eliminated, and all would then meet in one dense front.

use std::collections::{BTreeMap, HashMap};

use sparsum_graph::{Pattern, of_rows};
use sparsum_matrix::memory::{self, Collect, Grow};
use sparsum_matrix::{Csr, Scalar};

use crate::scaling::Scaling;

/// No discretisation has more constraints than this on one unknown.
const CROWD: u32 = 200;
/// What is left of an entry below this share of its terms is rounding error.
const CANCELLED: f64 = 1e-13;
/// The search ends after this many updates for each entry of the matrix.
const WORK_PER_ENTRY: usize = 50;
/// A pivot is at least this share of its row.
const THRESHOLD: f64 = 0.1;

/// Gives such rows and their columns a scale of zero: their multipliers become zero, and their pivots null.
pub fn leave_out_redundant<T: Scalar>(a: &Csr<T>, scaling: &mut Scaling) {
    if a.offsets().windows(2).all(|ends| ends[1] - ends[0] <= CROWD as usize) {
        return;
    }
    let is_constraint =
        of_rows(Pattern::of(a), |i| a.get(i, i).is_none_or(|value| value == T::ZERO));
    let holders =
        of_rows(Pattern::of(a), |j| a.row(j).filter(|entry| is_constraint[entry.0]).count() as u32);
    // Its column must repeat the others' as its row does.
    let is_mirrored = |i: usize| {
        let mirrors: [fn(T) -> T; 3] = [|value| value, |value| -value, T::conj];
        mirrors.iter().any(|mirror| {
            a.row(i).all(|(j, value)| !is_constraint[j] && a.get(j, i) == Some(mirror(value)))
        })
    };
    let is_suspect = |&i: &usize| {
        is_constraint[i]
            && a.span(i).len() <= CROWD as usize
            && a.row(i).any(|(j, _)| holders[j] > CROWD)
            && is_mirrored(i)
    };
    let mut suspects = (0..a.rows()).filter(is_suspect).into_vec();
    memory::sort_by_key(&mut suspects, |&i| a.span(i).len());
    let mut echelon = Echelon {
        rows: Vec::new(),
        number_of: HashMap::new(),
        work_left: WORK_PER_ENTRY * a.entries(),
    };
    for i in suspects {
        let row = a.row(i).map(|(j, value)| (j, value.scaled(scaling.columns[j])));
        match echelon.reduce(row) {
            None => break,
            Some(rest) if rest.is_empty() => (scaling.rows[i], scaling.columns[i]) = (0.0, 0.0),
            Some(rest) => echelon.add(rest, &holders),
        }
    }
}

/// The independent rows so far. None has an entry in the pivot column of an earlier one.
struct Echelon<T> {
    /// Each has its pivot first.
    rows: Vec<Vec<(usize, T)>>,
    /// The row of each pivot column.
    number_of: HashMap<usize, usize>,
    work_left: usize,
}

impl<T: Scalar> Echelon<T> {
    /// What they leave of a row; none once the work is spent.
    fn reduce(&mut self, row: impl Iterator<Item = (usize, T)>) -> Option<Vec<(usize, T)>> {
        // Pivot columns sort first, in the order of their rows. Each entry comes with the size of its terms.
        let key = |j: usize| (self.number_of.get(&j).copied().unwrap_or(usize::MAX), j);
        let mut rest =
            BTreeMap::from_iter(row.map(|(j, value)| (key(j), (value, value.modulus()))));
        let is_left = |&(value, terms): &(T, f64)| value.modulus() > CANCELLED * terms;
        while let Some(first) = rest.first_entry().filter(|first| first.key().0 != usize::MAX) {
            let ((number, _), entry) = first.remove_entry();
            let (&(_, pivot), others) =
                self.rows[number].split_first().expect("a row has its pivot");
            self.work_left = self.work_left.checked_sub(1 + others.len())?;
            for &(j, value) in others.iter().filter(|_| is_left(&entry)) {
                let (sum, terms) = rest.entry(key(j)).or_insert((T::ZERO, 0.0));
                (*sum, *terms) = (
                    *sum - entry.0.over(pivot) * value,
                    *terms + entry.1 * value.over(pivot).modulus(),
                );
            }
        }
        Some(
            rest.into_iter()
                .filter(|entry| is_left(&entry.1))
                .map(|((_, j), (value, _))| (j, value))
                .collect(),
        )
    }

    /// The pivot is the unknown that the fewest constraints hold, which causes the least fill.
    fn add(&mut self, mut row: Vec<(usize, T)>, holders: &[u32]) {
        let largest = row.iter().map(|entry| entry.1.modulus()).fold(0.0, f64::max);
        row.sort_by_key(|&(j, value)| (value.modulus() < THRESHOLD * largest, holders[j]));
        self.number_of.insert(row[0].0, self.rows.len());
        self.rows.append_one(row);
    }
}
