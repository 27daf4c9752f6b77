//! From entries in a file's order to a matrix in ours.

mod dense;
mod rows;
mod sort;
mod symmetry;
mod triplets;

pub(crate) use dense::{Columns, stored_values};
pub(crate) use rows::{Rows, summed};
pub(crate) use symmetry::StoredSymmetry;
pub(crate) use triplets::{RowRuns, Triplets};
