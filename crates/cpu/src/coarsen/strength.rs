//! Which entries of a matrix are strong.

use sparsum_backend::{DEPENDS, MUTUAL, Strength};
use sparsum_matrix::{Csr, Scalar};

use crate::parallel::{per_entry, rows_per_piece, tabulate};
use crate::rows::measures::{diagonal_entry, larger};
use crate::simd::prefetch::prefetch_rows;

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
    per_entry(a, |row, flags| {
        let bar = bars[row];
        for (flag, (column, value)) in flags.iter_mut().zip(a.row(row)) {
            let (pull, other) = (pull(value, bar), bars[column].abs());
            let depends = (column != row) & (pull >= bar.abs()) & (other < f64::INFINITY);
            *flag = DEPENDS * u8::from(depends) + MUTUAL * u8::from(depends & (pull >= other));
        }
    })
}
