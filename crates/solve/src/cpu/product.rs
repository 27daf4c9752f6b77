//! Sums and products of sparse matrices, row by row.

use std::ops::Range;

use rayon::prelude::*;
use sparsum_matrix::{Csr, Scalar};

use super::accumulator::Accumulator;
use super::builder::{RowBuffer, build};
use super::parallel::{map_ranges, rows_per_piece, vectorized};
use super::rows::diagonal_entry;
use crate::seam::{CANCELLATION, NO_LABEL};

/// The matrix whose rows `add_terms(row, accumulator)` sums up.
fn accumulate<T: Scalar>(
    shape: (usize, usize),
    piece: usize,
    add_terms: impl Fn(usize, &mut Accumulator<T>) + Sync,
) -> Csr<T> {
    build(
        shape,
        piece,
        || Accumulator::new(shape.1),
        |sum, rows, out| {
            for row in rows {
                add_terms(row, sum);
                out.push_row(sum.drain().map(|(column, [value])| (column, value)));
            }
        },
    )
}

pub fn add<T: Scalar>(a: &Csr<T>, factor: T, b: &Csr<T>) -> Csr<T> {
    assert_eq!((a.rows(), a.cols()), (b.rows(), b.cols()));
    accumulate((a.rows(), a.cols()), rows_per_piece(a), |row, sum| {
        sum.add_row([T::ONE], a, row);
        sum.add_row([factor], b, row);
    })
}

pub fn multiply<T: Scalar>(a: &Csr<T>, b: &Csr<T>) -> Csr<T> {
    assert_eq!(a.cols(), b.rows());
    accumulate((a.rows(), b.cols()), rows_per_piece(a), |row, sum| {
        a.row(row).for_each(|(middle, value)| sum.add_row([value], b, middle));
    })
}

pub fn submatrix<T: Scalar>(pick: &Csr<T>, a: &Csr<T>, place: &Csr<T>) -> Csr<T> {
    let new_column = |j: usize| place.columns()[place.span(j)].first().copied().unwrap_or(NO_LABEL);
    let new_columns = super::parallel::tabulate(place.rows(), rows_per_piece(place), new_column);
    build(
        (pick.rows(), place.cols()),
        rows_per_piece(a),
        || (),
        |(), rows, out| {
            for &row in &pick.columns()[rows] {
                out.push_kept(
                    a.row(row as usize)
                        .map(|(j, value)| (new_columns[j], value, new_columns[j] != NO_LABEL)),
                );
            }
        },
    )
}

pub fn condense<T: Scalar>(a: &Csr<T>, block: usize) -> Csr<T> {
    let nodes = a.rows() / block;
    // Division by multiplication, exact for 31-bit columns and small blocks.
    let reciprocal = (1u128 << 40).div_ceil(block as u128);
    build(
        (nodes, nodes),
        rows_per_piece(a),
        || Accumulator::<f64>::new(nodes),
        |sum, range, out| {
            for node in range {
                let span = a.offsets()[node * block]..a.offsets()[(node + 1) * block];
                for (&column, value) in a.columns()[span.clone()].iter().zip(&a.values()[span]) {
                    sum.add(
                        ((u128::from(column) * reciprocal) >> 40) as u32,
                        [value.modulus_squared()],
                    );
                }
                out.push_row(sum.drain().map(|(column, [squares])| {
                    (
                        column,
                        T::from_real(if column as usize == node {
                            squares.sqrt()
                        } else {
                            -squares.sqrt()
                        }),
                    )
                }));
            }
        },
    )
}

/// `r a p`, one row of `r a` at a time, so that no intermediate matrix is ever stored.
pub fn galerkin<T: Scalar>(r: &Csr<T>, a: &Csr<T>, p: &Csr<T>) -> Csr<T> {
    assert_eq!((r.cols(), a.cols()), (a.rows(), p.rows()));
    let comes_in = |size: usize| {
        let columns = |row| &r.columns()[r.span(row)];
        let rows = (0..r.rows()).into_par_iter().with_min_len(rows_per_piece(r));
        r.rows().is_multiple_of(size) && rows.all(|row| columns(row) == columns(row - row % size))
    };
    // The near-null-space vectors of an aggregate give rows with one pattern.
    match [6, 3].into_iter().find(|&size| comes_in(size)) {
        Some(6) => galerkin_in_groups::<T, 6>(r, a, p),
        Some(_) => galerkin_in_groups::<T, 3>(r, a, p),
        None => galerkin_in_groups::<T, 1>(r, a, p),
    }
}

fn galerkin_in_groups<T: Scalar, const N: usize>(r: &Csr<T>, a: &Csr<T>, p: &Csr<T>) -> Csr<T> {
    let span = (widest_row(r) + 2 * bandwidth(a) + 1).min(a.cols());
    let workspace =
        || (Accumulator::<T, N>::new(span), Accumulator::<T, N>::new(p.cols()), Vec::new());
    let fill = |(fine, coarse, sums): &mut (Accumulator<T, N>, Accumulator<T, N>, Vec<_>),
                rows: Range<usize>,
                out: &mut RowBuffer<T>| {
        vectorized(
            #[inline(always)]
            || {
                for first in rows.step_by(N) {
                    let (span, values) = (r.span(first), r.values());
                    let weights = |entry: usize| {
                        std::array::from_fn(|lane| values[entry + lane * span.len()])
                    };
                    fine.add_rows(
                        a,
                        span.clone().map(|entry| (r.columns()[entry] as usize, weights(entry))),
                    );
                    coarse.add_rows(p, fine.drain().map(|(middle, sums)| (middle as usize, sums)));
                    sums.clear();
                    sums.extend(coarse.drain());
                    for lane in 0..N {
                        if let [(_, only)] = sums.as_mut_slice()
                            && only[lane].modulus() < CANCELLATION * uncancelled(r, a, first + lane)
                        {
                            only[lane] = T::ZERO;
                        }
                        out.push_row(sums.iter().map(|(column, sums)| (*column, sums[lane])));
                    }
                }
            },
        )
    };
    build((r.rows(), p.cols()), rows_per_piece(r).next_multiple_of(N), workspace, fill)
}

/// The size that a coarse diagonal entry would have if nothing cancelled.
#[cold]
fn uncancelled<T: Scalar>(r: &Csr<T>, a: &Csr<T>, row: usize) -> f64 {
    r.row(row).map(|(i, weight)| weight.modulus_squared() * diagonal_entry(a, i).modulus()).sum()
}

/// The largest `measure(rows, least column, greatest column)` over runs of rows.
fn largest_over_runs<T: Scalar>(
    a: &Csr<T>,
    run: usize,
    measure: impl Fn(Range<usize>, usize, usize) -> usize + Sync,
) -> usize {
    let of_run = |rows: Range<usize>| {
        let columns = a.columns()[a.offsets()[rows.start]..a.offsets()[rows.end]].iter();
        let (least, most) = vectorized(
            #[inline(always)]
            || columns.fold((u32::MAX, 0), |(least, most), &j| (least.min(j), most.max(j))),
        );
        if least > most { 0 } else { measure(rows, least as usize, most as usize) }
    };
    map_ranges(a.rows(), run, of_run).into_iter().max().unwrap_or(0)
}

/// A bound on the distance between two columns of a row.
fn widest_row<T: Scalar>(a: &Csr<T>) -> usize {
    largest_over_runs(a, rows_per_piece(a), |_, least, most| most - least)
}

/// A bound on the distance of an entry from the diagonal.
fn bandwidth<T: Scalar>(a: &Csr<T>) -> usize {
    largest_over_runs(a, rows_per_piece(a), |rows, least, most| {
        rows.end.abs_diff(least).max(rows.start.abs_diff(most))
    })
}
