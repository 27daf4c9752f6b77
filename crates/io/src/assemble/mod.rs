//! From entries in a file's order to a matrix in ours.

mod by_column;
mod dense;
mod rows;
mod sort;
mod symmetry;
mod triangle;
mod triplets;

pub(crate) use by_column::{ByColumn, CompressedColumns};
pub(crate) use dense::{Columns, stored_values};
pub(crate) use rows::{Rows, check_offsets, summed};
pub(crate) use symmetry::StoredSymmetry;
pub(crate) use triangle::settle_triangle;
pub(crate) use triplets::{RowRuns, Triplets, has_both_triangles};
