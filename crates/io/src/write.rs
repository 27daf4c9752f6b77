//! From a format's name to its writer.

use std::io::{self, Write};
use std::path::Path;

use sparsum_matrix::{Csr, Dense};

use crate::assemble::StoredSymmetry;
use crate::matrix::Value;
use crate::named::named;
use crate::{
    Matrix, Shape, binary, harwell, hypre, matlab, memory, numpy, petsc, table, write_text,
};

named! {
    /// The formats that are written. Each keeps every double.
    WriteAs {
        /// MatrixMarket text.
        Market = "mtx",
        /// The binary layouts of AMGCL.
        Binary = "bin",
        /// numpy's array, for a dense matrix.
        Npy = "npy",
        /// scipy's compressed rows, or an archive of one dense array.
        Npz = "npz",
        /// MATLAB's version 5.
        Matlab = "mat",
        /// PETSc binary with 32-bit indices.
        Petsc = "petsc",
        /// PETSc binary with 64-bit indices.
        Petsc64 = "petsc64",
        /// hypre's IJ text, of one rank.
        Hypre = "hypre",
        /// Rutherford-Boeing.
        RutherfordBoeing = "rb",
        /// A table, or `row,column,value` for a sparse matrix.
        Csv = "csv",
    }
}

impl WriteAs {
    /// The format that a name's ending stands for, before any `.gz` or `.zst`.
    pub fn of_name(path: &Path) -> Option<Self> {
        let ending = crate::inner_ending(path)?;
        match &*ending.to_ascii_lowercase() {
            "mm" => Some(Self::Market),
            "00000" => Some(Self::Hypre),
            "hb" | "rua" | "rra" | "rsa" | "cua" | "csa" | "cha" => Some(Self::RutherfordBoeing),
            "bin" if ending != "bin" => None,
            other => other.parse().ok(),
        }
    }

    /// Whether it is unfit for a terminal.
    pub fn is_binary(self) -> bool {
        !matches!(self, Self::Market | Self::Hypre | Self::RutherfordBoeing | Self::Csv)
    }

    /// Fails, with the cause, if the format cannot hold such a matrix.
    pub fn check(self, shape: Shape, is_complex: bool) -> Result<(), String> {
        let fault = match self {
            Self::Npy if shape.entries.is_some() => {
                "an .npy file holds only dense arrays: take .npz"
            }
            Self::Matlab if matlab::write::bytes(shape, is_complex) > matlab::write::MOST_BYTES => {
                "a variable of a .mat file has at most 2 GiB: take .npz or .mtx"
            }
            Self::Petsc if shape.entries > Some(i32::MAX as usize) => {
                "32-bit indices cannot count its entries: take petsc64"
            }
            Self::Csv if shape.rows.min(shape.cols) == 0 => {
                "CSV cannot state the size of an empty matrix"
            }
            _ => return Ok(()),
        };
        Err(format!("cannot write a {shape}: {fault}"))
    }

    /// Writes a matrix whose rows are sorted. Where the format names its contents, a sparse or square matrix is `A`
    /// and any other is `x`.
    pub fn write(self, out: &mut dyn Write, matrix: &Matrix) -> io::Result<()> {
        self.check(matrix.shape(), matrix.is_complex())
            .map_err(|cause| io::Error::new(io::ErrorKind::InvalidInput, cause))?;
        match matrix {
            _ if self == Self::Market => write_text(out, matrix),
            Matrix::Sparse(a) => self.sparse(out, a),
            Matrix::SparseComplex(a) => self.sparse(out, a),
            Matrix::Dense(a) => self.dense(out, a),
            Matrix::DenseComplex(a) => self.dense(out, a),
        }
    }

    fn sparse<T: Value>(self, out: &mut dyn Write, a: &Csr<T>) -> io::Result<()> {
        match self {
            Self::Binary => binary::write_sparse(out, a),
            Self::Npz => numpy::write::sparse(out, a),
            Self::Matlab => matlab::write::sparse(out, a, "A"),
            Self::Petsc | Self::Petsc64 => petsc::write::sparse(out, a, self == Self::Petsc64),
            Self::Hypre => hypre::write::sparse(out, a),
            Self::RutherfordBoeing => harwell::write::sparse(out, a, StoredSymmetry::General),
            Self::Csv => table::write::sparse(out, a),
            Self::Market | Self::Npy => unreachable!("these have been dealt with"),
        }
    }

    fn dense<T: Value>(self, out: &mut dyn Write, a: &Dense<T>) -> io::Result<()> {
        let name = if a.rows() == a.cols() && a.cols() > 1 { "A" } else { "x" };
        match self {
            Self::Binary => binary::write_dense(out, a),
            Self::Npy => numpy::write::npy(out, a),
            Self::Npz => numpy::write::dense(out, a, name),
            Self::Matlab => matlab::write::dense(out, a, name),
            Self::Petsc | Self::Petsc64 => petsc::write::dense(out, a, self == Self::Petsc64),
            Self::Hypre if a.cols() == 1 && !T::IS_COMPLEX => hypre::write::vector(out, a),
            Self::Csv => table::write::dense(out, a),
            _ => self.sparse(
                out,
                &rows_of(a.rows(), a.cols(), a.values().len(), |i| {
                    a.row(i).iter().copied().enumerate()
                })?,
            ),
        }
    }
}

fn rows_of<T: Value, R: Iterator<Item = (usize, T)>>(
    rows: usize,
    cols: usize,
    most: usize,
    row: impl Fn(usize) -> R,
) -> io::Result<Csr<T>> {
    memory::ensure(most + rows, size_of::<u32>() + size_of::<T>())?;
    Csr::from_rows(cols, (0..rows).map(row)).map_err(io::Error::other)
}

/// Writes the lower triangle of a matrix with that symmetry as Rutherford-Boeing.
pub(crate) fn lower_triangle<T: Value>(
    out: &mut dyn Write,
    a: &Csr<T>,
    symmetry: StoredSymmetry,
) -> io::Result<()> {
    let lower = rows_of(a.rows(), a.cols(), a.entries() / 2, |i| {
        a.row(i).take_while(move |entry| entry.0 <= i)
    })?;
    harwell::write::sparse(out, &lower, symmetry)
}
