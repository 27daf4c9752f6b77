//! Reading, for a program that owns the process.

use std::path::Path;

use sparsum_io::{Error, ErrorKind, Loaded, ReadOptions};
use sparsum_matrix::{memory, threads};

/// Reads a matrix in any format, compressed or not. The path `-` is standard input.
///
/// A regular file is mapped, so it must not change meanwhile: truncating it raises `SIGBUS`.
pub fn read(path: &Path, options: &ReadOptions) -> Result<Loaded, Error> {
    threads::run(usize::MAX, || memory::catch(|| sparsum_io::read(path, options)))
        .map_err(|lack| Error::new(ErrorKind::OutOfMemory, None, lack.to_string()))?
}
