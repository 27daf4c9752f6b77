//! Sums and products of sparse matrices, row by row.

use std::ops::Range;

use sparsum_backend::NO_LABEL;
use sparsum_matrix::{Csr, Scalar};

use super::accumulator::RowSum;
use crate::parallel::{rows_per_piece, tabulate, vectorized};
use crate::rows::block_row::BlockRow;
use crate::rows::buffer::{RowBuffer, Rows};
use crate::rows::builder::build;
use crate::simd::prefetch::prefetch;

pub fn add<T: Scalar>(a: &Csr<T>, factor: T, b: &Csr<T>) -> Csr<T> {
    assert_eq!((a.rows(), a.cols()), (b.rows(), b.cols()));
    let fill = |sum: &mut RowSum<T>, rows: Range<usize>, out: &mut RowBuffer<T>| {
        sum.sum_rows(rows, out, |terms, row| {
            terms.add_row::<8>(T::ONE, &a.into(), row);
            terms.add_row::<8>(factor, &b.into(), row);
        });
    };
    build((a.rows(), a.cols()), rows_per_piece(a), || RowSum::new(a.cols()), fill)
}

pub fn multiply<T: Scalar>(a: &Csr<T>, b: &Csr<T>) -> Csr<T> {
    assert_eq!(a.cols(), b.rows());
    let fill = |sum: &mut _, rows, out: &mut _| multiply_rows(a, rows, b, sum, out);
    build((a.rows(), b.cols()), rows_per_piece(a), || RowSum::new(b.cols()), fill)
}

/// Appends some rows of `a b`.
pub fn multiply_rows<T: Scalar>(
    a: &Csr<T>,
    rows: Range<usize>,
    b: &Csr<T>,
    sum: &mut RowSum<T>,
    out: &mut RowBuffer<T>,
) {
    let b = Rows::from(b);
    vectorized(
        #[inline(always)]
        || {
            sum.sum_rows(
                rows,
                out,
                #[inline(always)]
                |terms, row| terms.add_rows::<4>(a, row, |middle| (&b, middle)),
            )
        },
    )
}

pub fn submatrix<T: Scalar>(pick: &Csr<T>, a: &Csr<T>, place: &Csr<T>) -> Csr<T> {
    let new_column = |j: usize| place.columns()[place.span(j)].first().copied().unwrap_or(NO_LABEL);
    let new_columns = tabulate(place.rows(), rows_per_piece(place), new_column);
    if !new_columns.iter().filter(|&&j| j != NO_LABEL).is_sorted() {
        return renumbered(pick, a, (&new_columns, place.cols()));
    }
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

/// A submatrix whose columns change their order. Its rows are sorted again, which the products by
/// blocks need to be quick; those of one node share that work.
fn renumbered<T: Scalar>(
    pick: &Csr<T>,
    a: &Csr<T>,
    (new_columns, cols): (&[u32], usize),
) -> Csr<T> {
    let fill = |order: &mut Vec<u64>, rows: Range<usize>, out: &mut RowBuffer<T>| {
        let (mut last, picked) = (None, &pick.columns()[rows]);
        for (at, &row) in picked.iter().enumerate() {
            // The rows come in no order that the hardware could foresee.
            let ahead = |steps: usize| picked.get(at + steps).map_or(0, |&row| row as usize);
            prefetch(a.offsets(), ahead(8));
            Rows::from(a).prefetch::<16>(ahead(4));
            let (columns, values) = Rows::from(a).slices(row as usize);
            if last.replace(columns) != Some(columns) {
                let new = columns.iter().map(|&j| new_columns[j as usize]).zip(0..);
                order.clear();
                order.extend(
                    new.filter(|key| key.0 != NO_LABEL)
                        .map(|(j, place)| u64::from(j) << 32 | place),
                );
                order.sort_unstable();
            }
            out.push_row(
                order.iter().map(|&key| ((key >> 32) as u32, values[key as u32 as usize])),
            );
        }
    };
    build((pick.rows(), cols), rows_per_piece(a), Vec::new, fill)
}

pub fn amalgamate<T: Scalar>(a: &Csr<T>, block: usize) -> Csr<T> {
    let nodes = a.rows() / block;
    let entry = |node: usize, column: u32, squares: f64| {
        (
            column,
            T::from_real(if column as usize == node { squares.sqrt() } else { -squares.sqrt() }),
        )
    };
    if block == 3 {
        let fill = |row: &mut BlockRow<T, 3, 3>, range: Range<usize>, out: &mut RowBuffer<T>| {
            for node in range {
                row.load(a.into(), node);
                out.push_row(row.columns.iter().zip(&row.blocks).map(|(&column, values)| {
                    let squares = values.as_flattened().iter().map(|value| value.modulus_squared());
                    entry(node, column, squares.sum())
                }));
            }
        };
        return build((nodes, nodes), rows_per_piece(a), || BlockRow::new(a.cols()), fill);
    }
    // Division by multiplication, exact for 31-bit columns and small blocks.
    let reciprocal = (1u128 << 40).div_ceil(block as u128);
    let fill = |(sum, squares): &mut (RowSum<f64>, RowBuffer<f64>),
                range: Range<usize>,
                out: &mut RowBuffer<T>| {
        squares.clear();
        sum.sum_rows(range.clone(), squares, |terms, node| {
            let span = a.offsets()[node * block]..a.offsets()[(node + 1) * block];
            terms.add_kept(a.columns()[span.clone()].iter().zip(&a.values()[span]).map(
                |(&j, value)| {
                    (((u128::from(j) * reciprocal) >> 40) as u32, value.modulus_squared(), true)
                },
            ));
        });
        for (place, node) in range.enumerate() {
            out.push_row(squares.rows().row(place).map(|(column, sum)| entry(node, column, sum)));
        }
    };
    build((nodes, nodes), rows_per_piece(a), || (RowSum::new(nodes), RowBuffer::default()), fill)
}
