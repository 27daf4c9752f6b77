//! Substitution of one vector with the factors of a segment.

use std::ops::Range;

use sparsum_matrix::Scalar;
use sparsum_matrix::memory::Grow;

use super::form::Form;
use super::large_solve::{self as large, LARGE};
use super::segment::{Segment, View};
use super::symmetric::invert_pair;
use crate::element::Element;
use crate::kernels::{
    AHEAD, dot, dot_four, prefetch, subtract_combination, subtract_four, subtract_multiple,
    vectorized,
};

impl<T: Element> Segment<T> {
    /// Solves with L, and in the symmetric forms with D too; or with the transpose of U.
    pub fn forward<U: Scalar>(&self, x: &mut [U], is_transposed: bool) {
        let (form, mut work, mut spare) = (self.form, Vec::new(), Vec::new());
        vectorized(
            #[inline(always)]
            || {
                for View { block, pivots, remaining, size, panel, side } in self.views() {
                    work.clear();
                    work.append_slice(&x[pivots.clone()]);
                    work.set_length(pivots.len() + remaining.len(), U::ZERO);
                    let (dense, rest) = work.split_at_mut(size);
                    match is_transposed {
                        true => solve_upper_transposed(panel, side, pivots.len(), dense),
                        false if panel.len() > LARGE => {
                            large::solve_lower(panel, pivots.len(), dense)
                        }
                        false => solve_lower(panel, size, pivots.len(), dense),
                    }
                    let strips = self.sides(block)[usize::from(is_transposed)].clone();
                    self.strips.subtract_image(strips, &dense[..pivots.len()], rest, &mut spare);
                    let (solved, changes) = work.split_at_mut(pivots.len());
                    for (&i, &change) in
                        self.axis(is_transposed).remaining[remaining].iter().zip(&*changes)
                    {
                        x[i as usize] += change;
                    }
                    if form.is_symmetric() {
                        solve_block_diagonal(form, side, solved);
                    }
                    x[pivots].copy_from_slice(solved);
                }
            },
        );
    }

    /// Solves with U, or in the symmetric forms and for the transpose with `Lᵀ`, unconjugated.
    pub fn backward<U: Scalar>(&self, x: &mut [U], is_transposed: bool) {
        let (mut work, mut spare, places) =
            (Vec::new(), Vec::new(), &self.axis(!is_transposed).remaining);
        vectorized(
            #[inline(always)]
            || {
                for View { block, pivots, remaining, size, panel, side } in self.views().rev() {
                    work.clear();
                    work.append_slice(&x[pivots.clone()]);
                    work.append_all(places[remaining].iter().map(|&j| x[j as usize]));
                    let (dense, rest) = work.split_at_mut(size);
                    self.strips.subtract_transposed(
                        self.sides(block)[usize::from(!is_transposed)].clone(),
                        rest,
                        &mut dense[..pivots.len()],
                        &mut spare,
                    );
                    match (self.form.is_symmetric() || is_transposed, panel.len() > LARGE) {
                        (true, true) => large::solve_lower_transposed(panel, pivots.len(), dense),
                        (true, false) => solve_lower_transposed(panel, size, pivots.len(), dense),
                        (false, true) => large::solve_upper(panel, side, pivots.len(), dense),
                        (false, false) => solve_upper(panel, side, pivots.len(), dense),
                    }
                    x[pivots.clone()].copy_from_slice(&work[..pivots.len()]);
                }
            },
        );
    }
}

/// Some rows of columns `first..first + 4` of a panel, whose columns are `size` apart.
#[inline(always)]
pub fn four_columns<T>(panel: &[T], size: usize, first: usize, rows: Range<usize>) -> [&[T]; 4] {
    let column = |k: usize| &panel[(first + k) * size..][rows.clone()];
    [column(0), column(1), column(2), column(3)]
}

#[inline(always)]
pub fn solve_lower<T: Scalar, U: Scalar>(
    panel: &[T],
    size: usize,
    eliminated: usize,
    work: &mut [U],
) {
    let rows = work.len();
    for first in (0..eliminated).step_by(4) {
        let is_whole = first + 4 <= eliminated;
        let end = if is_whole { first + 4 } else { rows };
        if rows == size {
            prefetch(&panel[first * size..eliminated.min(first + 4) * size], AHEAD);
        }
        for k in first..end.min(eliminated) {
            let factor = work[k];
            subtract_multiple(&mut work[k + 1..end], factor, &panel[k * size + k + 1..]);
        }
        if is_whole {
            let factors = std::array::from_fn(|k| work[first + k]);
            subtract_four(&mut work[end..], factors, four_columns(panel, size, first, end..rows));
        }
    }
}

#[inline(always)]
pub fn solve_lower_transposed<T: Scalar, U: Scalar>(
    panel: &[T],
    size: usize,
    eliminated: usize,
    work: &mut [U],
) {
    let rows = work.len();
    for first in (0..eliminated).step_by(4).rev() {
        let is_whole = first + 4 <= eliminated;
        let end = if is_whole { first + 4 } else { rows };
        if rows == size {
            prefetch(&panel[first * size..eliminated.min(first + 4) * size], -AHEAD);
        }
        if is_whole {
            let known = dot_four(four_columns(panel, size, first, end..rows), &work[end..]);
            work[first..].iter_mut().zip(known).for_each(|(x, known)| *x -= known);
        }
        for k in (first..end.min(eliminated)).rev() {
            let known = dot(&panel[k * size..][k + 1..end], &work[k + 1..end]);
            work[k] -= known;
        }
    }
}

#[inline(always)]
fn solve_block_diagonal<T: Scalar, U: Scalar>(form: Form, d: &[T], x: &mut [U]) {
    let mut k = 0;
    while k < x.len() {
        if d[2 * k + 1] == T::ZERO {
            x[k] = x[k] / d[2 * k].cast();
            k += 1;
        } else {
            let [a, b, c] =
                invert_pair(form, [d[2 * k], d[2 * k + 1], d[2 * k + 2]].map(T::cast::<U>));
            (x[k], x[k + 1]) = (a * x[k] + form.mirror(b) * x[k + 1], b * x[k] + c * x[k + 1]);
            k += 2;
        }
    }
}

#[inline(always)]
fn solve_upper<T: Scalar, U: Scalar>(panel: &[T], side: &[T], eliminated: usize, work: &mut [U]) {
    let size = work.len();
    let (x, border) = work.split_at_mut(panel.len() / size);
    for k in 0..eliminated {
        x[k] -= dot(&side[k * border.len()..][..border.len()], border);
    }
    for k in (0..x.len()).rev() {
        if k < eliminated {
            x[k] = x[k] / panel[k * size + k].cast();
        }
        let factor = x[k];
        subtract_multiple(&mut x[..k.min(eliminated)], factor, &panel[k * size..]);
    }
}

#[inline(always)]
fn solve_upper_transposed<T: Scalar, U: Scalar>(
    panel: &[T],
    side: &[T],
    eliminated: usize,
    work: &mut [U],
) {
    let size = work.len();
    let (x, border) = work.split_at_mut(panel.len() / size);
    for k in 0..x.len() {
        let known = dot(&panel[k * size..][..k.min(eliminated)], &x[..k.min(eliminated)]);
        x[k] -= known;
        if k < eliminated {
            x[k] = x[k] / panel[k * size + k].cast();
        }
    }
    if !border.is_empty() {
        subtract_combination(border, &side[..eliminated * border.len()], &x[..eliminated], |_| ());
    }
}
