//! `L U` of a front, with threshold pivoting among its fully summed rows.
//! Toledo, "Locality of reference in LU decomposition with partial pivoting", 1997.

use std::ops::Range;

use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{MatMut, MatRef};

use super::front::{Front, NULL_LINE, NULL_PIVOT, Outcome, Pivoting, REPLACEMENT, TINY_PIVOT};
use crate::element::Element;
use crate::kernels::{
    self, SERIAL_PRODUCT, flushed, for_each, largest, subtract_multiple, vectorized,
};
use crate::tally::Tally;

/// The diagonal stays the pivot unless it is smaller than this share of its column.
const DIAGONAL_PREFERENCE: f64 = 0.25;

pub fn factor<T: Element>(front: &mut Front<T>, threshold: f64) -> Outcome {
    let (summed, size) = (front.summed(), front.size());
    let mut pivoting = Unsymmetric { front, size, threshold, floor: NULL_LINE, exchanges: 0 };
    let mut regular = pivoting.exhaust(0..summed);
    if size == summed && regular < summed {
        // There is no parent to delay to, and the tiny columns that remain may be genuine.
        pivoting.floor = NULL_PIVOT;
        regular = pivoting.exhaust(regular..summed);
    }
    if size > summed && regular > 0 {
        pivoting.update_border(regular);
    }
    let eliminated = pivoting.replace_null_pivots(regular);
    let half_turns = f64::from(pivoting.exchanges % 2);
    let mut tally = Tally { perturbed: eliminated - regular, half_turns, ..Tally::default() };
    (0..eliminated).for_each(|k| tally.note(front.panel[k * size + k], 0));
    let tiny = (0..eliminated).filter(|k| front.panel[k * size + k].modulus() < TINY_PIVOT).count();
    Outcome { eliminated, tally, tiny, is_positive: false }
}

struct Unsymmetric<'a, 'b, T> {
    front: &'a mut Front<'b, T>,
    size: usize,
    threshold: f64,
    /// A column with nothing above this yields no pivot.
    floor: f64,
    /// Those of rows and of columns, each of which negates the determinant.
    exchanges: u32,
}

impl<T: Element> Unsymmetric<'_, '_, T> {
    #[inline(always)]
    fn pivot_row(&self, k: usize) -> Option<usize> {
        let column = &self.front.panel[k * self.size..][..self.size];
        let most = largest(&column[k..]);
        let passes =
            |row: usize, share: f64| most > self.floor && column[row].modulus() >= share * most;
        if passes(k, self.threshold.max(DIAGONAL_PREFERENCE)) {
            return Some(k);
        }
        let best = (k..self.front.summed()).max_by_key(|&i| column[i].modulus_squared().to_bits());
        best.filter(|&row| passes(row, self.threshold))
    }

    fn exchange_rows(&mut self, first: usize, second: usize) {
        if first != second {
            self.exchanges += 1;
            self.front.indices.rows.swap(first, second);
            self.front.panel.chunks_exact_mut(self.size).for_each(|c| c.swap(first, second));
            swap_lines(self.front.side, self.front.indices.border.len(), first, second);
        }
    }

    fn update_border(&mut self, pivots: usize) {
        let (summed, border) = (self.front.summed(), self.front.indices.border.len());
        let l = MatRef::from_column_major_slice(self.front.panel, self.size, summed);
        let (above, below) = l.subcols(0, pivots).split_at_row(summed);
        let mut rows = MatMut::from_row_major_slice_mut(self.front.side, summed, border);
        eliminate_rows(above, rows.rb_mut());
        let u = rows.rb().subrows(0, pivots);
        for_each(self.front.update.tiles(), border * border * pivots >= SERIAL_PRODUCT, |tile| {
            let (first, width) = (tile.first_column, tile.width());
            let target = MatMut::from_column_major_slice_mut(tile.values, border, width);
            kernels::subtract_product(target, below, u.subcols(first, width));
        });
    }

    /// Pairs null columns with null rows. A null column with any other row would lose an equation.
    fn replace_null_pivots(&mut self, first: usize) -> usize {
        let (summed, size, border) =
            (self.front.summed(), self.size, self.front.indices.border.len());
        let (mut next, mut row) = (first, first);
        for column in first..summed {
            if largest(&self.front.panel[column * size..][next..size]) > NULL_LINE {
                continue;
            }
            let is_null = |&i: &usize| {
                largest(&self.front.side[i * border..][..border]) <= NULL_LINE
                    && (next..summed).all(|j| self.front.panel[j * size + i].modulus() <= NULL_LINE)
            };
            let Some(found) = (row..summed).find(is_null) else { break };
            self.exchange(next, column);
            self.exchange_rows(next, found);
            self.front.panel[next * size..][next..size].fill(T::ZERO);
            self.front.panel[next * size + next] = T::from_real(REPLACEMENT);
            (next, row) = (next + 1, found + 1);
        }
        next
    }
}

impl<T: Element> Pivoting for Unsymmetric<'_, '_, T> {
    fn unblocked(&mut self, Range { start: mut k, end }: Range<usize>) -> usize {
        vectorized(
            #[inline(always)]
            || {
                let (size, mut untried) = (self.size, end);
                while k < untried {
                    let Some(row) = self.pivot_row(k) else {
                        untried -= 1;
                        self.exchange(k, untried);
                        continue;
                    };
                    self.exchange_rows(k, row);
                    let (column, later) = self.front.panel[k * size..end * size].split_at_mut(size);
                    let inverse = T::ONE / column[k];
                    column[k + 1..].iter_mut().for_each(|entry| *entry = flushed(*entry * inverse));
                    for target in later.chunks_exact_mut(size) {
                        let factor = target[k];
                        subtract_multiple(&mut target[k + 1..], factor, &column[k + 1..]);
                    }
                    k += 1;
                }
                k
            },
        )
    }

    fn unsearched(&mut self, columns: Range<usize>) -> bool {
        self.front.eliminate_unsearched(columns, self.threshold.max(DIAGONAL_PREFERENCE)).is_some()
    }

    fn apply(&mut self, pivots: Range<usize>, columns: Range<usize>) {
        let panel = &mut self.front.panel[..columns.end * self.size];
        let panel = MatMut::from_column_major_slice_mut(panel, self.size, columns.end);
        let (done, later) = panel.split_at_row_mut(pivots.start).1.split_at_col_mut(columns.start);
        eliminate_rows(done.rb().subcols(pivots.start, pivots.len()), later);
    }

    fn exchange(&mut self, first: usize, second: usize) {
        if first != second {
            self.exchanges += 1;
            self.front.indices.columns.swap(first, second);
            swap_lines(self.front.panel, self.size, first, second);
        }
    }
}

/// Turns the first rows of `target` into rows of U, and subtracts their multiples from the others.
fn eliminate_rows<T: Element>(l: MatRef<T>, target: MatMut<T>) {
    let (triangle, multipliers) = l.split_at_row(l.ncols());
    let (mut u, rest) = target.split_at_row_mut(l.ncols());
    kernels::solve_unit_lower(triangle, u.rb_mut());
    kernels::flush(u.rb_mut());
    kernels::subtract_product(rest, multipliers, u.rb());
}

fn swap_lines<T>(values: &mut [T], length: usize, first: usize, second: usize) {
    let (before, from) = values.split_at_mut(second * length);
    before[first * length..][..length].swap_with_slice(&mut from[..length]);
}
