//! Eliminates a run of a tall panel's columns without a search, and tests the pivots afterwards. Only the
//! square on the diagonal is then one thread's work. Most runs pass; the others are left as they were.

use std::ops::Range;

use faer::reborrow::ReborrowMut;
use faer::{MatMut, MatRef};
use sparsum_matrix::parallel::{self, Grain};

use super::form::Form;
use super::front::{Front, HARMLESS_CHANGE, NULL_LINE};
use crate::element::Element;
use crate::kernels::{flushed, largest, subtract_multiple, vectorized};

/// The most columns of a run, the fewest rows below it, and those that a thread takes at a time.
const WIDEST: usize = 64;
const FEWEST_ROWS: usize = 512;
const ROWS_PER_TASK: usize = 192;

impl<T: Element> Front<'_, T> {
    /// Returns the pivots, if all pass the test. In the symmetric forms, the caller stores them.
    pub fn eliminate_unsearched(
        &mut self,
        columns: Range<usize>,
        threshold: f64,
    ) -> Option<Vec<T>> {
        let (form, size, width) = (self.form, self.size(), columns.len());
        if width > WIDEST || size - columns.end < FEWEST_ROWS {
            return None;
        }
        let passes = |pivot: T, most: f64| {
            let is_harmless =
                form.is_symmetric() && most * most <= HARMLESS_CHANGE * pivot.modulus();
            pivot.modulus() > NULL_LINE && (pivot.modulus() >= threshold * most || is_harmless)
        };
        let panel = MatMut::from_column_major_slice_mut(
            &mut self.panel[columns.start * size..columns.end * size],
            size,
            width,
        );
        let (top, below) = panel.split_at_row_mut(columns.start).1.split_at_row_mut(width);
        let mut square: Vec<T> =
            (0..width * width).map(|at| top[(at % width, at / width)]).collect();
        let pivots = vectorized(
            #[inline(always)]
            || {
                let mut pivots = Vec::with_capacity(width);
                for k in 0..width {
                    let (column, later) = square[k * width..].split_at_mut(width);
                    let pivot = if form == Form::Hermitian {
                        T::from_real(column[k].re())
                    } else {
                        column[k]
                    };
                    passes(pivot, largest(&column[k + 1..])).then(|| pivots.push(pivot))?;
                    let inverse = T::ONE / pivot;
                    for (j, target) in (k + 1..).zip(later.chunks_exact_mut(width)) {
                        let (first, above) = if form.is_symmetric() {
                            (j, form.mirror(column[j]))
                        } else {
                            (k + 1, target[k])
                        };
                        subtract_multiple(&mut target[first..], above * inverse, &column[first..]);
                    }
                    column[k + 1..].iter_mut().for_each(|entry| *entry = flushed(*entry * inverse));
                }
                Some(pivots)
            },
        )?;
        // The transpose of U with a unit diagonal.
        let unit = |(j, k): (usize, usize)| match form.is_symmetric() {
            _ if j <= k => T::ZERO,
            true => form.mirror(square[k * width + j]),
            false => square[j * width + k] / pivots[k],
        };
        let unit: Vec<T> = (0..width * width).map(|at| unit((at % width, at / width))).collect();
        let unit = MatRef::from_column_major_slice(&unit, width, width);
        let mut tasks: Vec<MatMut<T>> = Vec::new();
        let mut rest = below;
        while rest.nrows() > 0 {
            let rows = ROWS_PER_TASK.min(rest.nrows());
            let (task, later) = rest.split_at_row_mut(rows);
            tasks.push(task);
            rest = later;
        }
        let results = parallel::map(tasks.iter_mut(), Grain::One, |task| {
            let mut old = Vec::with_capacity(task.nrows() * width);
            task.rb_mut().col_iter_mut().for_each(|column| old.extend_from_slice(entries(column)));
            T::solve_unit_lower(unit, task.rb_mut().transpose_mut());
            let have_passed = vectorized(
                #[inline(always)]
                || {
                    task.rb_mut().col_iter_mut().zip(&pivots).all(|(column, &pivot)| {
                        let column = entries(column);
                        let (most, inverse) = (largest(column), T::ONE / pivot);
                        column.iter_mut().for_each(|entry| *entry = flushed(*entry * inverse));
                        passes(pivot, most)
                    })
                },
            );
            (have_passed, old)
        });
        if results.iter().all(|result| result.0) {
            top.col_iter_mut()
                .zip(square.chunks(width))
                .for_each(|(column, new)| entries(column).copy_from_slice(new));
            return Some(pivots);
        }
        for (task, (_, old)) in tasks.into_iter().zip(results) {
            let old = old.chunks(task.nrows());
            task.col_iter_mut()
                .zip(old)
                .for_each(|(column, old)| entries(column).copy_from_slice(old));
        }
        None
    }
}

#[inline(always)]
fn entries<T>(column: faer::ColMut<'_, T>) -> &mut [T] {
    column.try_as_col_major_mut().expect("panels are stored by columns").as_slice_mut()
}
