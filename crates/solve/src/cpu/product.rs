//! Sums and products of sparse matrices, row by row.

use sparsum_matrix::{Csr, Scalar};

use super::accumulator::Accumulator;
use super::builder::{RowBuffer, build};
use super::parallel::{map_ranges, rows_per_piece};
use crate::seam::CANCELLATION;

/// Adds `factor` times one row of `a` to a sum.
#[inline(always)]
pub fn add_row<T: Scalar>(sum: &mut Accumulator<T>, factor: T, a: &Csr<T>, row: usize) {
    let span = a.span(row);
    sum.add_row(factor, &a.columns()[span.clone()], &a.values()[span]);
}

/// The matrix whose rows `add_terms(row, accumulator)` sums up.
fn accumulate<T: Scalar>(
    shape: (usize, usize),
    piece: usize,
    add_terms: impl Fn(usize, &mut Accumulator<T>) + Sync,
) -> Csr<T> {
    let fill = |sum: &mut Accumulator<T>, rows: std::ops::Range<usize>, out: &mut RowBuffer<T>| {
        for row in rows {
            add_terms(row, sum);
            sum.drain(|column, value| out.push(column, value));
            out.end_row();
        }
    };
    build(shape, piece, || Accumulator::new(shape.1), fill)
}

pub fn add<T: Scalar>(a: &Csr<T>, factor: T, b: &Csr<T>) -> Csr<T> {
    assert_eq!((a.rows(), a.cols()), (b.rows(), b.cols()));
    accumulate((a.rows(), a.cols()), rows_per_piece(a), |row, sum| {
        add_row(sum, T::ONE, a, row);
        add_row(sum, factor, b, row);
    })
}

pub fn multiply<T: Scalar>(a: &Csr<T>, b: &Csr<T>) -> Csr<T> {
    assert_eq!(a.cols(), b.rows());
    accumulate((a.rows(), b.cols()), rows_per_piece(a), |row, sum| {
        a.row(row).for_each(|(middle, value)| add_row(sum, value, b, middle));
    })
}

pub fn condense<T: Scalar>(a: &Csr<T>, block: usize) -> Csr<T> {
    let nodes = a.rows() / block;
    let fill =
        |sum: &mut Accumulator<f64>, range: std::ops::Range<usize>, out: &mut RowBuffer<T>| {
            for node in range {
                let span = a.offsets()[node * block]..a.offsets()[(node + 1) * block];
                for (&column, value) in a.columns()[span.clone()].iter().zip(&a.values()[span]) {
                    sum.add(column / block as u32, value.modulus_squared());
                }
                sum.drain(|column, squares| {
                    let sign = if column as usize == node { 1.0 } else { -1.0 };
                    out.push(column, T::from_real(sign * squares.sqrt()));
                });
                out.end_row();
            }
        };
    build((nodes, nodes), rows_per_piece(a), || Accumulator::new(nodes), fill)
}

/// `r a p`, one row of `r a` at a time, so that no intermediate matrix is ever stored.
pub fn galerkin<T: Scalar>(r: &Csr<T>, a: &Csr<T>, p: &Csr<T>) -> Csr<T> {
    assert_eq!((r.cols(), a.cols()), (a.rows(), p.rows()));
    let span = (widest_row(r) + 2 * bandwidth(a) + 1).min(a.cols());
    let workspace = || (Accumulator::new(span), Accumulator::new(p.cols()));
    build(
        (r.rows(), p.cols()),
        rows_per_piece(r).div_ceil(4),
        workspace,
        |(fine, coarse), rows, out| {
            for row in rows {
                r.row(row).for_each(|(middle, value)| add_row(fine, value, a, middle));
                fine.drain(|middle, value| add_row(coarse, value, p, middle as usize));
                let alone = coarse.len() == 1;
                coarse.drain(|column, value| {
                    let noise = alone && value.modulus() < CANCELLATION * uncancelled(r, a, row);
                    out.push(column, if noise { T::ZERO } else { value });
                });
                out.end_row();
            }
        },
    )
}

/// The size that a coarse diagonal entry would have if nothing cancelled.
#[cold]
fn uncancelled<T: Scalar>(r: &Csr<T>, a: &Csr<T>, row: usize) -> f64 {
    let term = |(i, weight): (usize, T)| {
        weight.modulus_squared() * super::rows::diagonal_entry(a, i).modulus()
    };
    r.row(row).map(term).sum()
}

fn largest_over_rows<T: Scalar>(
    a: &Csr<T>,
    measure: impl Fn(u32, u32, u32) -> u32 + Sync,
) -> usize {
    let of_rows = |rows: std::ops::Range<usize>| {
        let of_row = |row: usize| {
            let columns = a.columns()[a.span(row)].iter();
            let (least, most) =
                columns.fold((u32::MAX, 0), |(least, most), &j| (least.min(j), most.max(j)));
            if least > most { 0 } else { measure(row as u32, least, most) }
        };
        rows.map(of_row).max().unwrap_or(0)
    };
    map_ranges(a.rows(), rows_per_piece(a), of_rows).into_iter().max().unwrap_or(0) as usize
}

fn widest_row<T: Scalar>(a: &Csr<T>) -> usize {
    largest_over_rows(a, |_, least, most| most - least)
}

fn bandwidth<T: Scalar>(a: &Csr<T>) -> usize {
    largest_over_rows(a, |row, least, most| row.abs_diff(least).max(row.abs_diff(most)))
}
