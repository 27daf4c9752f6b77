//! `L D Lᴴ` or `L D Lᵀ` of a front, with 1 x 1 and 2 x 2 pivots. A scaled definite matrix passes
//! every test in place, and so gets Cholesky's factorisation in its form without square roots.
//! Ashcraft, Grimes and Lewis, "Accurate symmetric indefinite linear equation solvers", 1998.

use std::ops::Range;

use faer::{MatMut, MatRef};
use sparsum_matrix::{Scalar, memory};

use super::form::Form;
use super::front::{
    Front, HARMLESS_CHANGE, NULL_LINE, NULL_PIVOT, Outcome, Pivoting, REPLACEMENT, TINY_PIVOT,
};
use super::update::tile_width;
use crate::element::Element;
use crate::kernels::{
    self, SERIAL_PRODUCT, flushed, for_each, largest, subtract_multiple, vectorized,
};

pub fn factor<T: Element>(front: &mut Front<T>, threshold: f64) -> Outcome {
    let (form, summed, size) = (front.form, front.summed(), front.size());
    let outcome = Outcome { is_positive: true, ..Outcome::default() };
    let mut pivoting = Symmetric { front, size, threshold, outcome };
    let eliminated = pivoting.exhaust(0..summed);
    let outcome = Outcome { eliminated, ..pivoting.outcome };

    let l = MatRef::from_column_major_slice(&front.panel[..eliminated * size], size, eliminated);
    let d = &front.side.as_chunks().0[..eliminated];
    let is_large = (size - summed).pow(2) * eliminated >= SERIAL_PRODUCT;
    for_each(front.update.tiles(), is_large, |tile| {
        let (height, width) = (tile.height, tile.width());
        let target = MatMut::from_column_major_slice_mut(tile.values, height, width);
        subtract_outer_product(form, target, l.subrows(size - height, height), d);
    });
    outcome
}

/// Subtracts the first columns of `L D Lᴴ` from the lower part of `target`.
fn subtract_outer_product<T: Element>(form: Form, target: MatMut<T>, l: MatRef<T>, d: &[[T; 2]]) {
    let width = target.ncols();
    let scaled = times_diagonal(form, l.subrows(0, width), d);
    let scaled = MatRef::from_column_major_slice(&scaled, width, d.len());
    kernels::subtract_lower_product(target, l, scaled.transpose());
}

/// The mirror image of each entry of `L D`, by columns.
pub fn times_diagonal<T: Element>(form: Form, l: MatRef<T>, d: &[[T; 2]]) -> Vec<T> {
    let width = l.nrows();
    let column = |k: usize| {
        let contiguous = l.col(k).try_as_col_major().expect("panels are stored by columns");
        contiguous.as_slice()
    };
    let mut scaled = memory::with_capacity(width * d.len());
    for (k, &[diagonal, _]) in d.iter().enumerate() {
        scaled.extend(column(k).iter().map(|&l| form.mirror(l * diagonal)));
    }
    for (k, &[_, coupling]) in d.iter().enumerate().filter(|(_, d)| d[1] != T::ZERO) {
        for (i, (&first, &second)) in column(k).iter().zip(column(k + 1)).enumerate() {
            scaled[k * width + i] += form.mirror(second * coupling);
            scaled[(k + 1) * width + i] += form.mirror(first) * coupling;
        }
    }
    scaled
}

/// The inverse of `[a, mirror(b); b, c]`, in the same layout.
#[inline(always)]
pub fn invert_pair<T: Scalar>(form: Form, [a, b, c]: [T; 3]) -> [T; 3] {
    let scale = T::ONE / (a * c - b * form.mirror(b));
    [c * scale, -b * scale, a * scale]
}

struct Symmetric<'a, 'b, T> {
    front: &'a mut Front<'b, T>,
    size: usize,
    threshold: f64,
    outcome: Outcome,
}

impl<T: Element> Symmetric<'_, '_, T> {
    #[inline(always)]
    fn at(&self, row: usize, column: usize) -> T {
        self.front.panel[column * self.size + row]
    }

    #[inline(always)]
    fn diagonal(&self, k: usize) -> T {
        let value = self.at(k, k);
        if self.front.form == Form::Hermitian { T::from_real(value.re()) } else { value }
    }

    #[inline(always)]
    fn largest_below(&self, row: usize, column: usize) -> f64 {
        largest(&self.front.panel[column * self.size..][row + 1..self.size])
    }

    /// Tries column `k` alone, then with its largest neighbour before `end`. Returns the number of
    /// columns eliminated.
    #[inline(always)]
    fn try_pivot(&mut self, k: usize, end: usize) -> usize {
        let (pivot, most) = (self.diagonal(k), self.largest_below(k, k));
        let size = pivot.modulus();
        if size <= NULL_PIVOT && most <= NULL_LINE {
            self.outcome.tally.perturbed += 1;
            self.eliminate_single(k, end, T::from_real(REPLACEMENT));
            return 1;
        }
        let is_stable = size >= self.threshold * most || most * most <= HARMLESS_CHANGE * size;
        if is_stable && size > NULL_PIVOT {
            self.eliminate_single(k, end, pivot);
            return 1;
        }
        let by_size = |&i: &usize| self.at(i, k).modulus_squared().to_bits();
        let Some(partner) = (k + 1..end).max_by_key(by_size) else { return 0 };
        if self.at(partner, k).modulus() <= NULL_PIVOT {
            return 0;
        }
        self.exchange(k + 1, partner);
        let pair = [pivot, self.at(k + 1, k), self.diagonal(k + 1)];
        let [a, b, c] = invert_pair(self.front.form, pair).map(T::modulus);
        let (first, second) = (self.largest_below(k + 1, k), self.largest_below(k + 1, k + 1));
        let multiplier = f64::max(a * first + b * second, b * first + c * second);
        let determinant_cancels = b * pair[1].modulus() > 4.0;
        if b.is_finite() && multiplier * self.threshold <= 1.0 && !determinant_cancels {
            self.eliminate_pair(k, end, pair);
            return 2;
        }
        0
    }

    #[inline(always)]
    fn eliminate_single(&mut self, k: usize, end: usize, pivot: T) {
        let (form, size, inverse) = (self.front.form, self.size, T::ONE / pivot);
        let (column, later) = self.front.panel[k * size..end * size].split_at_mut(size);
        for (j, target) in (k + 1..).zip(later.chunks_exact_mut(size)) {
            subtract_multiple(&mut target[j..], form.mirror(column[j]) * inverse, &column[j..]);
        }
        column[k + 1..].iter_mut().for_each(|entry| *entry = flushed(*entry * inverse));
        self.keep_single(k, pivot);
    }

    #[inline(always)]
    fn keep_single(&mut self, k: usize, pivot: T) {
        self.front.side[2 * k] = pivot;
        self.outcome.tiny += usize::from(pivot.modulus() < TINY_PIVOT);
        self.outcome.is_positive &= pivot.re() > 0.0;
        self.outcome.tally.note(pivot, usize::from(pivot.re() < 0.0));
    }

    #[inline(always)]
    fn eliminate_pair(&mut self, k: usize, end: usize, pair: [T; 3]) {
        let (form, size) = (self.front.form, self.size);
        let [a, b, c] = invert_pair(form, pair);
        let multipliers = |x: T, y: T| (x * a + y * b, x * form.mirror(b) + y * c);
        let (columns, later) = self.front.panel[k * size..end * size].split_at_mut(2 * size);
        let (first, second) = columns.split_at_mut(size);
        for (j, target) in (k + 2..).zip(later.chunks_exact_mut(size)) {
            let (x, y) = multipliers(first[j], second[j]);
            subtract_multiple(&mut target[j..], form.mirror(x), &first[j..]);
            subtract_multiple(&mut target[j..], form.mirror(y), &second[j..]);
        }
        for (x, y) in first[k + 2..].iter_mut().zip(&mut second[k + 2..]) {
            let (left, right) = multipliers(*x, *y);
            (*x, *y) = (flushed(left), flushed(right));
        }
        first[k + 1] = T::ZERO;
        self.front.side[2 * k..][..3].copy_from_slice(&pair);
        self.outcome.is_positive = false;
        let determinant = pair[0] * pair[2] - pair[1] * form.mirror(pair[1]);
        let negative = if determinant.re() < 0.0 { 1 } else { 2 * usize::from(pair[0].re() < 0.0) };
        self.outcome.tally.note(determinant, negative);
    }
}

impl<T: Element> Pivoting for Symmetric<'_, '_, T> {
    fn unblocked(&mut self, Range { start: mut next, end }: Range<usize>) -> usize {
        vectorized(
            #[inline(always)]
            || {
                let mut untried = end;
                while next < untried {
                    let taken = self.try_pivot(next, end);
                    next += taken;
                    if taken == 0 {
                        untried -= 1;
                        self.exchange(next, untried);
                    }
                }
                next
            },
        )
    }

    fn unsearched(&mut self, columns: Range<usize>) -> bool {
        let pivots = self.front.eliminate_unsearched(columns.clone(), self.threshold);
        pivots
            .map(|pivots| columns.zip(pivots).for_each(|(k, pivot)| self.keep_single(k, pivot)))
            .is_some()
    }

    fn apply(&mut self, pivots: Range<usize>, columns: Range<usize>) {
        let (form, size, width) = (self.front.form, self.size, tile_width(columns.len()));
        let (done, later) =
            self.front.panel[..columns.end * size].split_at_mut(columns.start * size);
        let l = MatRef::from_column_major_slice(done, size, columns.start);
        let l = l.subcols(pivots.start, pivots.len());
        let d = &self.front.side.as_chunks().0[pivots];
        let is_large = (size - columns.start) * columns.len() * d.len() >= SERIAL_PRODUCT;
        let tiles = columns.step_by(width).zip(later.chunks_mut(width * size));
        for_each(tiles, is_large, |(first, values)| {
            let tile = MatMut::from_column_major_slice_mut(values, size, values.len() / size);
            subtract_outer_product(
                form,
                tile.split_at_row_mut(first).1,
                l.split_at_row(first).1,
                d,
            );
        });
    }

    fn exchange(&mut self, i: usize, j: usize) {
        if i == j {
            return;
        }
        let (form, size, panel) = (self.front.form, self.size, &mut *self.front.panel);
        self.front.indices.rows.swap(i, j);
        self.front.indices.columns.swap(i, j);
        panel[..i * size].chunks_exact_mut(size).for_each(|column| column.swap(i, j));
        panel.swap(i * size + i, j * size + j);
        panel[i * size + j] = form.mirror(panel[i * size + j]);
        for k in i + 1..j {
            let (below, left) = (panel[i * size + k], panel[k * size + j]);
            (panel[i * size + k], panel[k * size + j]) = (form.mirror(left), form.mirror(below));
        }
        let (before, from) = panel.split_at_mut(j * size);
        before[i * size..][j + 1..size].swap_with_slice(&mut from[j + 1..size]);
    }
}
