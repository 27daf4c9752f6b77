//! Substitution of several vectors at once, by matrix products in the precision of the factors.

use faer::{MatMut, MatRef};
use sparsum_matrix::memory::Grow;
use sparsum_matrix::{LANES, Lanes};

use super::segment::{Segment, View};
use super::symmetric::invert_pair;
use crate::element::Element;
use crate::kernels::{SERIAL_PRODUCT, for_each, subtract_product, vectorized};

/// Triangles up to this side are worked out row by row.
const UNBLOCKED: usize = 8;
/// So many rows of a block stay in the cache while the columns pass.
const ROWS_PER_TASK: usize = 1024;

impl<T: Element> Segment<T> {
    /// What [`Segment::forward`] does, for factors without strips.
    pub fn forward_block(&self, x: &mut [Lanes<T>], is_transposed: bool) {
        let (form, places, mut work) = (self.form, &self.axis(is_transposed).remaining, Vec::new());
        for view in self.views() {
            let (pivots, count) = (view.pivots.clone(), view.pivots.len());
            work.clear();
            work.append_slice(&x[pivots.clone()]);
            work.set_length(view.size, Lanes::ZERO);
            let ([square, border], (solved, changes)) =
                (parts(&view, is_transposed), work.split_at_mut(count));
            solve_triangle(square.get(..count, ..), solved, [false, is_transposed]);
            let (delayed, later) = changes.split_at_mut(square.nrows() - count);
            subtract(delayed, square.get(count.., ..), solved);
            subtract(later, border, solved);
            vectorized(
                #[inline(always)]
                || {
                    for (&i, &change) in places[view.remaining.clone()].iter().zip(&*changes) {
                        x[i as usize] += change;
                    }
                    let (d, mut k) = (view.side, if form.is_symmetric() { 0 } else { count });
                    while k < count {
                        if d[2 * k + 1] == T::ZERO {
                            solved[k] = solved[k].times(T::ONE / d[2 * k]);
                            k += 1;
                        } else {
                            let [a, b, c] =
                                invert_pair(form, [d[2 * k], d[2 * k + 1], d[2 * k + 2]]);
                            let (p, q) = (solved[k], solved[k + 1]);
                            (solved[k], solved[k + 1]) = (p.times(a), p.times(b));
                            solved[k] += q.times(form.mirror(b));
                            solved[k + 1] += q.times(c);
                            k += 2;
                        }
                    }
                },
            );
            x[pivots].copy_from_slice(solved);
        }
    }

    /// The same for [`Segment::backward`].
    pub fn backward_block(&self, x: &mut [Lanes<T>], is_transposed: bool) {
        let (places, mut known) = (&self.axis(!is_transposed).remaining, Vec::new());
        let is_upper = !self.form.is_symmetric() && !is_transposed;
        for view in self.views().rev() {
            known.clear();
            known.append_all(places[view.remaining.clone()].iter().map(|&j| x[j as usize]));
            let ([square, border], own) = (parts(&view, is_upper), &mut x[view.pivots.clone()]);
            let (count, (delayed, later)) = (own.len(), known.split_at(square.nrows() - own.len()));
            subtract(own, border.transpose(), later);
            subtract(own, square.get(count.., ..).transpose(), delayed);
            solve_triangle(square.get(..count, ..).transpose(), own, [true, is_upper]);
        }
    }
}

/// The columns of L, or of the transpose of U: in the fully summed rows, and in the border.
fn parts<'a, T>(view: &View<'a, T>, of_upper: bool) -> [MatRef<'a, T>; 2] {
    let (summed, count) = (view.panel.len() / view.size, view.pivots.len());
    let (square, below) =
        MatRef::from_column_major_slice(view.panel, view.size, summed).split_at_row(summed);
    let beside = || {
        MatRef::from_column_major_slice(&view.side[..below.nrows() * summed], below.nrows(), summed)
    };
    if of_upper { [square.transpose(), beside()] } else { [square, below] }
        .map(|part| part.get(.., ..count))
}

/// `y -= a x`.
fn subtract<T: Element>(y: &mut [Lanes<T>], a: MatRef<T>, x: &[Lanes<T>]) {
    if y.is_empty() || x.is_empty() {
        return;
    }
    // faer is good at complex numbers, but has too few sums in flight for sixteen real ones.
    if T::IS_COMPLEX && y.len().min(x.len()) > UNBLOCKED {
        let rows = y.len();
        let y = MatMut::from_column_major_slice_mut(bytemuck::cast_slice_mut(y), LANES, rows);
        return subtract_product(
            y,
            MatRef::from_column_major_slice(bytemuck::cast_slice(x), LANES, x.len()),
            a.transpose(),
        );
    }
    let is_large = y.len() * x.len() * LANES >= SERIAL_PRODUCT;
    let rows = if is_large && a.row_stride() != 1 { 32 } else { ROWS_PER_TASK };
    for_each(y.chunks_mut(rows).enumerate(), is_large, |(task, y)| {
        let a = a.subrows(task * rows, y.len());
        vectorized(
            #[inline(always)]
            || match a.row_stride() {
                1 => {
                    let done = by_columns::<T, 8>(y, a, x, 0);
                    let done = by_columns::<T, 2>(y, a, x, done);
                    by_columns::<T, 1>(y, a, x, done)
                }
                _ => {
                    let done = by_rows::<T, 8>(y, a.transpose(), x, 0);
                    let done = by_rows::<T, 2>(y, a.transpose(), x, done);
                    by_rows::<T, 1>(y, a.transpose(), x, done)
                }
            },
        );
    });
}

/// Takes `N` columns at a time from `first` on, with their factors in registers. Returns where it has stopped.
#[inline(always)]
fn by_columns<T: Element, const N: usize>(
    y: &mut [Lanes<T>],
    a: MatRef<T>,
    x: &[Lanes<T>],
    first: usize,
) -> usize {
    let (groups, rest) = x[first..].as_chunks::<N>();
    for (group, &factors) in groups.iter().enumerate() {
        let columns = columns::<T, N>(a, first + group * N, y.len());
        for (i, y) in y.iter_mut().enumerate() {
            let mut sum = factors[0].times(columns[0][i]);
            for k in 1..N {
                sum += factors[k].times(columns[k][i]);
            }
            *y -= sum;
        }
    }
    x.len() - rest.len()
}

/// The same for `N` rows, which are the columns of `transpose`, with their sums in registers.
#[inline(always)]
fn by_rows<T: Element, const N: usize>(
    y: &mut [Lanes<T>],
    transpose: MatRef<T>,
    x: &[Lanes<T>],
    first: usize,
) -> usize {
    let (groups, _) = y[first..].as_chunks_mut::<N>();
    for (group, y) in groups.iter_mut().enumerate() {
        let (rows, mut sums) = (columns::<T, N>(transpose, first + group * N, x.len()), *y);
        for (k, &x) in x.iter().enumerate() {
            for i in 0..N {
                sums[i] -= x.times(rows[i][k]);
            }
        }
        *y = sums;
    }
    first + N * groups.len()
}

#[inline(always)]
fn columns<T, const N: usize>(a: MatRef<'_, T>, first: usize, rows: usize) -> [&[T]; N] {
    let mut columns = [&[][..]; N];
    for (k, column) in columns.iter_mut().enumerate() {
        *column =
            &a.col(first + k).try_as_col_major().expect("one stride is one").as_slice()[..rows];
    }
    columns
}

/// Solves with the upper or the lower triangle of `a`, and with its diagonal or with ones.
fn solve_triangle<T: Element>(
    a: MatRef<T>,
    x: &mut [Lanes<T>],
    kind @ [is_upper, divides]: [bool; 2],
) {
    let n = x.len();
    if n > UNBLOCKED {
        let middle = (n / 2).next_multiple_of(UNBLOCKED / 2);
        let ((first, above, below, second), (top, bottom)) =
            (a.split_at(middle, middle), x.split_at_mut(middle));
        let (first, coupling, second) = match is_upper {
            true => ((second, bottom), above, (first, top)),
            false => ((first, top), below, (second, bottom)),
        };
        solve_triangle(first.0, first.1, kind);
        subtract(second.1, coupling, first.1);
        return solve_triangle(second.0, second.1, kind);
    }
    vectorized(
        #[inline(always)]
        || {
            for i in (0..n).map(|step| if is_upper { n - 1 - step } else { step }) {
                let mut sum = x[i];
                (if is_upper { i + 1..n } else { 0..i })
                    .for_each(|k| sum += x[k].times(-a[(i, k)]));
                x[i] = if divides { sum.times(T::ONE / a[(i, i)]) } else { sum };
            }
        },
    );
}
