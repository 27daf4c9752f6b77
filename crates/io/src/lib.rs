//! Reads and writes matrix files.
//!
//! [`read`] tells format and compression from the content, with one module for each format; docs/formats.md
//! lists them. A guess that could change the matrix comes back as a
//! [`Warning`], and a damaged or ambiguous file as an [`Error`] with its line.
//!
//! Work is spread over as many threads as the current rayon pool has; no result depends on that.

#[cfg(target_endian = "big")]
compile_error!("binary files are mapped as they are, which needs a little-endian machine");

mod abaqus;
mod archive;
mod assemble;
mod asymmetry;
mod binary;
mod compress;
mod compression;
mod convert;
mod error;
mod export;
mod fingerprint;
mod ginkgo;
mod harwell;
mod hypre;
mod market;
mod matlab;
mod matrix;
mod memory;
mod named;
mod numpy;
mod objects;
mod octave;
mod options;
mod ordered;
mod panels;
mod petsc;
mod pipeline;
mod raw;
mod read;
mod source;
mod table;
mod text;
mod view;
mod whole;
mod write;

pub use binary::{Part, PartReader, Watcher, write_binary, write_dense_header};
pub use compress::{Compressor, inner_ending};
pub use convert::Stored;
pub use error::{Error, ErrorKind, Warning};
pub use export::{Export, write_text};
pub use fingerprint::Fingerprint;
pub use hypre::{first_rank_file, rank_files};
pub use market::TextShare;
pub use market::write::{write_array_header, write_array_values};
pub use matrix::{Loaded, Matrix, Shape};
pub use options::{Mirror, ReadAs, ReadOptions, Role};
pub use read::{input_name, read, read_watched};
pub use write::WriteAs;
