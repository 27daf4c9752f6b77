//! Keeps the largest entries of rows, stretched to the rows' old sums.

use sparsum_matrix::{Csr, Scalar};

use super::builder::{RowBuffer, build};
use super::parallel::rows_per_piece;
use super::rows::{as_factor, larger};
use crate::seam::Truncation;

/// Scratch for truncating one row after another.
pub struct Truncator<T> {
    truncation: Truncation,
    entries: Vec<(u32, T)>,
    ranks: Vec<u64>,
}

impl<T: Scalar> Truncator<T> {
    pub fn new(truncation: Truncation) -> Self {
        Self { truncation, entries: Vec::new(), ranks: Vec::new() }
    }

    /// Writes out what is kept of a row.
    #[inline(always)]
    pub fn push_row(
        &mut self,
        row: impl ExactSizeIterator<Item = (u32, T)>,
        out: &mut RowBuffer<T>,
    ) {
        if self.keeps_all(row.len()) {
            return out.push_row(row);
        }
        self.take(row);
        self.push_taken(out);
    }

    #[inline(always)]
    fn keeps_all(&self, len: usize) -> bool {
        let Truncation { most, threshold } = self.truncation;
        threshold == 0.0 && (most == 0 || len <= most)
    }

    /// Holds a row, which the caller may still change.
    #[inline(always)]
    pub fn take(&mut self, row: impl ExactSizeIterator<Item = (u32, T)>) -> &mut [(u32, T)] {
        self.entries.clear();
        self.entries.reserve(row.len());
        // A plain loop, since `extend` would be a call that is compiled without wide vectors.
        for entry in row {
            self.entries.push(entry);
        }
        &mut self.entries
    }

    /// Writes out what is kept of the row that was taken.
    #[inline(always)]
    pub fn push_taken(&mut self, out: &mut RowBuffer<T>) {
        if self.keeps_all(self.entries.len()) {
            return out.push_row(self.entries.iter().copied());
        }
        let Truncation { most, threshold } = self.truncation;
        let surplus = if most == 0 { 0 } else { self.entries.len().saturating_sub(most) };
        self.ranks.clear();
        // The top bits only, so that rounding does not decide between equal weights.
        let size = |value: T| (value.modulus() * 1.001).to_bits() >> 44;
        self.ranks.extend(
            self.entries
                .iter()
                .map(|&(j, value)| size(value) << 32 | u64::from(j.wrapping_mul(0x9e37_79b1))),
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
        let sizes = self.entries.iter().map(|entry| entry.1.modulus());
        let floor = if threshold == 0.0 { 0.0 } else { threshold * sizes.fold(0.0, larger) };
        let kept = self.entries.iter().zip(ranks()).map(|(&(column, value), rank)| {
            (column, value, (rank >= bar) & (value.modulus() >= floor))
        });
        let (total, rest) =
            kept.clone().fold((T::ZERO, T::ZERO), |(total, rest), (_, value, keep)| {
                (total + value, rest + value.scaled(as_factor(keep)))
            });
        let stretch =
            if rest.modulus() > 0.1 * total.modulus() { total.over(rest) } else { T::ONE };
        out.push_kept(kept.map(|(column, value, keep)| (column, value * stretch, keep)));
    }
}

pub fn truncate<T: Scalar>(p: &Csr<T>, truncation: Truncation) -> Csr<T> {
    build(
        (p.rows(), p.cols()),
        rows_per_piece(p),
        || Truncator::new(truncation),
        |truncator, rows, out| {
            for row in rows {
                truncator.push_row(p.row(row).map(|(column, value)| (column as u32, value)), out);
            }
        },
    )
}

/// Writes out a [thinned](crate::seam::Algebra::thin) row.
#[inline(always)]
pub fn push_thinned<T: Scalar>(
    row: usize,
    entries: &mut [(u32, T)],
    share: f64,
    out: &mut RowBuffer<T>,
) {
    // With the diagonal set aside, the loops need not look for it.
    let place = entries.iter().position(|entry| entry.0 as usize == row);
    let diagonal = place.map(|place| std::mem::replace(&mut entries[place].1, T::ZERO));
    let mut bar = share * entries.iter().map(|entry| entry.1.modulus()).fold(0.0, larger);
    let (total, kept) = entries.iter().fold((T::ZERO, T::ZERO), |(total, kept), &(_, value)| {
        (total + value, kept + value.scaled(as_factor(value.modulus() >= bar)))
    });
    let mut stretch = T::ONE;
    if kept.modulus() > 2.0 * (total - kept).modulus() {
        stretch = total.over(kept);
    } else {
        bar = 0.0;
    }
    if let Some(diagonal) = diagonal {
        out.push(row as u32, diagonal);
    }
    out.push_kept(
        entries.iter().map(|&(j, value)| {
            (j, value * stretch, (j as usize != row) & (value.modulus() >= bar))
        }),
    );
}

pub fn thin<T: Scalar>(a: &Csr<T>, share: f64) -> Csr<T> {
    build((a.rows(), a.cols()), rows_per_piece(a), Vec::new, |entries, rows, out| {
        for row in rows {
            entries.clear();
            entries.extend(a.row(row).map(|(j, value)| (j as u32, value)));
            push_thinned(row, entries, share, out);
        }
    })
}
