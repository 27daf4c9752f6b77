//! The right-hand sides and the starts that flags ask for, in place of files.

use std::ops::Range;

use rayon::prelude::*;
use sparsum::{Csr, Dense, Matrix};
use sparsum_backend::random_unit;
use sparsum_matrix::{Scalar, memory};

use crate::solve::args::Args;

/// Unlike those that the solver draws for its own estimates.
const SEED: u32 = 4242;

pub fn constant<T: Scalar>(len: usize, value: f64) -> Vec<T> {
    let mut values = memory::zeroed(len);
    values.par_chunks_mut(1 << 18).for_each(|part| part.fill(T::from_real(value)));
    values
}

pub fn sum<S: Scalar, T: Scalar>(values: &[S]) -> T {
    values.iter().fold(T::ZERO, |sum, value| sum + value.cast())
}

/// The product with a vector of ones.
pub fn row_sums<T: Scalar>(matrix: &Matrix) -> Vec<T> {
    fn sparse<S: Scalar, T: Scalar>(a: &Csr<S>) -> Vec<T> {
        (0..a.rows()).map(|row| sum(&a.values()[a.span(row)])).collect()
    }
    fn dense<S: Scalar, T: Scalar>(a: &Dense<S>) -> Vec<T> {
        (0..a.rows()).map(|row| sum(a.row(row))).collect()
    }
    match matrix {
        Matrix::Sparse(a) => sparse(a),
        Matrix::SparseComplex(a) => sparse(a),
        Matrix::Dense(a) => dense(a),
        Matrix::DenseComplex(a) => dense(a),
    }
}

/// Some rows of the initial guess, unless it is zero.
pub fn start<T: Scalar>(args: &Args, rows: Range<usize>) -> Option<Vec<T>> {
    match args.initial {
        Some(value) => (value != 0.0).then(|| constant(rows.len(), value)),
        None => (args.random_initial || args.f0)
            .then(|| rows.map(|row| T::from_real(random_unit(row, SEED))).collect()),
    }
}
