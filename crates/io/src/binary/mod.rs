//! AMGCL's binary layouts, in little-endian words of 8 bytes.
//!
//! Sparse: rows, offsets, columns, values, and for a matrix that is not square its number of
//! columns and a tag. Dense: rows, columns, values by row. Only the length tells complex from real.

mod in_place;
mod layout;
mod part;
mod read;
mod watch;
mod write;

pub(crate) use in_place::InPlace;
pub(crate) use layout::is_binary;
pub use part::{Part, PartReader};
pub(crate) use read::read;
pub use watch::Watcher;
pub use write::{write_binary, write_dense_header};
pub(crate) use write::{write_dense, write_sparse};
