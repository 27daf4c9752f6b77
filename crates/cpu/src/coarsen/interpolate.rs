//! Rows of smoothed and extended+i interpolation, truncated as they are made.

use std::ops::Range;

use sparsum_backend::{DEPENDS, NO_LABEL, Truncation};
use sparsum_matrix::{Csr, Scalar};

use super::labels::Labels;
use super::truncate::Truncator;
use crate::parallel::{PIECE, rows_per_piece, tabulate, vectorized};
use crate::rows::buffer::{RowBuffer, Rows};
use crate::rows::builder::build;
use crate::rows::measures::{as_factor, diagonal_entry, larger};
use crate::simd::prefetch::prefetch_rows;
use crate::spgemm::accumulator::{RowSum, Terms};
use crate::spgemm::block_product::{return_if_blocked, smooth_blocks};

/// Smooths with the matrix whose weak entries are moved to the diagonal.
///
/// The tentative interpolation has at most one entry in a row, which is one.
pub fn smooth_filtered<T: Scalar>(
    a: &Csr<T>,
    links: &[u8],
    damping: f64,
    tentative: &Csr<T>,
    truncation: Truncation,
) -> Csr<T> {
    // Rows in no aggregate go to a spare column, which is dropped.
    let spare = tentative.cols() as u32;
    let labels = tabulate(a.rows(), PIECE, |row| {
        tentative.columns()[tentative.span(row)].first().copied().unwrap_or(spare)
    });
    let reach = -1.0 / damping;
    let fill = |own: &mut Scratch<T>, rows: Range<usize>, out: &mut _| {
        own.weigh_rows(
            rows,
            out,
            #[inline(always)]
            |terms, row| {
                prefetch_rows(a, row);
                let own = labels[row];
                let (mut total, mut strong, mut bound) = (T::ZERO, T::ZERO, 0.0);
                let first = terms.len();
                terms.add_kept([(own, T::ZERO, own != spare)].into_iter());
                terms.add_kept(a.row(row).zip(&links[a.span(row)]).map(|((j, value), flags)| {
                    let pull = value.scaled(as_factor(flags & DEPENDS != 0));
                    (total, strong, bound) = (total + value, strong + pull, bound + pull.modulus());
                    (labels[j], value, (flags & DEPENDS != 0) & (labels[j] != spare))
                }));
                let lumped = total - strong;
                let size = lumped.modulus();
                // The row is `1 + gain lumped` in its own aggregate, and `gain` times the strong entries.
                let (inverse_gain, own_term) = if bound == 0.0 || size == 0.0 {
                    terms.truncate(first + usize::from(own != spare));
                    (T::ONE, T::ONE)
                } else {
                    let inverse_gain =
                        lumped.over(T::from_real(size)).scaled(larger(size, bound) * reach);
                    (inverse_gain, inverse_gain + lumped)
                };
                if own != spare {
                    terms.set(first, own_term);
                }
                inverse_gain
            },
        )
    };
    build(
        (a.rows(), tentative.cols()),
        rows_per_piece(a),
        || Scratch::new(tentative.cols(), truncation),
        fill,
    )
}

/// Smooths with the whole matrix.
pub fn smooth<T: Scalar>(
    a: &Csr<T>,
    damping: f64,
    tentative: &Csr<T>,
    truncation: Truncation,
) -> Csr<T> {
    if truncation == Truncation::NONE {
        return_if_blocked!(tentative, smooth_blocks(a, damping, tentative));
    }
    let right = Rows::from(tentative);
    let fill = |own: &mut Scratch<T>, rows: Range<usize>, out: &mut _| {
        own.weigh_rows(
            rows,
            out,
            #[inline(always)]
            |terms, row| {
                let gain = diagonal_entry(a, row).inverse_or_zero().scaled(-damping);
                terms.add_row::<4>(T::ONE, &right, row);
                a.row(row).for_each(|(j, value)| terms.add_row::<4>(gain * value, &right, j));
                T::ONE
            },
        )
    };
    build(
        (a.rows(), tentative.cols()),
        rows_per_piece(a),
        || Scratch::new(tentative.cols(), truncation),
        fill,
    )
}

/// After Li, Sjögreen and Yang, "A new class of AMG interpolation methods based on matrix-matrix
/// multiplications" (2021): a strong fine neighbour hands its entry on to its own coarse points.
pub fn extended<T: Scalar>(
    a: &Csr<T>,
    links: &[u8],
    coarse: &Labels,
    truncation: Truncation,
) -> Csr<T> {
    let (shape, piece) = ((a.rows(), coarse.count), rows_per_piece(a));
    let to_coarse = build(
        shape,
        piece,
        || (),
        |(), rows, out| {
            for row in rows {
                prefetch_rows(a, row);
                out.push_kept(a.row(row).zip(&links[a.span(row)]).map(|((j, value), flags)| {
                    let label = coarse.of_row[j];
                    (label, value, (flags & DEPENDS != 0) & (label != NO_LABEL))
                }));
            }
        },
    );
    let totals = tabulate(a.rows(), piece, |row| {
        to_coarse.row(row).fold(T::ZERO, |sum, (_, value)| sum + value)
    });
    let to_coarse = Rows::from(&to_coarse);
    let workspace = || (Scratch::new(coarse.count, truncation), Vec::new());
    let fill = |(own, fine): &mut (Scratch<T>, Vec<(usize, T)>),
                rows: Range<usize>,
                out: &mut _| {
        own.weigh_rows(
            rows,
            out,
            #[inline(always)]
            |terms, row| {
                prefetch_rows(a, row);
                if coarse.of_row[row] != NO_LABEL {
                    terms.add_kept([(coarse.of_row[row], T::ONE, true)].into_iter());
                    return T::ONE;
                }
                let flags = &links[a.span(row)];
                if fine.len() <= flags.len() {
                    fine.resize(flags.len() + 1, (0, T::ZERO));
                }
                // Weak entries go to the diagonal, and so do those that lead to no coarse point.
                let (mut count, mut diagonal) = (0, T::ZERO);
                for ((j, value), flags) in a.row(row).zip(flags) {
                    let (is_strong, is_fine) = (flags & DEPENDS != 0, coarse.of_row[j] == NO_LABEL);
                    let hands_on = is_strong & is_fine & (totals[j] != T::ZERO);
                    fine[count] = (j, value);
                    count += usize::from(hands_on);
                    diagonal += value.scaled(as_factor(!hands_on & (is_fine | !is_strong)));
                }
                terms.add_row::<4>(T::ONE, &to_coarse, row);
                for &(j, value) in &fine[..count] {
                    let back = strong_entry(a, links, j, row);
                    let share = value * (totals[j] + back).inverse_or_zero();
                    diagonal += share * back;
                    terms.add_row::<4>(share, &to_coarse, j);
                }
                -diagonal
            },
        )
    };
    build(shape, piece.div_ceil(2), workspace, fill)
}

/// What a task needs for rows that are summed, divided and truncated.
struct Scratch<T> {
    sum: RowSum<T>,
    whole: RowBuffer<T>,
    divisors: Vec<T>,
    truncator: Truncator,
}

impl<T: Scalar> Scratch<T> {
    fn new(cols: usize, truncation: Truncation) -> Self {
        Self {
            sum: RowSum::new(cols),
            whole: RowBuffer::default(),
            divisors: Vec::new(),
            truncator: Truncator::new(truncation),
        }
    }

    /// `add` gives the terms of a row, and returns their divisor.
    #[inline(always)]
    fn weigh_rows(
        &mut self,
        rows: Range<usize>,
        out: &mut RowBuffer<T>,
        mut add: impl FnMut(&mut Terms<'_, T>, usize) -> T,
    ) {
        let Self { sum, whole, divisors, truncator } = self;
        whole.clear();
        divisors.clear();
        vectorized(
            #[inline(always)]
            || {
                sum.sum_rows(
                    rows,
                    whole,
                    #[inline(always)]
                    |terms, row| divisors.push(add(terms, row)),
                )
            },
        );
        truncator.push_rows(whole.rows(), divisors, out);
    }
}

/// The entry at `(row, column)` if it is strong, else zero.
#[inline(always)]
fn strong_entry<T: Scalar>(a: &Csr<T>, links: &[u8], row: usize, column: usize) -> T {
    let span = a.span(row);
    let mut found = T::ZERO;
    for ((j, value), flags) in a.row(row).zip(&links[span]) {
        found += value.scaled(as_factor((j == column) & (flags & DEPENDS != 0)));
    }
    found
}
