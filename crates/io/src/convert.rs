//! A matrix of any kind as the one kind that a caller works with.

use sparsum_matrix::{Complex64, Csr, Dense, Scalar, StructureError, memory};

use crate::Matrix;

/// A type of value that files hold: `f64` or [`Complex64`].
pub trait Stored: Scalar {
    /// The matrix in compressed rows, without the zeros of a dense one. `f64` drops imaginary parts.
    fn sparse_of(matrix: Matrix) -> Result<Csr<Self>, StructureError>;
    /// The matrix with every value stored. `f64` drops imaginary parts.
    fn dense_of(matrix: Matrix) -> Dense<Self>;
    /// The values as a matrix that can be written.
    fn into_matrix(dense: Dense<Self>) -> Matrix;
    /// The same for compressed rows.
    fn sparse(a: Csr<Self>) -> Matrix;
}

macro_rules! stored {
    ($type:ty, [$sparse:ident, $dense:ident], [$other_sparse:ident, $other_dense:ident]) => {
        impl Stored for $type {
            fn sparse_of(matrix: Matrix) -> Result<Csr<Self>, StructureError> {
                match matrix {
                    Matrix::$sparse(a) => Ok(a),
                    Matrix::$other_sparse(a) => Ok(a.map(|_, _, value| value.cast())),
                    Matrix::$dense(a) => compressed(&a),
                    Matrix::$other_dense(a) => compressed(&a),
                }
            }

            fn dense_of(matrix: Matrix) -> Dense<Self> {
                match matrix {
                    Matrix::$dense(a) => a,
                    Matrix::$other_dense(a) => {
                        Dense::from_fn(a.rows(), a.cols(), |i, j| a.row(i)[j].cast())
                    }
                    Matrix::$sparse(a) => expanded(&a),
                    Matrix::$other_sparse(a) => expanded(&a),
                }
            }

            fn into_matrix(dense: Dense<Self>) -> Matrix {
                Matrix::$dense(dense)
            }

            fn sparse(a: Csr<Self>) -> Matrix {
                Matrix::$sparse(a)
            }
        }
    };
}

stored!(f64, [Sparse, Dense], [SparseComplex, DenseComplex]);
stored!(Complex64, [SparseComplex, DenseComplex], [Sparse, Dense]);

fn compressed<S: Scalar, T: Scalar>(a: &Dense<S>) -> Result<Csr<T>, StructureError> {
    let row = |i| a.row(i).iter().map(|value| value.cast::<T>()).enumerate();
    Csr::from_rows(a.cols(), (0..a.rows()).map(|i| row(i).filter(|entry| entry.1 != T::ZERO)))
}

fn expanded<S: Scalar, T: Scalar>(a: &Csr<S>) -> Dense<T> {
    let mut values = memory::zeroed(a.rows() * a.cols());
    for i in 0..a.rows() {
        a.row(i).for_each(|(j, value)| values[i * a.cols() + j] = value.cast());
    }
    Dense::new(a.rows(), a.cols(), values).expect("one value for each position")
}
