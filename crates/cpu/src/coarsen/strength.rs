//! Which entries of a matrix are strong.

use std::ops::Range;

use sparsum_backend::{DEPENDS, MUTUAL, Strength};
use sparsum_matrix::memory::Grow;
use sparsum_matrix::{Csr, Scalar};

use crate::parallel::{Workspaces, by_pieces, per_entry, rows_per_piece, tabulate, vectorized};
use crate::rows::measures::{diagonal_entry, larger};
use crate::simd::LINE;
use crate::simd::prefetch::{AHEAD, prefetch, prefetch_rows};

/// `complete` fills in the measures of the rows that lie on other ranks.
pub fn flags<T: Scalar>(a: &Csr<T>, rule: Strength, complete: &dyn Fn(&mut Vec<f64>)) -> Vec<u8> {
    match rule {
        Strength::Diagonal(threshold) => against_diagonal(a, threshold, complete),
        Strength::Relative(threshold) => against_row(a, threshold, complete),
    }
}

fn against_diagonal<T: Scalar>(
    a: &Csr<T>,
    threshold: f64,
    complete: &dyn Fn(&mut Vec<f64>),
) -> Vec<u8> {
    let mut roots =
        tabulate(a.rows(), rows_per_piece(a), |row| diagonal_entry(a, row).modulus().sqrt());
    complete(&mut roots);
    per_entry(a, |row, flags| {
        let bar = threshold * roots[row];
        for (flag, (column, value)) in flags.iter_mut().zip(a.row(row)) {
            *flag = (DEPENDS | MUTUAL)
                * u8::from((column != row) & (value.modulus() > bar * roots[column]));
        }
    })
}

/// How hard an entry pulls, in a row whose diagonal has the sign of `sign`.
#[inline(always)]
fn pull<T: Scalar>(value: T, sign: f64) -> f64 {
    if T::IS_COMPLEX { value.modulus() } else { -value.re() * 1f64.copysign(sign) }
}

fn against_row<T: Scalar>(a: &Csr<T>, threshold: f64, complete: &dyn Fn(&mut Vec<f64>)) -> Vec<u8> {
    // The pull that each row calls strong, with the diagonal's sign; infinite without links.
    let mut bars = tabulate(
        a.rows(),
        rows_per_piece(a),
        #[inline(always)]
        |row| {
            prefetch_rows(a, row);
            let (mut pulls, mut total, mut place) = ([0.0; 2], 0.0, usize::MAX);
            for (index, (column, value)) in a.row(row).enumerate() {
                place = std::hint::select_unpredictable(column == row, index, place);
                // A real diagonal cannot pull against itself.
                if !T::IS_COMPLEX || column != row {
                    pulls =
                        [larger(pulls[0], pull(value, 1.0)), larger(pulls[1], pull(value, -1.0))];
                }
                total += value.modulus();
            }
            let diagonal = a.values()[a.span(row)].get(place).copied().unwrap_or(T::ZERO);
            let (strongest, size) = (pulls[usize::from(diagonal.re() < 0.0)], diagonal.modulus());
            let linked = strongest > 0.0 && size > 0.0 && size <= 10.0 * (total - size);
            if linked {
                larger(threshold * strongest, f64::MIN_POSITIVE).copysign(diagonal.re())
            } else {
                f64::INFINITY
            }
        },
    );
    complete(&mut bars);
    let scratch = Workspaces::new(|| [Vec::new(), Vec::new()]);
    by_pieces(a, |rows, flags| {
        scratch.with(|scratch| {
            vectorized(
                #[inline(always)]
                || compare(a, rows, &bars, scratch, flags),
            )
        })
    })
}

/// Flags the entries of some rows. The bars of their rows and columns are first laid beside them, so that no
/// loop that compares has the end of a row to mispredict.
#[inline(always)]
fn compare<T: Scalar>(
    a: &Csr<T>,
    rows: Range<usize>,
    bars: &[f64],
    [of_rows, of_columns]: &mut [Vec<f64>; 2],
    flags: &mut [u8],
) {
    let (first, len) = (a.offsets()[rows.start], flags.len());
    let (columns, values) = (&a.columns()[first..][..len], &a.values()[first..][..len]);
    of_rows.set_length(len + 2 * LINE, 0.0);
    of_columns.set_length(len, 0.0);
    for row in rows.clone() {
        let (mut place, end) = (a.offsets()[row] - first, a.offsets()[row + 1] - first);
        // What goes beyond the row's end, the next one overwrites.
        while place < end {
            of_rows[place..][..2 * LINE].fill(bars[row]);
            place += 2 * LINE;
        }
    }
    for (at, (others, columns)) in
        (0..).step_by(LINE).zip(of_columns.chunks_mut(LINE).zip(columns.chunks(LINE)))
    {
        prefetch(columns, AHEAD / 16);
        prefetch(values, at);
        for (other, &column) in others.iter_mut().zip(columns) {
            // SAFETY: it is a reference. A volatile read keeps the compiler from gather instructions.
            *other = unsafe { std::ptr::read_volatile(&bars[column as usize]) };
        }
    }
    let (of_rows, of_columns) = (&of_rows[..len], &of_columns[..len]);
    for at in 0..len {
        let (pull, other) = (pull(values[at], of_rows[at]), of_columns[at].abs());
        let depends = (pull >= of_rows[at].abs()) & (other < f64::INFINITY);
        flags[at] = DEPENDS * u8::from(depends) + MUTUAL * u8::from(depends & (pull >= other));
    }
    // Only a complex diagonal seems to pull.
    for row in rows.filter(|_| T::IS_COMPLEX) {
        let own = a.span(row).filter(|&entry| a.columns()[entry] as usize == row);
        own.for_each(|entry| flags[entry - first] = 0);
    }
}
