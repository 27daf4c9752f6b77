//! Rows of smoothed and extended+i interpolation, truncated as they are made.

use sparsum_matrix::{Csr, Scalar};

use super::accumulator::Accumulator;
use super::builder::{RowBuffer, build};
use super::coarsening::Labels;
use super::parallel::{rows_per_piece, tabulate};
use super::product::add_row;
use super::rows::{diagonal_entry, larger};
use crate::seam::{DEPENDS, NO_LABEL, Truncation};

/// A row of weights in the making.
struct Weights<T> {
    sum: Accumulator<T>,
    entries: Vec<(u32, T)>,
    ranks: Vec<u64>,
    truncation: Truncation,
}

impl<T: Scalar> Weights<T> {
    fn new(cols: usize, truncation: Truncation) -> Self {
        Self { sum: Accumulator::new(cols), entries: Vec::new(), ranks: Vec::new(), truncation }
    }

    /// Writes out `factor` times the sum, truncated.
    #[inline(always)]
    fn finish(&mut self, factor: T, out: &mut RowBuffer<T>) {
        let Truncation { most, threshold } = self.truncation;
        if threshold == 0.0 && (most == 0 || self.sum.len() <= most) {
            self.sum.drain(|column, value| out.push(column, factor * value));
            return out.end_row();
        }
        self.entries.clear();
        self.ranks.clear();
        let (mut total, mut largest) = (T::ZERO, 0.0);
        self.sum.drain(|column, value| {
            let value = factor * value;
            // The top bits only, so that rounding does not decide between equal weights.
            let size = (value.modulus() * 1.001).to_bits() >> 44;
            self.ranks.push(size << 32 | u64::from(column.wrapping_mul(0x9e37_79b1)));
            self.entries.push((column, value));
            total += value;
            largest = larger(largest, value.modulus());
        });
        let mut bar = u64::MAX;
        if most == 0 || self.ranks.len() <= most {
            bar = 0;
        } else {
            for _ in 0..most {
                bar =
                    self.ranks.iter().fold(0, |best, &rank| best.max(rank * u64::from(rank < bar)));
            }
        }
        let kept = self.entries.iter().zip(&self.ranks).map(|(&(column, value), &rank)| {
            (column, value, (rank >= bar) & (value.modulus() >= threshold * largest))
        });
        let kept_total = kept
            .clone()
            .fold(T::ZERO, |sum, (_, value, keep)| sum + value.scaled(f64::from(u8::from(keep))));
        let stretch = if kept_total.modulus() > 0.1 * total.modulus() {
            total.over(kept_total)
        } else {
            T::ONE
        };
        out.push_kept(kept.map(|(column, value, keep)| (column, value * stretch, keep)));
    }
}

pub fn smooth<T: Scalar>(
    a: &Csr<T>,
    links: Option<&[u8]>,
    damping: f64,
    tentative: &Csr<T>,
    truncation: Truncation,
) -> Csr<T> {
    let workspace = || (Weights::new(tentative.cols(), truncation), Vec::new());
    build(
        (a.rows(), tentative.cols()),
        rows_per_piece(a),
        workspace,
        |(weights, strong), rows, out| {
            for row in rows {
                let Some(links) = links else {
                    let gain = diagonal_entry(a, row).inverse_or_zero().scaled(-damping);
                    add_row(&mut weights.sum, T::ONE, tentative, row);
                    a.row(row).for_each(|(j, value)| {
                        add_row(&mut weights.sum, gain * value, tentative, j)
                    });
                    weights.finish(T::ONE, out);
                    continue;
                };
                let (strong, lumped) = sift(a, links, row, strong);
                let bound: f64 = strong.iter().map(|(_, value)| value.modulus()).sum();
                let size = lumped.modulus();
                let gain = if strong.is_empty() || size == 0.0 {
                    T::ZERO
                } else {
                    T::ONE.over(lumped).scaled(-damping * size / larger(size, bound))
                };
                add_row(&mut weights.sum, T::ONE + gain * lumped, tentative, row);
                strong
                    .iter()
                    .for_each(|&(j, value)| add_row(&mut weights.sum, gain * value, tentative, j));
                weights.finish(T::ONE, out);
            }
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
    let workspace = || (Weights::new(coarse.count, truncation), Vec::new());
    build(shape, piece.div_ceil(2), workspace, |(weights, strong), rows, out| {
        for row in rows {
            if coarse.of_row[row] != NO_LABEL {
                out.push_row([(coarse.of_row[row], T::ONE)].into_iter());
                continue;
            }
            let (strong, mut diagonal) = sift(a, links, row, strong);
            for &(j, value) in strong {
                if coarse.of_row[j] != NO_LABEL {
                    weights.sum.add(coarse.of_row[j], value);
                } else if totals[j] == T::ZERO {
                    diagonal += value;
                } else {
                    let back = strong_entry(a, links, j, row);
                    let share = value * (totals[j] + back).inverse_or_zero();
                    diagonal += share * back;
                    add_row(&mut weights.sum, share, &to_coarse, j);
                }
            }
            weights.finish(-diagonal.inverse_or_zero(), out);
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
