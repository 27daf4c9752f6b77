//! Where two matrices of one shape differ.

use rayon::prelude::*;
use sparsum_matrix::{Csr, Scalar, memory};

use crate::each_row;

/// A place where two matrices hold different values.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Mismatch<T> {
    /// Its row, from 0.
    pub row: usize,
    /// Its column, from 0.
    pub column: usize,
    /// The value in each matrix.
    pub values: [T; 2],
    /// Their distance over the largest modulus in that column of either matrix; infinite where a
    /// value is not finite.
    pub relative: f64,
}

/// The result of a comparison. An entry that is not stored is zero, and NaN equals NaN.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Difference<T> {
    /// The number of mismatches beyond the tolerance.
    pub count: usize,
    /// The first of them, row by row.
    pub first: Option<Mismatch<T>>,
    /// The largest mismatch, even if it is within the tolerance.
    pub largest: Option<Mismatch<T>>,
}

impl<T: Scalar> Difference<T> {
    const NONE: Self = Self { count: 0, first: None, largest: None };

    /// Compares with a tolerance on [`Mismatch::relative`]; a tolerance of zero forgives nothing.
    /// Measuring by the column suits vectors, and keeps penalty rows from hiding the others.
    ///
    /// # Panics
    /// If the shapes differ.
    pub fn between(a: &Csr<T>, b: &Csr<T>, tolerance: f64) -> Self {
        assert_eq!([a.rows(), a.cols()], [b.rows(), b.cols()]);
        let mismatches = |row| pairs([a, b], row).filter(|&(_, [x, y])| !is_same(x, y));
        if each_row(a.rows()).all(|row| mismatches(row).next().is_none()) {
            return Self::NONE;
        }
        let scales = column_scales([a, b]);
        let of_row = |row| {
            let one = |(column, values @ [x, y]): (usize, [T; 2])| {
                let relative = match x.is_finite() && y.is_finite() {
                    true => (x - y).modulus() / scales[column],
                    false => f64::INFINITY,
                };
                let largest = Some(Mismatch { row, column, values, relative });
                let counts = tolerance == 0.0 || relative > tolerance;
                Self { count: counts.into(), first: largest.filter(|_| counts), largest }
            };
            mismatches(row).map(one).fold(Self::NONE, Self::then)
        };
        each_row(a.rows()).map(of_row).reduce(|| Self::NONE, Self::then)
    }

    fn then(self, later: Self) -> Self {
        let size = |part: &Self| part.largest.map(|mismatch| mismatch.relative);
        Self {
            count: self.count + later.count,
            first: self.first.or(later.first),
            largest: if size(&later) > size(&self) { later.largest } else { self.largest },
        }
    }
}

/// Equality, but that NaN equals NaN.
pub(crate) fn is_same<T: Scalar>(a: T, b: T) -> bool {
    let same = |a: f64, b: f64| a == b || (a.is_nan() && b.is_nan());
    same(a.re(), b.re()) && same(a.im(), b.im())
}

/// Each column that either matrix stores in a row, with both values.
fn pairs<T: Scalar>(matrices: [&Csr<T>; 2], row: usize) -> impl Iterator<Item = (usize, [T; 2])> {
    let mut rows = matrices.map(|a| a.row(row).peekable());
    std::iter::from_fn(move || {
        let column = rows.iter_mut().filter_map(|row| Some(row.peek()?.0)).min()?;
        let entries = rows.each_mut().map(|row| row.next_if(|entry| entry.0 == column));
        Some((column, entries.map(|entry| entry.map_or(T::ZERO, |entry| entry.1))))
    })
}

/// The largest finite modulus in each column.
fn column_scales<T: Scalar>(matrices: [&Csr<T>; 2]) -> Vec<f64> {
    let mut scales: Vec<f64> = memory::zeroed(matrices[0].cols());
    let entries = matrices.into_iter().flat_map(|a| a.columns().iter().zip(a.values()));
    for (&column, value) in entries.filter(|entry| entry.1.is_finite()) {
        let scale = &mut scales[column as usize];
        *scale = scale.max(value.modulus());
    }
    scales
}
