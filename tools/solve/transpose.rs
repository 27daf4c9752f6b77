//! `--transpose` and `--adjoint` in a single process. Nothing has a use for the matrix as it was read.

use std::sync::Arc;

use sparsum::{Csr, Dense, Error, Matrix};
use sparsum_backend::{Algebra, Storage};
use sparsum_cpu::Cpu;
use sparsum_matrix::Scalar;

pub fn transposed(matrix: Matrix, conjugate: bool) -> Result<Matrix, Error> {
    Ok(match matrix {
        Matrix::Sparse(a) => Matrix::Sparse(sparse(a, conjugate)?),
        Matrix::SparseComplex(a) => Matrix::SparseComplex(sparse(a, conjugate)?),
        Matrix::Dense(a) => Matrix::Dense(dense(&a, conjugate)),
        Matrix::DenseComplex(a) => Matrix::DenseComplex(dense(&a, conjugate)),
    })
}

fn sparse<T: Scalar>(a: Csr<T>, conjugate: bool) -> Result<Csr<T>, Error> {
    Cpu.download(&Cpu.transpose(&a.into(), conjugate)?).map(Arc::unwrap_or_clone)
}

fn dense<T: Scalar>(a: &Dense<T>, conjugate: bool) -> Dense<T> {
    Dense::from_fn(
        a.cols(),
        a.rows(),
        |i, j| if conjugate { a.row(j)[i].conj() } else { a.row(j)[i] },
    )
}
