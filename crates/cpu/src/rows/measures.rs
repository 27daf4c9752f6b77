//! Measures of single rows: diagonals for smoothing and scaling, and the survey.

use sparsum_backend::{DECOUPLED, Diagonal, ROUNDING, Survey, WEAK_DIAGONAL};
use sparsum_matrix::{Csr, Scalar};

use crate::parallel::{map_ranges, rows_per_piece, tabulate, vectorized};
use crate::simd::prefetch::{AHEAD, prefetch, prefetch_rows};

/// The larger of two numbers, without the cost of handling NaN.
#[inline(always)]
pub fn larger(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}

/// One or zero, without a branch that could be mispredicted.
#[inline(always)]
pub fn as_factor(is_set: bool) -> f64 {
    [0.0, 1.0][usize::from(is_set)]
}

/// Entries that are taken at a time from a long row.
const GROUP: usize = 16;

/// The entries of a row whose columns lie in a range, found a group at a time.
#[inline(always)]
pub fn entries_within<T: Scalar>(
    a: &Csr<T>,
    row: usize,
    range: std::ops::Range<usize>,
    mut take: impl FnMut(usize, T),
) {
    let (columns, values) = (&a.columns()[a.span(row)], &a.values()[a.span(row)]);
    // Those entries mostly lie in the middle of their row, and each would be a miss.
    if let Some(&[start, end]) = a.offsets().get(row + 8..).and_then(<[_]>::first_chunk) {
        prefetch(a.values(), start.midpoint(end));
    }
    let is_within = |&j: &u32| j.wrapping_sub(range.start as u32) < range.len() as u32;
    let mut scan = |first: usize, group: &[u32]| {
        for (place, j) in (first..).zip(group).filter(|entry| is_within(entry.1)) {
            take(*j as usize, values[place]);
        }
    };
    let (groups, rest) = columns.as_chunks::<GROUP>();
    for (first, group) in (0..).step_by(GROUP).zip(groups) {
        if group.iter().fold(false, |any, j| any | is_within(j)) {
            scan(first, group);
        }
    }
    scan(GROUP * groups.len(), rest);
}

#[inline(always)]
pub fn diagonal_entry<T: Scalar>(a: &Csr<T>, row: usize) -> T {
    if a.span(row).len() < 2 * GROUP {
        prefetch_rows(a, row);
        return a.row(row).find(|&(column, _)| column == row).map_or(T::ZERO, |(_, value)| value);
    }
    let mut diagonal = T::ZERO;
    entries_within(a, row, row..row + 1, |_, value| diagonal = value);
    diagonal
}

/// What one pass over a row finds. The compiler drops the parts that a caller ignores.
struct Measures<T> {
    diagonal: T,
    sum: T,
    /// The absolute sum of the entries off the diagonal.
    others: f64,
    largest: f64,
}

impl<T: Scalar> Measures<T> {
    #[inline(always)]
    fn of(a: &Csr<T>, row: usize) -> Self {
        if a.span(row).len() >= 2 * GROUP {
            return Self::of_long(a, row);
        }
        prefetch_rows(a, row);
        let (mut sum, mut total, mut largest, mut place) = (T::ZERO, 0.0, 0.0, usize::MAX);
        for (index, (column, value)) in a.row(row).enumerate() {
            // A branch on the diagonal's place would often be mispredicted.
            place = std::hint::select_unpredictable(column == row, index, place);
            (sum, total) = (sum + value, total + value.modulus());
            largest = larger(largest, value.modulus());
        }
        let diagonal = a.values()[a.span(row)].get(place).copied().unwrap_or(T::ZERO);
        Self { diagonal, sum, others: total - diagonal.modulus(), largest }
    }

    /// The same in several sums, which do not wait for one another.
    #[inline(always)]
    fn of_long(a: &Csr<T>, row: usize) -> Self {
        let (mut sums, mut totals, mut largest) = ([T::ZERO; 4], [0.0; 4], [0.0; 4]);
        let mut add = |lane: usize, value: T| {
            (sums[lane], totals[lane]) = (sums[lane] + value, totals[lane] + value.modulus());
            largest[lane] = larger(largest[lane], value.modulus());
        };
        let (groups, rest) = a.values()[a.span(row)].as_chunks::<4>();
        for group in groups {
            prefetch(group, AHEAD / 16);
            (0..4).for_each(|lane| add(lane, group[lane]));
        }
        let last: [T; 4] = std::array::from_fn(|lane| rest.get(lane).copied().unwrap_or(T::ZERO));
        (0..4).for_each(|lane| add(lane, last[lane]));
        let diagonal = diagonal_entry(a, row);
        Self {
            diagonal,
            sum: sums.into_iter().fold(T::ZERO, |sum, part| sum + part),
            others: totals.iter().sum::<f64>() - diagonal.modulus(),
            largest: largest.into_iter().fold(0.0, larger),
        }
    }

    #[inline(always)]
    fn is_decoupled(&self) -> bool {
        self.others <= DECOUPLED * self.diagonal.modulus()
    }
}

/// [`Diagonal::InverseRoot`] of a row with the given diagonal.
#[inline(always)]
pub fn inverse_root<T: Scalar>(a: &Csr<T>, row: usize, diagonal: T) -> T {
    let size = if diagonal == T::ZERO { Measures::of(a, row).largest } else { diagonal.modulus() };
    T::from_real(size.sqrt().inverse_or_zero())
}

pub fn diagonal<T: Scalar>(a: &Csr<T>, kind: Diagonal) -> Vec<T> {
    let inverse = |size: f64| T::from_real(size.inverse_or_zero());
    let flag = |is_set: bool| T::from_real(is_set.into());
    tabulate(
        a.rows(),
        rows_per_piece(a),
        #[inline(always)]
        |row| match kind {
            Diagonal::Inverse => diagonal_entry(a, row).inverse_or_zero(),
            Diagonal::LeastSquares => {
                let inverse = diagonal_entry(a, row).inverse_or_zero();
                let squares: f64 =
                    a.row(row).map(|(_, value)| (value * inverse).modulus_squared()).sum();
                inverse.scaled(squares.inverse_or_zero())
            }
            Diagonal::InverseAbsoluteSum => {
                let Measures { diagonal, others, .. } = Measures::of(a, row);
                let size = diagonal.modulus();
                let phase =
                    if size == 0.0 { T::ONE } else { diagonal.conj().over(T::from_real(size)) };
                phase * inverse(size + others)
            }
            Diagonal::InverseLargest => {
                inverse(a.row(row).map(|(_, value)| value.modulus()).fold(0.0, larger))
            }
            Diagonal::InverseRoot => inverse_root(a, row, diagonal_entry(a, row)),
            Diagonal::InverseDecoupled => {
                let row = Measures::of(a, row);
                if row.is_decoupled() { row.diagonal.inverse_or_zero() } else { T::ZERO }
            }
            Diagonal::Coupled => flag(!Measures::of(a, row).is_decoupled()),
            Diagonal::NotPositive => {
                let diagonal = diagonal_entry(a, row);
                flag(diagonal == T::ZERO || diagonal.re() < 0.0)
            }
            Diagonal::NotNegative => flag(diagonal_entry(a, row).re() >= 0.0),
            Diagonal::Weak => {
                let Measures { diagonal, largest, .. } = Measures::of(a, row);
                flag(diagonal.modulus() < WEAK_DIAGONAL * largest)
            }
            Diagonal::Plain => diagonal_entry(a, row),
            Diagonal::InverseSmallest => {
                let sizes = a.row(row).map(|(_, value)| value.modulus()).filter(|&size| size > 0.0);
                T::from_real(1.0 / sizes.fold(f64::INFINITY, f64::min))
            }
            Diagonal::Mass => {
                let Measures { diagonal, sum, .. } = Measures::of(a, row);
                T::from_real(larger(-sum.re() * diagonal.re().signum(), 0.0))
            }
        },
    )
}

pub fn survey<T: Scalar>(a: &Csr<T>) -> Survey {
    let blank = Survey { smallest_scale: f64::INFINITY, ..Survey::default() };
    let of_rows = |rows: std::ops::Range<usize>| {
        vectorized(
            #[inline(always)]
            || {
                let mut survey = blank;
                // All falls from one entry to the next, less those from one row to the next.
                let columns = &a.columns()[a.offsets()[rows.start]..a.offsets()[rows.end]];
                survey.out_of_order = columns
                    .iter()
                    .zip(columns.iter().skip(1))
                    .map(|(a, b)| u64::from(a >= b))
                    .sum();
                let first = a.offsets()[rows.start];
                for row in rows {
                    count(&Measures::of(a, row), &mut survey);
                    let span = a.span(row);
                    if span.start > first && !span.is_empty() {
                        survey.out_of_order -=
                            u64::from(a.columns()[span.start - 1] >= a.columns()[span.start]);
                    }
                    survey.longest_row = survey.longest_row.max(span.len() as u64);
                }
                survey
            },
        )
    };
    Survey::of_parts(&map_ranges(a.rows(), rows_per_piece(a), of_rows))
}

#[inline(always)]
fn count<T: Scalar>(row: &Measures<T>, survey: &mut Survey) {
    let size = row.diagonal.modulus();
    let total = size + row.others;
    if !total.is_finite() {
        survey.not_finite += 1;
    } else if total == 0.0 {
        survey.empty += 1;
    } else {
        let negative = row.diagonal.re() < 0.0;
        let along_diagonal = (row.sum - row.diagonal).re() * if negative { -1.0 } else { 1.0 };
        survey.zero_diagonal += u64::from(size == 0.0);
        survey.negative_diagonal += u64::from(negative);
        survey.weak_diagonal += u64::from(size < WEAK_DIAGONAL * row.largest);
        survey.dominant += u64::from(size >= row.others - ROUNDING * total);
        survey.very_dominant += u64::from(size >= 1.25 * row.others);
        survey.decoupled += u64::from(row.is_decoupled());
        survey.negative_decoupled += u64::from(row.is_decoupled() && negative);
        survey.zero_sum += u64::from(row.sum.modulus() <= ROUNDING * total);
        survey.mixed_signs += u64::from(!row.is_decoupled() && along_diagonal > -0.5 * row.others);
        survey.largest_scale = larger(survey.largest_scale, row.largest);
        survey.smallest_scale = survey.smallest_scale.min(row.largest);
    }
}
