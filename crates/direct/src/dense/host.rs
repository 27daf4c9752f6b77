//! LU on the host, by faer. The result does not depend on the number of threads.

use std::time::Instant;

use faer::{MatMut, MatRef};
use rayon::prelude::*;
use sparsum_matrix::memory::Collect;
use sparsum_matrix::{Dense, memory};

use super::machine::{Factored, Machine, Precision};
use super::rows::RowSize;
use crate::Factorable;
use crate::kernels::subtract_product;

/// Columns that are copied together, so that whole cache lines of each row are used.
const STRIP: usize = 32;
/// The right-hand sides that one thread substitutes together.
const GROUP: usize = 32;

/// A square matrix on the host. It is factored in double precision only.
pub struct Host<'a, T> {
    a: &'a Dense<T>,
    /// L and U, column by column.
    factors: Vec<T>,
    /// The row of the matrix that each row of the factors comes from.
    order: Vec<u32>,
}

impl<'a, T: Factorable> Host<'a, T> {
    /// Takes a square matrix with at least one row. Factoring allocates as much again.
    pub fn new(a: &'a Dense<T>) -> Self {
        assert!(a.rows() == a.cols() && a.rows() > 0);
        Self { a, factors: Vec::new(), order: Vec::new() }
    }
}

impl<T: Factorable, E> Machine<T, E> for Host<'_, T> {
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
        self.order = T::dense_lu(MatMut::from_column_major_slice_mut(&mut self.factors, n, n));
        let seconds = start.elapsed().as_secs_f64();
        let pivots = self.factors.iter().step_by(n + 1).map(|pivot| pivot.modulus()).collect();
        Ok(Factored { pivots, seconds })
    }

    fn substitute(&mut self, b: &[T]) -> Result<Vec<T>, E> {
        let n = self.a.rows();
        let in_order = b.chunks(n).flat_map(|b| self.order.iter().map(|&row| b[row as usize]));
        let mut x: Vec<T> = in_order.into_vec();
        let factors = MatRef::from_column_major_slice(&self.factors, n, n);
        x.par_chunks_mut(GROUP * n).for_each(|x| {
            let count = x.len() / n;
            let mut x = MatMut::from_column_major_slice_mut(x, n, count);
            T::solve_unit_lower(factors, x.as_mut());
            T::solve_upper(factors, x);
        });
        Ok(x)
    }

    fn multiply(&mut self, x: &[T]) -> Result<Vec<T>, E> {
        let (mut negated, n) = (memory::zeroed::<T>(x.len()), self.a.rows());
        subtract_product(
            MatMut::from_column_major_slice_mut(&mut negated, n, x.len() / n),
            MatRef::from_row_major_slice(self.a.values(), n, n),
            MatRef::from_column_major_slice(x, n, x.len() / n),
        );
        Ok(negated.into_iter().map(|value| -value).collect())
    }
}
