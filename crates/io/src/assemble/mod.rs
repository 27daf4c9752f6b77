//! From entries in a file's order to a matrix in ours.

mod dense;
mod rows;
mod sort;
mod symmetry;
mod triplets;

pub(crate) use dense::{from_columns, stored_values};
pub(crate) use rows::Rows;
pub(crate) use symmetry::{Symmetry, agree};
pub(crate) use triplets::{RowRuns, Triplets};
