//! Writes the binary layouts.

use std::io::{self, Write};

use byteorder::{LittleEndian, WriteBytesExt};
use sparsum_matrix::{Csr, Dense, Scalar};

use super::layout::COLUMNS_TAG;
use crate::Matrix;
use crate::raw::{write_all, write_slice};

/// Writes `matrix` as AMGCL does, with the number of columns appended if it is sparse and not square.
pub fn write_binary(out: &mut dyn Write, matrix: &Matrix) -> io::Result<()> {
    match matrix {
        Matrix::Sparse(a) => write_sparse(out, a),
        Matrix::SparseComplex(a) => write_sparse(out, a),
        Matrix::Dense(a) => write_dense(out, a),
        Matrix::DenseComplex(a) => write_dense(out, a),
    }
}

pub(crate) fn write_sparse<T: Scalar>(out: &mut dyn Write, matrix: &Csr<T>) -> io::Result<()> {
    out.write_u64::<LittleEndian>(matrix.rows() as u64)?;
    write_slice(out, matrix.offsets())?;
    write_all(out, matrix.columns().iter().map(|&column| u64::from(column)))?;
    write_slice(out, matrix.values())?;
    if matrix.rows() != matrix.cols() {
        out.write_u64::<LittleEndian>(matrix.cols() as u64)?;
        out.write_all(COLUMNS_TAG)?;
    }
    Ok(())
}

/// Starts a dense matrix, whose values must follow row by row as they lie in memory.
pub fn write_dense_header(out: &mut dyn Write, rows: usize, cols: usize) -> io::Result<()> {
    out.write_u64::<LittleEndian>(rows as u64)?;
    out.write_u64::<LittleEndian>(cols as u64)
}

pub(crate) fn write_dense<T: Scalar>(out: &mut dyn Write, matrix: &Dense<T>) -> io::Result<()> {
    write_dense_header(out, matrix.rows(), matrix.cols())?;
    write_slice(out, matrix.values())
}
