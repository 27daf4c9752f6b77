//! Matrices as maps, on which every operation is a few obvious lines.

use std::collections::BTreeMap;
use std::sync::Arc;

use sparsum_matrix::{Csr, Scalar};

use crate::{Backend, Result};

pub type Rows<T> = Vec<BTreeMap<usize, T>>;

pub fn to_rows<T: Scalar>(a: &Csr<T>) -> Rows<T> {
    let rows: Rows<T> = (0..a.rows()).map(|i| a.row(i).collect()).collect();
    assert_eq!(
        rows.iter().map(BTreeMap::len).sum::<usize>(),
        a.entries(),
        "a row repeats a column"
    );
    rows
}

pub fn to_csr<T: Scalar>(cols: usize, rows: &Rows<T>) -> Arc<Csr<T>> {
    Arc::new(Csr::from_rows(cols, rows.clone()).expect("columns are in range"))
}

pub fn sum<T: Scalar>(terms: impl IntoIterator<Item = T>) -> T {
    terms.into_iter().fold(T::ZERO, |sum, term| sum + term)
}

pub fn gather<T: Scalar>(terms: impl IntoIterator<Item = (usize, T)>) -> BTreeMap<usize, T> {
    let mut row = BTreeMap::new();
    terms.into_iter().for_each(|(column, value)| *row.entry(column).or_insert(T::ZERO) += value);
    row
}

pub fn entry<T: Scalar>(a: &Rows<T>, i: usize, j: usize) -> T {
    a[i].get(&j).copied().unwrap_or(T::ZERO)
}

pub fn apply<T: Scalar>(a: &Csr<T>, x: &[T]) -> Vec<T> {
    (0..a.rows()).map(|i| sum(a.row(i).map(|(j, value)| value * x[j]))).collect()
}

pub fn multiply<T: Scalar>(a: &Rows<T>, b: &Rows<T>) -> Rows<T> {
    let terms = |(&k, &left): (&usize, &T)| b[k].iter().map(move |(&j, &right)| (j, left * right));
    a.iter().map(|row| gather(row.iter().flat_map(terms))).collect()
}

pub fn transpose<T: Scalar>(a: &Csr<T>, conjugate: bool) -> Rows<T> {
    let mut rows = vec![BTreeMap::new(); a.cols()];
    for i in 0..a.rows() {
        a.row(i).for_each(|(j, value)| {
            _ = rows[j].insert(i, if conjugate { value.conj() } else { value })
        });
    }
    rows
}

pub fn fetch<B: Backend, T: Scalar>(backend: &B, x: &B::Vector<T>, len: usize) -> Result<Vec<T>> {
    let mut values = vec![T::ZERO; len];
    backend.read_vector(x, &mut values).map(|()| values)
}

pub fn poisoned<B: Backend, T: Scalar>(backend: &B, len: usize) -> Result<B::Vector<T>> {
    backend.vector(&vec![T::from_real(f64::NAN); len])
}

/// Equal up to the rounding of `T` in sums of terms of about the size `scale`.
#[track_caller]
pub fn assert_close<T: Scalar, U: Scalar>(what: &str, found: &[T], expected: &[U], scale: f64) {
    assert_eq!(found.len(), expected.len(), "{what}: length");
    let rounding = if size_of::<T>() == 4 { 1e-5 } else { 1e-12 };
    for (index, (&found, &expected)) in found.iter().zip(expected).enumerate() {
        let error = (found.cast::<U>() - expected).modulus();
        assert!(
            error <= rounding * (scale + expected.modulus()),
            "{what}[{index}]: {found:?}, not {expected:?}"
        );
    }
}

/// The same values; where only one side stores an entry, it must be zero.
#[track_caller]
pub fn assert_matrix<B: Backend, T: Scalar>(
    what: &str,
    backend: &B,
    found: &B::Matrix<T>,
    expected: &Rows<T>,
) -> Result<()> {
    let found = to_rows(&*backend.download(found)?);
    assert_eq!(found.len(), expected.len(), "{what}: rows");
    for i in 0..found.len() {
        let columns = || found[i].keys().chain(expected[i].keys());
        let [ours, theirs] =
            [&found, expected].map(|a| columns().map(|&j| entry(a, i, j)).collect::<Vec<_>>());
        assert_close(&format!("{what}, row {i} of {}", found.len()), &ours, &theirs, 100.0);
    }
    Ok(())
}

pub fn dot<T: Scalar>(x: &[T], y: &[T]) -> T {
    sum(x.iter().zip(y).map(|(x, &y)| x.conj() * y))
}

pub fn identity<T: Scalar>(n: usize) -> Rows<T> {
    (0..n).map(|i| [(i, T::ONE)].into()).collect()
}
