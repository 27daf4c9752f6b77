//! Matrices that several methods need, made by operations of the seam.

use std::sync::Arc;

use sparsum_backend::{Backend, Result};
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
