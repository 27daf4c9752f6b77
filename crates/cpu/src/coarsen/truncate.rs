//! Keeps the largest entries of rows, stretched to the rows' old sums.

use std::hint::select_unpredictable;
use std::ops::Range;

use sparsum_matrix::{Csr, Scalar, memory};

use crate::parallel::{Workspaces, by_pieces, rows_per_piece, vectorized};
use crate::rows::buffer::{RowBuffer, Rows};
use crate::rows::builder::build;
use crate::rows::measures::{as_factor, larger};
use crate::rows::trimming::{NUDGE, SCRAMBLE, sparsification, stretch_to};
#[cfg(target_arch = "x86_64")]
use crate::simd::avx512::Avx512;
use crate::simd::prefetch::prefetch_rows;
use sparsum_backend::Truncation;

/// Scratch for truncating rows.
pub struct Truncator {
    truncation: Truncation,
    ranks: Vec<u64>,
}

impl Truncator {
    pub fn new(truncation: Truncation) -> Self {
        Self { truncation, ranks: Vec::new() }
    }

    /// Writes out what is kept of each row, once it is divided by its divisor.
    #[inline(never)]
    pub fn push_rows<T: Scalar>(
        &mut self,
        rows: Rows<'_, T>,
        divisors: &[T],
        out: &mut RowBuffer<T>,
    ) {
        vectorized(
            #[inline(always)]
            || {
                #[cfg(target_arch = "x86_64")]
                let lanes = Avx512::detect().filter(|_| {
                    matches!(self.truncation, Truncation { most: 1..=16, threshold: 0.0 })
                });
                for (row, divisor) in divisors.iter().enumerate() {
                    let factor = divisor.inverse_or_zero();
                    #[cfg(target_arch = "x86_64")]
                    if let Some(lanes) = lanes
                        && lanes.push_largest(rows.slices(row), factor, self.truncation.most, out)
                    {
                        continue;
                    }
                    self.push_row(rows.row(row).map(|(j, value)| (j, factor * value)), out);
                }
            },
        )
    }

    #[inline(always)]
    fn push_row<T: Scalar>(
        &mut self,
        row: impl ExactSizeIterator<Item = (u32, T)> + Clone,
        out: &mut RowBuffer<T>,
    ) {
        let Truncation { most, threshold } = self.truncation;
        let surplus = if most == 0 { 0 } else { row.len().saturating_sub(most) };
        if surplus == 0 && threshold == 0.0 {
            return out.push_row(row);
        }
        self.ranks.clear();
        // The top bits only, so that rounding does not decide between equal weights.
        let size = |value: T| (value.modulus() * NUDGE).to_bits() >> 44;
        self.ranks.extend(
            row.clone().map(|(j, value)| size(value) << 32 | u64::from(j.wrapping_mul(SCRAMBLE))),
        );
        // The least rank to keep, found from whichever end is nearer.
        let ranks = || self.ranks.iter().copied();
        let bar = if surplus <= most {
            (0..surplus).fold(0, |bar, _| {
                ranks().map(|rank| rank.wrapping_sub(bar)).min().unwrap_or(0) + bar + 1
            })
        } else {
            (0..most).fold(u64::MAX, |bar, _| {
                ranks().map(|rank| rank * u64::from(rank < bar)).max().unwrap_or(0)
            })
        };
        let sizes = row.clone().map(|entry| entry.1.modulus());
        let floor = if threshold == 0.0 { 0.0 } else { threshold * sizes.fold(0.0, larger) };
        let kept = row.zip(ranks()).map(|((column, value), rank)| {
            (column, value, (rank >= bar) & (value.modulus() >= floor))
        });
        let (total, rest) =
            kept.clone().fold((T::ZERO, T::ZERO), |(total, rest), (_, value, keep)| {
                (total + value, rest + value.scaled(as_factor(keep)))
            });
        let stretch = stretch_to(total, rest);
        out.push_kept(kept.map(|(column, value, keep)| (column, value * stretch, keep)));
    }
}

pub fn truncate<T: Scalar>(p: &Csr<T>, truncation: Truncation) -> Csr<T> {
    let ones = vec![T::ONE; rows_per_piece(p)];
    build(
        (p.rows(), p.cols()),
        ones.len(),
        || Truncator::new(truncation),
        |truncator, rows, out| {
            truncator.push_rows(Rows::from(p).within(rows.clone()), &ones[..rows.len()], out)
        },
    )
}

/// Writes out rows, of which `first` is the first, [sparsified](sparsum_backend::Algebra::sparsify).
pub fn push_sparsified<T: Scalar>(
    rows: Rows<'_, T>,
    first: usize,
    share: f64,
    out: &mut RowBuffer<T>,
) {
    vectorized(
        #[inline(always)]
        || {
            for (place, row) in (0..rows.offsets.len() - 1).zip(first as u32..) {
                #[cfg(target_arch = "x86_64")]
                if let Some(lanes) = Avx512::detect() {
                    lanes.push_sparsified(rows.slices(place), row, share, out);
                    continue;
                }
                let others = rows.row(place).map(|(j, value)| value.scaled(as_factor(j != row)));
                let bar = share * others.clone().map(T::modulus).fold(0.0, larger);
                let (total, kept) = others.fold((T::ZERO, T::ZERO), |(total, kept), value| {
                    (total + value, kept + value.scaled(as_factor(value.modulus() >= bar)))
                });
                let (bar, stretch) = sparsification(bar, total, kept);
                out.push_kept(rows.row(place).map(|(j, value)| {
                    (
                        j,
                        if j == row { value } else { value * stretch },
                        (j == row) | (value.modulus() >= bar),
                    )
                }));
            }
        },
    )
}

pub fn sparsify<T: Scalar>(a: &Csr<T>, share: f64) -> Csr<T> {
    build(
        (a.rows(), a.cols()),
        rows_per_piece(a),
        || (),
        |(), rows, out| {
            push_sparsified(Rows::from(a).within(rows.clone()), rows.start, share, out);
        },
    )
}

/// Keeps the entries that `earlier` has, all of which `a` has too.
pub fn sparsify_like<T: Scalar>(a: &Csr<T>, earlier: &Csr<T>) -> Csr<T> {
    let spreads = Workspaces::new(|| memory::zeroed::<T>(a.cols().max(a.rows())));
    let fill = |spread: &mut [T], rows: Range<usize>, mut values: &mut [T]| {
        for row in rows {
            prefetch_rows(a, row);
            let columns = &earlier.columns()[earlier.span(row)];
            let own = values.split_off_mut(..columns.len()).expect("a piece holds its rows");
            let (mut total, mut kept, mut place) = (T::ZERO, T::ZERO, usize::MAX);
            spread[row] = T::ZERO;
            a.row(row).for_each(|(j, value)| (spread[j], total) = (value, total + value));
            let diagonal = std::mem::replace(&mut spread[row], T::ZERO);
            for (at, (value, &j)) in own.iter_mut().zip(columns).enumerate() {
                *value = spread[j as usize];
                (kept, place) = (kept + *value, select_unpredictable(j as usize == row, at, place));
            }
            let (_, stretch) = sparsification(0.0, total - diagonal, kept);
            own.iter_mut().for_each(|value| *value *= stretch);
            own.get_mut(place).into_iter().for_each(|value| *value = diagonal);
        }
    };
    let values =
        by_pieces(earlier, |rows, values| spreads.with(|spread| fill(spread, rows, values)));
    earlier.with_values(values).expect("a value for each entry")
}
