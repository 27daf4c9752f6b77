//! Substitution with one large front on all threads. Near the root, there is nothing else for them to do.
//! A band of pivots is solved for on one thread, and what it does to the other rows is shared out.

use std::ops::Range;

use sparsum_matrix::Scalar;
use sparsum_matrix::parallel::{self, Grain};

use super::substitution::{self as serial, four_columns};
use crate::kernels::{dot, dot_four, subtract_four, subtract_multiple, vectorized};

/// A panel with more entries than this takes longer to read than waking the threads does.
pub const LARGE: usize = 1 << 19;
const BAND: usize = 256;
/// What a thread takes at a time: long pieces of a band's columns, or a few whole ones.
const ROWS_PER_TASK: usize = 256;
const COLUMNS_PER_TASK: usize = 16;

fn bands(eliminated: usize) -> impl DoubleEndedIterator<Item = Range<usize>> {
    (0..eliminated).step_by(BAND).map(move |first| first..eliminated.min(first + BAND))
}

pub fn solve_lower<T: Scalar, U: Scalar>(panel: &[T], eliminated: usize, work: &mut [U]) {
    let size = work.len();
    for band in bands(eliminated) {
        let ((own, below), columns) =
            (work[band.start..].split_at_mut(band.len()), &panel[band.start * size..]);
        vectorized(
            #[inline(always)]
            || serial::solve_lower(&columns[band.start..], size, band.len(), own),
        );
        subtract_image(&columns[band.end..], size, own, below);
    }
}

pub fn solve_lower_transposed<T: Scalar, U: Scalar>(
    panel: &[T],
    eliminated: usize,
    work: &mut [U],
) {
    let size = work.len();
    for band in bands(eliminated).rev() {
        let ((own, below), columns) =
            (work[band.start..].split_at_mut(band.len()), &panel[band.start * size..]);
        subtract_transposed(&columns[band.end..], size, below, own);
        vectorized(
            #[inline(always)]
            || serial::solve_lower_transposed(&columns[band.start..], size, band.len(), own),
        );
    }
}

pub fn solve_upper<T: Scalar, U: Scalar>(
    panel: &[T],
    side: &[T],
    eliminated: usize,
    work: &mut [U],
) {
    let size = work.len();
    let (summed, border) = work.split_at_mut(panel.len() / size);
    let (x, delayed) = summed.split_at_mut(eliminated);
    subtract_transposed(side, border.len(), border, x);
    subtract_image(&panel[eliminated * size..], size, delayed, x);
    for band in bands(eliminated).rev() {
        let (above, own) = x[..band.end].split_at_mut(band.start);
        vectorized(
            #[inline(always)]
            || {
                for k in (0..own.len()).rev() {
                    let column = &panel[(band.start + k) * size + band.start..];
                    let solved = own[k] / column[k].cast();
                    own[k] = solved;
                    subtract_multiple(&mut own[..k], solved, column);
                }
            },
        );
        subtract_image(&panel[band.start * size..], size, own, above);
    }
}

/// `y -= a x`, where the columns of `a` are `size` apart.
fn subtract_image<T: Scalar, U: Scalar>(a: &[T], size: usize, x: &[U], y: &mut [U]) {
    let (fours, rest) = x.as_chunks::<4>();
    parallel::for_each(
        y.chunks_mut(ROWS_PER_TASK).zip((0..).step_by(ROWS_PER_TASK)),
        Grain::Small,
        |(y, top)| {
            vectorized(
                #[inline(always)]
                || {
                    for (k, &four) in fours.iter().enumerate() {
                        subtract_four(y, four, four_columns(a, size, 4 * k, top..top + y.len()));
                    }
                    (4 * fours.len()..)
                        .zip(rest)
                        .for_each(|(k, &x)| subtract_multiple(y, x, &a[k * size + top..]));
                },
            )
        },
    );
}

/// `y -= aᵀ x`, likewise.
fn subtract_transposed<T: Scalar, U: Scalar>(a: &[T], size: usize, x: &[U], y: &mut [U]) {
    parallel::for_each(
        y.chunks_mut(COLUMNS_PER_TASK).zip((0..).step_by(COLUMNS_PER_TASK)),
        Grain::Small,
        |(y, first)| {
            vectorized(
                #[inline(always)]
                || {
                    let (fours, rest) = y.as_chunks_mut::<4>();
                    for (k, four) in fours.iter_mut().enumerate() {
                        let known = dot_four(four_columns(a, size, first + 4 * k, 0..x.len()), x);
                        four.iter_mut().zip(known).for_each(|(y, known)| *y -= known);
                    }
                    (first + 4 * fours.len()..)
                        .zip(rest)
                        .for_each(|(k, y)| *y -= dot(&a[k * size..][..x.len()], x));
                },
            )
        },
    );
}
