//! ILU(0): Gaussian elimination that ignores all fill.
//! Saad, "Iterative Methods for Sparse Linear Systems", 2003, section 10.3.

use std::ops::Range;

use sparsum_graph::{Pattern, check_input, independent_runs};
use sparsum_matrix::parallel::{self, Grain};
use sparsum_matrix::{Csr, Scalar, memory};

use super::factors::{Incomplete, Triangle, reciprocal};
use crate::Error;

/// The rows of a factor from some row on.
struct Rows<'a, T> {
    /// Those of the whole factor.
    offsets: &'a [usize],
    first_entry: usize,
    columns: &'a mut [u32],
    values: &'a mut [T],
}

/// The factors from the row `first` on.
struct Part<'a, T> {
    first: usize,
    lower: Rows<'a, T>,
    upper: Rows<'a, T>,
    inverse_diagonal: &'a mut [T],
}

pub fn on_pattern<T: Scalar>(a: &Csr<T>) -> Result<Incomplete<T>, Error> {
    check_input(a)?;
    let mut offsets = [(); 2].map(|()| memory::zeroed::<usize>(a.rows() + 1));
    for row in 0..a.rows() {
        for (offsets, side) in offsets.iter_mut().zip(sides(a, row)) {
            offsets[row + 1] = offsets[row] + side.len();
        }
    }
    let [mut lower, mut upper] = offsets.map(|offsets| {
        let entries = offsets[a.rows()];
        Triangle { offsets, columns: memory::zeroed(entries), values: memory::zeroed(entries) }
    });
    let mut inverse_diagonal = memory::zeroed(a.rows());
    let [first, second, rest] = independent_runs(Pattern::of(a));
    let mut whole = Part {
        first: 0,
        lower: Rows::of(&mut lower),
        upper: Rows::of(&mut upper),
        inverse_diagonal: &mut inverse_diagonal,
    };
    let halves = whole.split(second.start).into_iter().zip([first, second]);
    let done = parallel::map(halves, Grain::One, |(mut part, rows)| part.eliminate(a, rows));
    done.into_iter().try_for_each(|half| half)?;
    whole.eliminate(a, rest)?;
    Ok(Incomplete { lower: lower.finish()?, upper: upper.finish()?, inverse_diagonal })
}

/// The columns of a row before its diagonal, and after it.
fn sides<T: Scalar>(a: &Csr<T>, row: usize) -> [&[u32]; 2] {
    let columns = &a.columns()[a.span(row)];
    let (left, rest) = columns.split_at(columns.iter().filter(|&&j| (j as usize) < row).count());
    [left, rest.strip_prefix(&[row as u32]).unwrap_or(rest)]
}

impl<'a, T: Scalar> Rows<'a, T> {
    fn of(Triangle { offsets, columns, values }: &'a mut Triangle<T>) -> Self {
        Self { offsets, first_entry: 0, columns, values }
    }

    fn split(&mut self, row: usize) -> [Rows<'_, T>; 2] {
        let (offsets, at) = (self.offsets, self.offsets[row] - self.first_entry);
        let (columns, values) = (self.columns.split_at_mut(at), self.values.split_at_mut(at));
        [
            Rows { offsets, first_entry: self.first_entry, columns: columns.0, values: values.0 },
            Rows { offsets, first_entry: offsets[row], columns: columns.1, values: values.1 },
        ]
    }

    fn span(&self, row: usize) -> Range<usize> {
        self.offsets[row] - self.first_entry..self.offsets[row + 1] - self.first_entry
    }

    fn store(&mut self, row: usize, columns: &[u32], work: &[T]) {
        let span = self.span(row);
        for (place, &j) in span.zip(columns) {
            (self.columns[place], self.values[place]) = (j, work[j as usize]);
        }
    }
}

impl<T: Scalar> Part<'_, T> {
    fn split(&mut self, row: usize) -> [Part<'_, T>; 2] {
        let ([lower, later_lower], [upper, later_upper]) =
            (self.lower.split(row), self.upper.split(row));
        let (inverse_diagonal, later) = self.inverse_diagonal.split_at_mut(row - self.first);
        [
            Part { first: self.first, lower, upper, inverse_diagonal },
            Part { first: row, lower: later_lower, upper: later_upper, inverse_diagonal: later },
        ]
    }

    /// The rows need none before this part.
    fn eliminate(&mut self, a: &Csr<T>, rows: Range<usize>) -> Result<(), Error> {
        // Fill lands in places of this row that are never read, which saves a test for each update.
        let mut work = memory::zeroed::<T>(if rows.is_empty() { 0 } else { a.rows() });
        for row in rows {
            let [left, right] = sides(a, row);
            // A pivot that is not stored, as in a saddle point, gets its value from the elimination.
            work[row] = T::ZERO;
            a.row(row).for_each(|(j, value)| work[j] = value);
            for k in left.iter().map(|&k| k as usize) {
                let multiplier = work[k] * self.inverse_diagonal[k - self.first];
                work[k] = multiplier;
                let span = self.upper.span(k);
                let entries = self.upper.columns[span.clone()].iter().zip(&self.upper.values[span]);
                entries.for_each(|(&j, &value)| work[j as usize] -= multiplier * value);
            }
            if !work[row].is_finite() {
                return Err(Error::Overflow);
            }
            let inverse = reciprocal(work[row]);
            if !inverse.is_finite() {
                return Err(Error::ZeroPivot { row });
            }
            self.inverse_diagonal[row - self.first] = inverse;
            self.lower.store(row, left, &work);
            self.upper.store(row, right, &work);
        }
        Ok(())
    }
}
