//! Matrices that several methods need, made by operations of the seam.

use std::sync::Arc;

use sparsum_backend::{Backend, Epilogue, Result, Shape};
use sparsum_matrix::memory::Collect;
use sparsum_matrix::{Csr, Scalar};

/// A matrix on the host with sorted rows, as factorisations need it.
pub fn sorted_on_host<B: Backend, T: Scalar>(backend: &B, a: &B::Matrix<T>) -> Result<Arc<Csr<T>>> {
    let host = backend.download(a)?;
    if host.is_canonical() {
        return Ok(host);
    }
    backend.download(&sorted(backend, a)?)
}

/// A matrix with sorted rows.
pub fn sorted<B: Backend, T: Scalar>(backend: &B, a: &B::Matrix<T>) -> Result<B::Matrix<T>> {
    backend.transpose(&backend.transpose(a, false)?, false)
}

/// The matrix whose row `i` picks element `picked[i]` of `len`, times `weight(i)`.
pub fn selection<B: Backend, T: Scalar>(
    backend: &B,
    picked: Vec<u32>,
    len: usize,
    weight: impl Fn(usize) -> f64,
) -> Result<B::Matrix<T>> {
    let values = (0..picked.len()).map(|row| T::from_real(weight(row))).into_vec();
    let matrix = Csr::new(len, (0..=picked.len()).into_vec(), picked, values);
    backend.upload(&Arc::new(matrix.expect("picks lie inside the vector")))
}

/// `diag(values)`.
pub fn diagonal_matrix<B: Backend, T: Scalar>(backend: &B, values: Vec<T>) -> Result<B::Matrix<T>> {
    let len = values.len();
    let matrix = Csr::new(len, (0..=len).into_vec(), (0..len as u32).into_vec(), values);
    backend.upload(&Arc::new(matrix.expect("a value for each row")))
}

/// The matrices that pick one of the `size` unknowns of every node, and put it back.
pub fn component<B: Backend, T: Scalar>(
    backend: &B,
    rows: usize,
    [which, size]: [usize; 2],
) -> Result<[B::Matrix<T>; 2]> {
    let picked = (which as u32..rows as u32).step_by(size).into_vec();
    let pick = selection::<B, T>(backend, picked, rows, |_| 1.0)?;
    let place = backend.transpose(&pick, false)?;
    Ok([pick, place])
}

/// The labelled nodes' share of a vector that has `width` values for each node.
pub fn labelled_part<B: Backend, T: Scalar>(
    backend: &B,
    labels: &B::Labels,
    all: &B::Vector<T>,
    width: usize,
) -> Result<B::Vector<T>> {
    let pick = backend.transpose(&backend.tentative::<T>(labels, width)?, false)?;
    let mut picked = backend.zeros(pick.rows())?;
    backend.apply::<T>(
        &backend.to_solve_format::<T, T>(&pick, 1.0)?,
        all,
        &mut picked,
        Epilogue::Set,
    );
    Ok(picked)
}
