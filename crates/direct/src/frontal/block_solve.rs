//! Substitution of several vectors at once, by matrix products in the precision of the factors.

use faer::MatRef;
use sparsum_matrix::memory::Grow;
use sparsum_matrix::{LANES, Lanes};

use super::block_product::subtract;
use super::segment::{Segment, View};
use super::symmetric::invert_pair;
use crate::element::Element;
use crate::kernels::{prefetch, vectorized};

/// Triangles up to this side are worked out row by row.
const UNBLOCKED: usize = 8;

/// A front of up to so many bytes is over before the processor has noticed that it is read.
const SMALL_FRONT: usize = 1 << 15;

impl<T: Element> Segment<T> {
    /// What [`Segment::forward`] does, for factors without strips.
    pub fn forward_block(&self, x: &mut [Lanes<T>], is_transposed: bool) {
        let (form, places, mut work) = (self.form, &self.axis(is_transposed).remaining, Vec::new());
        for view in self.views() {
            let (pivots, count) = (view.pivots.clone(), view.pivots.len());
            prefetch_beside(&view, 1);
            let work = aligned(&mut work, view.size);
            work[..count].copy_from_slice(&x[pivots.clone()]);
            work[count..].fill(Lanes::ZERO);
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
            prefetch_beside(&view, -1);
            let known = aligned(&mut known, view.remaining.len());
            vectorized(
                #[inline(always)]
                || {
                    for (known, &j) in known.iter_mut().zip(&places[view.remaining.clone()]) {
                        *known = x[j as usize];
                    }
                },
            );
            let ([square, border], own) = (parts(&view, is_upper), &mut x[view.pivots.clone()]);
            let (count, (delayed, later)) = (own.len(), known.split_at(square.nrows() - own.len()));
            subtract(own, border.transpose(), later);
            subtract(own, square.get(count.., ..).transpose(), delayed);
            solve_triangle(square.get(..count, ..).transpose(), own, [true, is_upper]);
        }
    }
}

/// Rows that may hold anything, none of whose vectors straddles two lines of the cache.
fn aligned<T: Element>(scratch: &mut Vec<T>, rows: usize) -> &mut [Lanes<T>] {
    scratch.set_length(scratch.len().max(LANES * (rows + 1)), T::ZERO);
    let first = scratch.as_ptr().addr().wrapping_neg() % 64 / size_of::<T>();
    bytemuck::cast_slice_mut(&mut scratch[first..][..LANES * rows])
}

/// Asks for as many factors again, after those of a small front or before them.
fn prefetch_beside<T>(view: &View<T>, direction: isize) {
    if size_of_val(view.panel) <= SMALL_FRONT {
        prefetch(view.panel, direction * size_of_val(view.panel) as isize);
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

/// Solves with the upper or the lower triangle of `a`, and with its diagonal or with ones.
fn solve_triangle<T: Element>(
    a: MatRef<T>,
    x: &mut [Lanes<T>],
    kind @ [is_upper, divides]: [bool; 2],
) {
    let n = x.len();
    if n > UNBLOCKED {
        let middle = (n / 2).next_multiple_of(UNBLOCKED);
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
                for k in if is_upper { i + 1..n } else { 0..i } {
                    sum -= x[k].times(a[(i, k)]);
                }
                x[i] = if divides { sum.times(T::ONE / a[(i, i)]) } else { sum };
            }
        },
    );
}
