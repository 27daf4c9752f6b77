//! Rows of smoothed and extended+i interpolation, truncated as they are made.

use sparsum_matrix::{Csr, Scalar};

use super::accumulator::Accumulator;
use super::builder::build;
use super::coarsening::Labels;
use super::parallel::{PIECE, rows_per_piece, tabulate, vectorized};
use super::rows::{diagonal_entry, larger};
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
    let workspace =
        || (Accumulator::<T>::new(tentative.cols() + 1), Truncator::new(truncation), Vec::new());
    build(
        (a.rows(), tentative.cols()),
        rows_per_piece(a),
        workspace,
        |(sum, truncator, entries), rows, out| {
            for row in rows {
                let own = labels[row];
                let (mut total, mut strong, mut bound, mut highest) = (T::ZERO, T::ZERO, 0.0, own);
                sum.add(own, [T::ZERO]);
                for ((column, value), flags) in a.row(row).zip(&links[a.span(row)]) {
                    total += value;
                    if flags & DEPENDS != 0 {
                        (strong, bound, highest) =
                            (strong + value, bound + value.modulus(), highest.max(labels[column]));
                        sum.add(labels[column], [value]);
                    }
                }
                let lumped = total - strong;
                let size = lumped.modulus();
                let gain = if bound == 0.0 || size == 0.0 {
                    T::ZERO
                } else {
                    T::from_real(-damping * size / larger(size, bound)).over(lumped)
                };
                let weights = sum.drain().map(|(label, [value])| {
                    (
                        label,
                        if label == own { T::ONE + gain * (value + lumped) } else { gain * value },
                    )
                });
                if highest < spare {
                    truncator.push_row(weights, out);
                } else {
                    entries.clear();
                    entries.extend(weights.filter(|entry| entry.0 != spare));
                    truncator.push_row(entries.iter().copied(), out);
                }
            }
        },
    )
}

/// Smooths with the whole matrix.
pub fn smooth<T: Scalar>(
    a: &Csr<T>,
    damping: f64,
    tentative: &Csr<T>,
    truncation: Truncation,
) -> Csr<T> {
    let comes_in = |size: usize| {
        let is_run = |run: &[u32]| {
            (run[0] as usize).is_multiple_of(size)
                && run.iter().copied().eq(run[0]..run[0] + size as u32)
        };
        tentative.offsets().iter().all(|offset| offset.is_multiple_of(size))
            && tentative.columns().chunks(size).all(is_run)
    };
    // The near-null-space vectors of an aggregate give runs of columns.
    match [6, 3].into_iter().find(|&size| comes_in(size)) {
        Some(6) => smooth_in_runs::<T, 6>(a, damping, tentative, truncation),
        Some(_) => smooth_in_runs::<T, 3>(a, damping, tentative, truncation),
        None => smooth_in_runs::<T, 1>(a, damping, tentative, truncation),
    }
}

fn smooth_in_runs<T: Scalar, const N: usize>(
    a: &Csr<T>,
    damping: f64,
    tentative: &Csr<T>,
    truncation: Truncation,
) -> Csr<T> {
    let workspace =
        || (Accumulator::<T, N>::new(tentative.cols()), Truncator::new(truncation), Vec::new());
    let (columns, values) =
        (tentative.columns().as_chunks::<N>().0, tentative.values().as_chunks::<N>().0);
    build(
        (a.rows(), tentative.cols()),
        rows_per_piece(a),
        workspace,
        |(sum, truncator, entries), rows, out| {
            vectorized(
                #[inline(always)]
                || {
                    for row in rows {
                        let gain = diagonal_entry(a, row).inverse_or_zero().scaled(-damping);
                        for (j, value) in
                            a.row(row).filter(|entry| entry.0 != row).chain([(row, T::ZERO)])
                        {
                            let smoothed = gain != T::ZERO;
                            let factor = if j == row {
                                T::from_real(1.0 - damping * f64::from(u8::from(smoothed)))
                            } else {
                                gain * value
                            };
                            for run in tentative.offsets()[j] / N..tentative.offsets()[j + 1] / N {
                                sum.add(columns[run][0], values[run].map(|value| factor * value));
                            }
                        }
                        entries.clear();
                        sum.drain().for_each(|(first, sums)| entries.extend((first..).zip(sums)));
                        truncator.push_row(entries.iter().copied(), out);
                    }
                },
            )
        },
    )
}

/// The strong entries of a row, and the sum of the rest, the diagonal among them.
#[inline(always)]
fn sift<'a, T: Scalar>(
    a: &Csr<T>,
    links: &[u8],
    row: usize,
    scratch: &'a mut Vec<(usize, T)>,
) -> (&'a [(usize, T)], T) {
    let flags = &links[a.span(row)];
    if scratch.len() <= flags.len() {
        scratch.resize(flags.len() + 1, (0, T::ZERO));
    }
    let (mut len, mut lumped) = (0, T::ZERO);
    for (entry, flags) in a.row(row).zip(flags) {
        scratch[len] = entry;
        len += usize::from(flags & DEPENDS);
        lumped += entry.1.scaled(f64::from(!flags & DEPENDS));
    }
    (&scratch[..len], lumped)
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
    let workspace =
        || (Accumulator::<T>::new(coarse.count), Truncator::new(truncation), Vec::new());
    build(shape, piece.div_ceil(2), workspace, |(sum, truncator, strong), rows, out| {
        for row in rows {
            if coarse.of_row[row] != NO_LABEL {
                out.push_row([(coarse.of_row[row], T::ONE)].into_iter());
                continue;
            }
            let (strong, mut diagonal) = sift(a, links, row, strong);
            for &(j, value) in strong {
                if coarse.of_row[j] != NO_LABEL {
                    sum.add(coarse.of_row[j], [value]);
                } else if totals[j] == T::ZERO {
                    diagonal += value;
                } else {
                    let back = strong_entry(a, links, j, row);
                    let share = value * (totals[j] + back).inverse_or_zero();
                    diagonal += share * back;
                    sum.add_row([share], &to_coarse, j);
                }
            }
            let factor = -diagonal.inverse_or_zero();
            truncator.push_row(sum.drain().map(|(column, [value])| (column, factor * value)), out);
        }
    })
}

/// The entry at `(row, column)` if it is strong, else zero.
#[inline(always)]
fn strong_entry<T: Scalar>(a: &Csr<T>, links: &[u8], row: usize, column: usize) -> T {
    let span = a.span(row);
    let places = a.columns()[span.clone()].iter().zip(1u32..);
    let place =
        places.fold(0, |found, (&j, place)| found | (place * u32::from(j as usize == column)));
    if place == 0 {
        return T::ZERO;
    }
    let entry = span.start + place as usize - 1;
    a.values()[entry].scaled(f64::from(links[entry] & DEPENDS))
}
