//! Reads and writes matrix files.
//!
//! [`read`] tells format and compression from the content: MatrixMarket with its common
//! deviations, AMGCL's binary layouts, Harwell-Boeing, Rutherford-Boeing and PETSc binary, plain
//! or under gzip, bzip2, xz, zstd and tar. A guess that could change the matrix comes back as a
//! [`Warning`], and a damaged or ambiguous file as an [`Error`] with its line.
//!
//! Work is spread over as many threads as the current rayon pool has; no result depends on that.

#[cfg(target_endian = "big")]
compile_error!("binary files are mapped as they are, which needs a little-endian machine");

mod archive;
mod assemble;
mod asymmetry;
mod binary;
mod compression;
mod convert;
mod error;
mod export;
mod fingerprint;
mod harwell;
mod market;
mod matrix;
mod memory;
mod options;
mod ordered;
mod panels;
mod petsc;
mod pipeline;
mod read;
mod source;
mod text;
mod view;

pub use binary::{Part, PartReader, Watcher, write_binary, write_dense_header};
pub use convert::Stored;
pub use error::{Error, ErrorKind, Warning};
pub use export::{TextExport, write_text};
pub use fingerprint::Fingerprint;
pub use matrix::{Loaded, Matrix, Shape};
pub use options::ReadOptions;
pub use read::{input_name, read, read_watched};
