//! Forward and backward substitution.
//!
//! In a narrow band each row waits for the one before it, and its length is hard to predict. So the
//! rows of a window are taken by their depth of dependence and then by length (Anderson and Saad,
//! 1989). Windows keep the vectors in the cache, which levels of the whole matrix would not.
//! Two threads share a matrix whose halves do not touch.

use std::cell::Cell;
use std::ops::Range;
use std::sync::Arc;

use sparsum_graph::{Pattern, independent_runs};
use sparsum_matrix::memory::{self, Collect};
use sparsum_matrix::parallel::{self, Grain};
use sparsum_matrix::{Csr, Scalar};

use crate::parallel::in_parts;
use crate::simd::prefetch::{AHEAD, prefetch};
use crate::spgemm::transpose::transpose;

const WINDOW: usize = 1 << 12;

/// A triangular matrix.
pub struct Triangle<T>(Form<T>);

enum Form<T> {
    Scheduled(Box<Scheduled<T>>),
    /// One side of a whole matrix, which takes no setup and suits a few substitutions.
    InPlace {
        a: Csr<T>,
        inverse_diagonal: Arc<Vec<T>>,
        upper: bool,
    },
}

struct Scheduled<T> {
    /// Neither reads an unknown of the other.
    halves: [Run<T>; 2],
    rest: Run<T>,
}

/// The unknowns, for threads that neither read nor write what another writes.
struct Unknowns<'a, T>(&'a [Cell<T>]);

// SAFETY: only the two halves share it, and `independent_runs` has kept them apart.
unsafe impl<T: Send> Sync for Unknowns<'_, T> {}

impl<T: Scalar> Triangle<T> {
    pub(crate) fn new(strict: &Csr<T>, inverse_diagonal: &[T], upper: bool) -> Self {
        let n = strict.rows();
        let runs = if n > WINDOW && strict.cols() == n {
            independent_runs(Pattern::of(strict))
        } else {
            [0..0, 0..0, 0..n]
        };
        let [first, second, rest] =
            runs.map(|rows| Run::new(strict, inverse_diagonal, rows, upper));
        Self(Form::Scheduled(Scheduled { halves: [first, second], rest }.into()))
    }

    /// `D + L`, or `I + D⁻¹ U`.
    pub(crate) fn in_place(a: Csr<T>, inverse_diagonal: Arc<Vec<T>>, upper: bool) -> Self {
        Self(Form::InPlace { a, inverse_diagonal, upper })
    }

    pub(crate) fn transposed(&self) -> Self {
        let (strict, inverse_diagonal, upper) = match &self.0 {
            Form::Scheduled(triangle) => triangle.in_order(),
            Form::InPlace { a, inverse_diagonal, upper } => {
                let (n, upper) = (a.rows(), *upper);
                let side = |i: usize| {
                    let factor = if upper { inverse_diagonal[i] } else { T::ONE };
                    let entries = a.row(i).filter(move |&(j, _)| j != i && (j > i) == upper);
                    entries.map(move |(j, value)| (j, factor * value))
                };
                let strict = Csr::from_rows(n, (0..n).map(side)).expect("part of a valid matrix");
                let inverse = |i: usize| if upper { T::ONE } else { inverse_diagonal[i] };
                (strict, (0..n).map(inverse).into_vec(), upper)
            }
        };
        Self::new(&transpose(&strict, false), &inverse_diagonal, !upper)
    }

    pub(crate) fn substitute(&self, b: &[T], x: &mut [T]) {
        // The nearest row comes last in each sum, as it is the one that is waited for.
        match &self.0 {
            Form::Scheduled(triangle) => triangle.substitute(b, x),
            Form::InPlace { a, inverse_diagonal, upper: false } => {
                for (row, &inverse) in inverse_diagonal.iter().enumerate() {
                    let earlier = a.row(row).take_while(|entry| entry.0 < row);
                    x[row] = earlier.fold(b[row], |rest, (j, value)| rest - value * x[j]) * inverse;
                }
            }
            Form::InPlace { a, inverse_diagonal, upper: true } => {
                for (row, &inverse) in inverse_diagonal.iter().enumerate().rev() {
                    let entries = a.columns()[a.span(row)].iter().zip(&a.values()[a.span(row)]);
                    let later = entries.rev().take_while(|entry| *entry.0 as usize > row);
                    x[row] = later
                        .fold(b[row], |rest, (&j, &value)| rest - inverse * value * x[j as usize]);
                }
            }
        }
    }
}

impl<T: Scalar> Scheduled<T> {
    /// What it was made from.
    fn in_order(&self) -> (Csr<T>, Vec<T>, bool) {
        let runs = || self.halves.iter().chain([&self.rest]);
        let n = runs().map(|run| run.rows.len()).sum::<usize>();
        let mut offsets = memory::zeroed::<usize>(n + 1);
        for &[row, len] in runs().flat_map(|run| &run.rows) {
            offsets[row as usize + 1] = len as usize;
        }
        (0..n).for_each(|row| offsets[row + 1] += offsets[row]);
        let (mut columns, mut values) = (memory::zeroed(offsets[n]), memory::zeroed(offsets[n]));
        let mut inverse_diagonal = memory::zeroed(n);
        for run in runs() {
            let mut start = 0;
            for (&[row, len], &inverse) in run.rows.iter().zip(&run.inverse_diagonal) {
                let (row, from) = (row as usize, start..start + len as usize);
                (start, inverse_diagonal[row]) = (from.end, inverse);
                columns[offsets[row]..offsets[row + 1]].copy_from_slice(&run.columns[from.clone()]);
                values[offsets[row]..offsets[row + 1]].copy_from_slice(&run.values[from]);
            }
        }
        let strict = Csr::new(n, offsets, columns, values).expect("the rows of a triangle");
        (strict, inverse_diagonal, self.rest.upper)
    }

    fn substitute(&self, b: &[T], x: &mut [T]) {
        let x = Unknowns(Cell::from_mut(x).as_slice_of_cells());
        if self.rest.upper {
            self.rest.substitute(b, &x);
        }
        if !self.halves[0].rows.is_empty() {
            parallel::for_each(self.halves.iter(), Grain::One, |half| half.substitute(b, &x));
        }
        if !self.rest.upper {
            self.rest.substitute(b, &x);
        }
    }
}

/// Consecutive rows, in the order of solving.
struct Run<T> {
    span: Range<usize>,
    /// The number and the length of each row.
    rows: Vec<[u32; 2]>,
    inverse_diagonal: Vec<T>,
    columns: Vec<u32>,
    values: Vec<T>,
    upper: bool,
}

impl<T: Scalar> Run<T> {
    fn new(strict: &Csr<T>, inverse_diagonal: &[T], span: Range<usize>, upper: bool) -> Self {
        let count = span.len().div_ceil(WINDOW);
        let window = |index: usize| {
            let first = span.start + WINDOW * if upper { count - 1 - index } else { index };
            first..span.end.min(first + WINDOW)
        };
        let heights = (0..count).map(|index| window(index).len());
        let sizes = (0..count)
            .map(window)
            .map(|own| strict.offsets()[own.end] - strict.offsets()[own.start]);
        let rows =
            in_parts(heights.clone(), |index, rows| schedule(strict, window(index), upper, rows));
        let rows_of = |index: usize| {
            let own = window(index);
            rows[if upper { span.end - own.end } else { own.start - span.start }..][..own.len()]
                .iter()
                .map(|row| row[0] as usize)
        };
        fn copy<V: Copy>(spans: impl Iterator<Item = Range<usize>>, from: &[V], mut to: &mut [V]) {
            for span in spans {
                to.split_off_mut(..span.len()).expect("counted above").copy_from_slice(&from[span]);
            }
        }
        let spans = |index| rows_of(index).map(|row| strict.span(row));
        Self {
            inverse_diagonal: in_parts(heights, |index, to| {
                rows_of(index).zip(to).for_each(|(row, to)| *to = inverse_diagonal[row]);
            }),
            columns: in_parts(sizes.clone(), |index, to| copy(spans(index), strict.columns(), to)),
            values: in_parts(sizes, |index, to| copy(spans(index), strict.values(), to)),
            rows,
            span,
            upper,
        }
    }

    fn substitute(&self, b: &[T], Unknowns(x): &Unknowns<T>) {
        let (mut columns, mut values) = (&self.columns[..], &self.values[..]);
        for (step, (&[row, len], &inverse)) in
            self.rows.iter().zip(&self.inverse_diagonal).enumerate()
        {
            // Within a window the vectors are read out of order, which the hardware cannot foresee.
            let ahead = if self.upper {
                self.span.end.wrapping_sub(step + 2 * WINDOW)
            } else {
                self.span.start + step + WINDOW
            };
            prefetch(b, ahead);
            prefetch(x, ahead);
            prefetch(columns, AHEAD / 16);
            prefetch(values, AHEAD / 16);
            prefetch(values, AHEAD / 16 + 8);
            let (own_columns, own_values);
            (own_columns, columns) = columns.split_at(len as usize);
            (own_values, values) = values.split_at(len as usize);
            let entries = own_columns.iter().zip(own_values);
            let rest = entries
                .fold(b[row as usize], |rest, (&j, &value)| rest - value * x[j as usize].get());
            x[row as usize].set(rest * inverse);
        }
    }
}

/// Lists the rows of a window so that each follows those that it needs.
fn schedule<T: Scalar>(strict: &Csr<T>, window: Range<usize>, upper: bool, rows: &mut [[u32; 2]]) {
    let (mut depths, mut keys) = ([0u16; WINDOW], [0u64; WINDOW]);
    let (depths, keys) = (&mut depths[..window.len()], &mut keys[..window.len()]);
    for step in 0..window.len() {
        let place = if upper { window.len() - 1 - step } else { step };
        let columns = &strict.columns()[strict.span(window.start + place)];
        let depth =
            |&j: &u32| depths.get((j as usize).wrapping_sub(window.start)).copied().unwrap_or(0);
        depths[place] = columns.iter().map(depth).max().unwrap_or(0) + 1;
        keys[place] = u64::from(depths[place]) << 48 | (columns.len() as u64) << 16 | place as u64;
    }
    keys.sort_unstable();
    for (row, &key) in rows.iter_mut().zip(&*keys) {
        *row = [window.start as u32 + u32::from(key as u16), (key >> 16) as u32];
    }
}
