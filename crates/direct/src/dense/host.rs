//! LU on the host: recursive in the columns (Toledo, 1997), over faer's products. The result does
//! not depend on the number of threads.

use std::time::Instant;

use faer::{MatMut, MatRef};
use rayon::prelude::*;
use sparsum_matrix::{Dense, Scalar, memory};

use super::blocks::{solve_unit_lower, solve_upper, subtract_product};
use super::{Factored, Machine, Precision, RowSize};
use crate::Field;
use crate::frontal::kernels::{self, subtract_multiple, vectorized};

/// Panels of up to this many columns are eliminated one column at a time.
const LEAF: usize = 8;
/// Columns that are copied together, so that whole cache lines of each row are used.
const STRIP: usize = 32;

/// A square matrix on the host. It is factored in double precision only.
pub struct Host<'a, T> {
    a: &'a Dense<T>,
    /// L and U, column by column.
    factors: Vec<T>,
    /// The row that was exchanged with each row in turn.
    swaps: Vec<usize>,
}

impl<'a, T: Field> Host<'a, T> {
    /// Takes a square matrix with at least one row. Factoring allocates as much again.
    pub fn new(a: &'a Dense<T>) -> Self {
        assert!(a.rows() == a.cols() && a.rows() > 0);
        Self { a, factors: Vec::new(), swaps: vec![0; a.rows()] }
    }
}

impl<T: Field, E> Machine<T, E> for Host<'_, T> {
    fn row_sizes(&mut self) -> Result<Vec<RowSize>, E> {
        Ok(self.a.values().par_chunks(self.a.cols()).map(RowSize::of).collect())
    }

    fn factor(&mut self, weights: &[f64], precision: Precision) -> Result<Factored, E> {
        assert_eq!(precision, Precision::Double);
        let (a, n) = (self.a, self.a.rows());
        if self.factors.is_empty() {
            self.factors = memory::zeroed(n * n);
        }
        self.factors.par_chunks_mut(STRIP * n).enumerate().for_each(|(strip, columns)| {
            for (i, &weight) in weights.iter().enumerate() {
                let row = &a.row(i)[strip * STRIP..];
                let places = columns[i..].iter_mut().step_by(n);
                places.zip(row).for_each(|(to, from)| *to = from.scaled(weight));
            }
        });
        let start = Instant::now();
        eliminate(&mut self.factors, n, 0, &mut self.swaps);
        let seconds = start.elapsed().as_secs_f64();
        let pivots = self.factors.iter().step_by(n + 1).map(|pivot| pivot.modulus()).collect();
        Ok(Factored { pivots, seconds })
    }

    fn substitute(&mut self, b: &[T]) -> Result<Vec<T>, E> {
        let (mut x, n) = (b.to_vec(), self.a.rows());
        exchange(&mut x, n, 0, &self.swaps);
        let factors = MatRef::from_column_major_slice(&self.factors, n, n);
        solve_unit_lower(factors, MatMut::from_column_major_slice_mut(&mut x, n, b.len() / n));
        solve_upper(factors, MatMut::from_column_major_slice_mut(&mut x, n, b.len() / n));
        Ok(x)
    }

    fn multiply(&mut self, x: &[T]) -> Result<Vec<T>, E> {
        let (mut negated, n) = (vec![T::ZERO; x.len()], self.a.rows());
        subtract_product(
            MatMut::from_column_major_slice_mut(&mut negated, n, x.len() / n),
            MatRef::from_row_major_slice(self.a.values(), n, n),
            MatRef::from_column_major_slice(x, n, x.len() / n),
        );
        Ok(negated.into_iter().map(|value| -value).collect())
    }
}

/// Applies the swaps of the rows from `top` on to whole columns of height `n`.
fn exchange<T: Scalar>(columns: &mut [T], n: usize, top: usize, swaps: &[usize]) {
    let is_large = columns.len() / n * swaps.len() > 1 << 14;
    kernels::for_each(columns.chunks_mut(LEAF * n), is_large, |columns| {
        for column in columns.chunks_mut(n) {
            swaps.iter().zip(top..).for_each(|(&other, row)| column.swap(row, other));
        }
    });
}

/// Factors the rows from `top` on of some whole columns of height `n`.
fn eliminate<T: Field>(columns: &mut [T], n: usize, top: usize, swaps: &mut [usize]) {
    let width = swaps.len();
    if width <= LEAF {
        return vectorized(
            #[inline(always)]
            || eliminate_leaf(columns, n, top, swaps),
        );
    }
    let half = (width / 2).next_multiple_of(LEAF);
    let ((left, right), (early, late)) = (columns.split_at_mut(half * n), swaps.split_at_mut(half));
    eliminate(left, n, top, early);
    exchange(right, n, top, early);
    let l = MatRef::from_column_major_slice(left, n, half).subrows(top, n - top);
    let rest =
        MatMut::from_column_major_slice_mut(right, n, width - half).subrows_mut(top, n - top);
    let ((triangle, below), (mut u, trailing)) =
        (l.split_at_row(half), rest.split_at_row_mut(half));
    solve_unit_lower(triangle, u.as_mut());
    subtract_product(trailing, below, u.as_ref());
    eliminate(right, n, top + half, late);
    exchange(left, n, top + half, late);
}

#[inline(always)]
fn eliminate_leaf<T: Scalar>(columns: &mut [T], n: usize, top: usize, swaps: &mut [usize]) {
    for (j, swap) in swaps.iter_mut().enumerate() {
        let (row, mut largest) = (top + j, 0.0);
        *swap = row;
        for (value, i) in columns[j * n..][row..n].iter().zip(row..) {
            let size = value.re().abs() + value.im().abs();
            if size > largest {
                (largest, *swap) = (size, i);
            }
        }
        columns.chunks_mut(n).for_each(|column| column.swap(row, *swap));
        let (column, later) = columns[j * n..].split_at_mut(n);
        let inverse = column[row].inverse_or_zero();
        column[row + 1..].iter_mut().for_each(|value| *value *= inverse);
        for other in later.chunks_mut(n) {
            let factor = other[row];
            subtract_multiple(&mut other[row + 1..], factor, &column[row + 1..]);
        }
    }
}
