//! What can go wrong, and the check that every input passes.

use std::ops::Range;

use sparsum_matrix::parallel::{self, Grain};
use sparsum_matrix::{Csr, Scalar};

use crate::graph::pieces;

/// Why a matrix was not ordered or matched. Rows count from 0 in the fields and from 1 in the messages.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The matrix is not square.
    #[error("the matrix is not square")]
    NotSquare,
    /// A row is out of order or repeats a column.
    #[error("the rows of the matrix are not sorted and free of duplicates")]
    NotCanonical,
    /// An entry is NaN or infinite.
    #[error("row {} has an entry that is not finite", .row + 1)]
    NotFinite {
        /// The first such row.
        row: usize,
    },
    /// No order of the rows puts a nonzero on every place of the diagonal.
    #[error("the matrix is structurally singular: no column is left for row {}", .row + 1)]
    StructurallySingular {
        /// One of a set of rows that have nonzeros in too few columns.
        row: usize,
    },
    /// The ordering ran out of memory or of 32-bit indices.
    #[error("the matrix is too large to be ordered")]
    TooLarge,
}

/// Accepts a square matrix with finite entries, in sorted rows without duplicates.
pub fn check_input<T: Scalar>(a: &Csr<T>) -> Result<(), Error> {
    if a.rows() != a.cols() {
        return Err(Error::NotSquare);
    }
    if !a.is_canonical() {
        return Err(Error::NotCanonical);
    }
    check_values(a)
}

/// The last part of that check.
pub fn check_values<T: Scalar>(a: &Csr<T>) -> Result<(), Error> {
    let in_piece = |mut places: Range<usize>| {
        let values = &a.values()[places.clone()];
        let are_finite = values.iter().fold(true, |all, value| all & value.is_finite());
        (!are_finite).then(|| places.find(|&at| !a.values()[at].is_finite())).flatten()
    };
    match parallel::map(pieces(a.entries(), a.entries()), Grain::Small, in_piece)
        .into_iter()
        .flatten()
        .next()
    {
        Some(at) => Err(Error::NotFinite { row: a.offsets().partition_point(|&o| o <= at) - 1 }),
        None => Ok(()),
    }
}
