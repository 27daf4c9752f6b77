//! Reading and writing, for a program that owns the process.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use sparsum_io::{Compressor, Error, ErrorKind, Loaded, Matrix, ReadOptions, WriteAs};
use sparsum_matrix::{memory, threads};

/// Reads a matrix in any format, compressed or not. The path `-` is standard input.
///
/// A regular file is mapped, so it must not change meanwhile: truncating it raises `SIGBUS`.
pub fn read(path: &Path, options: &ReadOptions) -> Result<Loaded, Error> {
    threads::run(usize::MAX, || memory::catch(|| sparsum_io::read(path, options)))
        .map_err(|lack| Error::new(ErrorKind::OutOfMemory, None, lack.to_string()))?
}

/// Writes a matrix in a format, by default that of the name's ending or else MatrixMarket. A name that ends in `.gz`
/// or `.zst` is compressed. A matrix that the format cannot hold is refused before the file is touched.
pub fn write(path: &Path, matrix: &Matrix, format: Option<WriteAs>) -> io::Result<()> {
    let format = format.or_else(|| WriteAs::of_name(path)).unwrap_or(WriteAs::Market);
    let is_canonical = match matrix {
        Matrix::Sparse(a) => a.is_canonical(),
        Matrix::SparseComplex(a) => a.is_canonical(),
        _ => true,
    };
    let refuse = |cause: String| io::Error::new(io::ErrorKind::InvalidInput, cause);
    if !is_canonical {
        return Err(refuse(
            "the rows of the matrix must be sorted by column and free of duplicates".into(),
        ));
    }
    format.check(matrix.shape(), matrix.is_complex()).map_err(refuse)?;
    let mut out = Compressor::new(BufWriter::new(File::create(path)?), path);
    let write = || format.write(&mut out, matrix).and_then(|()| out.flush());
    threads::run(usize::MAX, || memory::catch(write))
        .map_err(|lack| io::Error::new(io::ErrorKind::OutOfMemory, lack))?
}
