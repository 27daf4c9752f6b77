//! What a pass over a run of rows finds, in arrays that later loops take as vectors.

use std::ops::Range;

use sparsum_matrix::{Csr, Scalar};

use super::measures::{GROUP, diagonal_entry, larger};
use crate::simd::LINE;
use crate::simd::prefetch::{AHEAD, prefetch, prefetch_rows};
#[cfg(target_arch = "x86_64")]
use crate::simd::{pairs::Pairs, turned::Turner};

pub const HEIGHT: usize = 16 * LINE;

/// How much of a table is wanted. Each depth includes those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    /// All sums too, where the diagonal is zero.
    Diagonal,
    Sums,
    Smallest,
}

pub struct Table<T> {
    pub diagonal: [T; HEIGHT],
    pub sum: [T; HEIGHT],
    /// The sum of the moduli, their greatest, and their least that is not zero.
    pub total: [f64; HEIGHT],
    pub largest: [f64; HEIGHT],
    pub smallest: [f64; HEIGHT],
}

impl<T: Scalar> Table<T> {
    pub const BLANK: Self = Self {
        diagonal: [T::ZERO; HEIGHT],
        sum: [T::ZERO; HEIGHT],
        total: [0.0; HEIGHT],
        largest: [0.0; HEIGHT],
        smallest: [0.0; HEIGHT],
    };

    /// Measures up to [`HEIGHT`] rows.
    #[inline(always)]
    pub fn fill(&mut self, a: &Csr<T>, rows: Range<usize>, depth: Depth) {
        for at in (0..rows.len()).step_by(LINE) {
            let first = rows.start + at;
            #[cfg(target_arch = "x86_64")]
            if self.side_by_side(a, first, at) {
                continue;
            }
            for (at, row) in (at..).zip(first..rows.end.min(first + LINE)) {
                self.measure(a, row, at, depth);
            }
        }
    }

    /// Measures eight rows of doubles at once, if they are short. It gives the bits of [`Self::measure`].
    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    fn side_by_side(&mut self, a: &Csr<T>, first: usize, at: usize) -> bool {
        let pairs = Pairs::detect().filter(|_| size_of::<T>() == 8 && !T::IS_COMPLEX);
        let Some((pairs, ends)) = pairs.zip(a.offsets()[first..].first_chunk::<{ LINE + 1 }>())
        else {
            return false;
        };
        let lengths: [usize; LINE] = std::array::from_fn(|lane| ends[lane + 1] - ends[lane]);
        let longest = lengths.into_iter().fold(0, usize::max);
        if longest >= 2 * GROUP || ends[LINE] + longest + LINE > a.entries() {
            return false;
        }
        let (columns, values, turner) = (a.columns(), a.values(), Turner::detect());
        for lane in 0..LINE {
            let span = ends[lane]..ends[lane + 1];
            prefetch(columns, span.start + AHEAD / 16);
            prefetch(values, span.start + AHEAD / 16);
            prefetch(values, span.start + AHEAD / 16 + LINE);
            // SAFETY: a matrix's offsets are in range.
            let (columns, values) =
                unsafe { (columns.get_unchecked(span.start..), values.get_unchecked(span)) };
            let place = match turner {
                Some(turner) => turner.place(&columns[..values.len()], first + lane),
                // SAFETY: enough columns follow these rows.
                None => unsafe { pairs.place(columns.as_ptr(), values.len(), first + lane) },
            };
            self.diagonal[at + lane] = values.get(place).copied().unwrap_or(T::ZERO);
        }
        let starts = ends.first_chunk().expect("one more end than rows");
        // SAFETY: the values are doubles, and enough follow these rows.
        let found = unsafe {
            match turner {
                Some(turner) => turner.sums(values.as_ptr().cast(), [starts, &lengths], longest),
                None => pairs.sums(values.as_ptr().cast(), [starts, &lengths], longest),
            }
        };
        self.sum[at..at + LINE].copy_from_slice(bytemuck::cast_slice(&found.sum));
        self.total[at..at + LINE].copy_from_slice(&found.total);
        self.largest[at..at + LINE].copy_from_slice(&found.largest);
        self.smallest[at..at + LINE].copy_from_slice(&found.smallest);
        true
    }

    #[inline(always)]
    fn measure(&mut self, a: &Csr<T>, row: usize, at: usize, depth: Depth) {
        let values = &a.values()[a.span(row)];
        if depth == Depth::Diagonal || values.len() >= 2 * GROUP {
            self.diagonal[at] = diagonal_entry(a, row);
            if depth == Depth::Diagonal && self.diagonal[at] != T::ZERO {
                return;
            }
        }
        if values.len() >= 2 * GROUP {
            (self.sum[at], self.total[at], self.largest[at]) = sums_of_long(values);
        } else {
            prefetch_rows(a, row);
            let (mut sum, mut total, mut largest, mut place) = (T::ZERO, 0.0, 0.0, usize::MAX);
            for (index, (column, value)) in a.row(row).enumerate() {
                // A branch on the diagonal's place would often be mispredicted.
                place = std::hint::select_unpredictable(column == row, index, place);
                (sum, total) = (sum + value, total + value.modulus());
                largest = larger(largest, value.modulus());
            }
            self.diagonal[at] = values.get(place).copied().unwrap_or(T::ZERO);
            (self.sum[at], self.total[at], self.largest[at]) = (sum, total, largest);
        }
        if depth == Depth::Smallest {
            let sizes = values.iter().map(|value| value.modulus()).filter(|&size| size > 0.0);
            self.smallest[at] = sizes.fold(f64::INFINITY, f64::min);
        }
    }
}

/// The sum, that of the moduli and the largest, each in several parts that do not wait for one another.
#[inline(always)]
fn sums_of_long<T: Scalar>(values: &[T]) -> (T, f64, f64) {
    let (mut sums, mut totals, mut largest) = ([T::ZERO; 4], [0.0; 4], [0.0; 4]);
    let mut add = |lane: usize, value: T| {
        (sums[lane], totals[lane]) = (sums[lane] + value, totals[lane] + value.modulus());
        largest[lane] = larger(largest[lane], value.modulus());
    };
    let (groups, rest) = values.as_chunks::<4>();
    for group in groups {
        prefetch(group, AHEAD / 16);
        (0..4).for_each(|lane| add(lane, group[lane]));
    }
    let last: [T; 4] = std::array::from_fn(|lane| rest.get(lane).copied().unwrap_or(T::ZERO));
    (0..4).for_each(|lane| add(lane, last[lane]));
    let sum = sums.into_iter().fold(T::ZERO, |sum, part| sum + part);
    (sum, totals.iter().sum(), largest.into_iter().fold(0.0, larger))
}
