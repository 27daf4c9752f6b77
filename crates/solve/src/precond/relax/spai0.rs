//! SPAI-0 (Bröker and Grote, 2002): the diagonal `M` that leaves the least `‖I - M A‖`, which needs
//! no damping. In blocks it is the same formula, `A_iiᴴ / Σ‖A_ij‖²`, with Frobenius norms.

use std::sync::Arc;

use sparsum_backend::{Backend, Diagonal, Result, Shape};
use sparsum_matrix::{Csr, Scalar, memory};

use super::polynomial::{Step, Weights};
use super::smoother::Target;

pub fn design<B: Backend, T: Scalar, U: Scalar>(
    target: &Target<'_, B, T, U>,
    block: usize,
) -> Result<(Weights<B, U>, Vec<Step>)> {
    let weights = match block {
        1 => Weights::diagonal(target, Diagonal::LeastSquares)?,
        _ => Weights::matrix(target, &in_blocks(target.backend, target.a, block)?)?,
    };
    Ok((weights, Step::single(1.0)))
}

fn in_blocks<B: Backend, T: Scalar>(
    backend: &B,
    a: &B::Matrix<T>,
    size: usize,
) -> Result<B::Matrix<T>> {
    // The blocks' own norms have the weights `‖A_ii‖ / Σ‖A_ij‖²`, and `1 / ‖A_ii‖`.
    let (norms, rows) = (backend.amalgamate(a, size)?, a.rows());
    let [mut shares, mut inverses] = [(); 2].map(|()| memory::zeroed::<T>(rows / size));
    backend.read_vector(&backend.diagonal(&norms, Diagonal::LeastSquares)?, &mut shares)?;
    backend.read_vector(&backend.diagonal(&norms, Diagonal::Inverse)?, &mut inverses)?;
    let a = backend.download(a)?;
    let mut weights = memory::zeroed::<T>(rows * size);
    for i in 0..rows {
        for (j, value) in a.row(i).filter(|entry| entry.0 / size == i / size) {
            weights[j * size + i % size] = value.conj() * inverses[i / size] * shares[i / size];
        }
    }
    let row = |i: usize| (i - i % size..).zip(weights[i * size..][..size].iter().copied());
    let weights = Csr::from_rows(rows, (0..rows).map(row)).expect("the blocks fill the diagonal");
    backend.upload(&Arc::new(weights))
}
