//! Rows of smoothed and extended+i interpolation, truncated as they are made.

use std::ops::Range;

use sparsum_matrix::{Csr, Scalar};

use super::builder::{RowBuffer, build};
use super::coarsening::Labels;
use super::nodal::{return_if_tiled, smooth_tiles};
use super::parallel::{PIECE, rows_per_piece, tabulate, vectorized};
use super::row_sum::RowSum;
use super::rows::{as_factor, diagonal_entry, larger};
use super::truncate::Truncator;
use crate::seam::{DEPENDS, NO_LABEL, Truncation};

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
    let workspace = || (RowSum::<T>::new(tentative.cols() + 1), Truncator::new(truncation));
    let fill = |(sum, truncator): &mut (RowSum<T>, Truncator<T>),
                rows: Range<usize>,
                out: &mut _| {
        vectorized(
            #[inline(always)]
            || {
                for row in rows {
                    let own = labels[row];
                    let (mut total, mut strong, mut bound) = (T::ZERO, T::ZERO, 0.0);
                    sum.add_kept([(own, T::ZERO, own != spare)]);
                    sum.add_kept(a.row(row).zip(&links[a.span(row)]).map(|((j, value), flags)| {
                        let pull = value.scaled(as_factor(flags & DEPENDS != 0));
                        (total, strong, bound) =
                            (total + value, strong + pull, bound + pull.modulus());
                        (labels[j], value, (flags & DEPENDS != 0) & (labels[j] != spare))
                    }));
                    let lumped = total - strong;
                    let size = lumped.modulus();
                    let gain = if bound == 0.0 || size == 0.0 {
                        T::ZERO
                    } else {
                        T::from_real(-damping * size / larger(size, bound)).over(lumped)
                    };
                    // The row's own aggregate comes first.
                    let entries =
                        truncator.take(sum.drain().map(|(label, value)| (label, gain * value)));
                    if own != spare {
                        entries[0].1 += T::ONE + gain * lumped;
                    }
                    truncator.push_taken(out);
                }
            },
        )
    };
    build((a.rows(), tentative.cols()), rows_per_piece(a), workspace, fill)
}

/// Smooths with the whole matrix.
pub fn smooth<T: Scalar>(
    a: &Csr<T>,
    damping: f64,
    tentative: &Csr<T>,
    truncation: Truncation,
) -> Csr<T> {
    if truncation == Truncation::NONE {
        return_if_tiled!(tentative, smooth_tiles(a, damping, tentative));
    }
    let workspace = || (RowSum::new(tentative.cols()), Truncator::new(truncation));
    let fill = |(sum, truncator): &mut (RowSum<T>, Truncator<T>),
                rows: Range<usize>,
                out: &mut _| {
        for row in rows {
            let gain = diagonal_entry(a, row).inverse_or_zero().scaled(-damping);
            sum.add_row::<4>(T::ONE, &tentative.into(), row);
            a.row(row).for_each(|(j, value)| sum.add_row::<4>(gain * value, &tentative.into(), j));
            truncator.push_row(sum.drain(), out);
        }
    };
    build((a.rows(), tentative.cols()), rows_per_piece(a), workspace, fill)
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
    let workspace = || (RowSum::<T>::new(coarse.count), Truncator::new(truncation), Vec::new());
    let fill = |(sum, truncator, fine): &mut (RowSum<T>, Truncator<T>, Vec<(usize, T)>),
                rows: Range<usize>,
                out: &mut RowBuffer<T>| {
        vectorized(
            #[inline(always)]
            || {
                for row in rows {
                    if coarse.of_row[row] != NO_LABEL {
                        out.push_row([(coarse.of_row[row], T::ONE)].into_iter());
                        continue;
                    }
                    let flags = &links[a.span(row)];
                    if fine.len() <= flags.len() {
                        fine.resize(flags.len() + 1, (0, T::ZERO));
                    }
                    // Weak entries go to the diagonal, and so do those that lead to no coarse point.
                    let (mut count, mut diagonal) = (0, T::ZERO);
                    for ((j, value), flags) in a.row(row).zip(flags) {
                        let (is_strong, is_fine) =
                            (flags & DEPENDS != 0, coarse.of_row[j] == NO_LABEL);
                        let hands_on = is_strong & is_fine & (totals[j] != T::ZERO);
                        fine[count] = (j, value);
                        count += usize::from(hands_on);
                        diagonal += value.scaled(as_factor(!hands_on & (is_fine | !is_strong)));
                    }
                    sum.add_row::<4>(T::ONE, &(&to_coarse).into(), row);
                    for &(j, value) in &fine[..count] {
                        let back = strong_entry(a, links, j, row);
                        let share = value * (totals[j] + back).inverse_or_zero();
                        diagonal += share * back;
                        sum.add_row::<4>(share, &(&to_coarse).into(), j);
                    }
                    let factor = -diagonal.inverse_or_zero();
                    truncator.push_row(sum.drain().map(|(j, value)| (j, factor * value)), out);
                }
            },
        )
    };
    build(shape, piece.div_ceil(2), workspace, fill)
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
