//! What can go wrong, and the check that every input passes.

use sparsum_matrix::{Csr, Scalar};

/// Why a matrix was not factorised. Rows count from 0 in the fields and from 1 in the messages.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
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
    /// ILU(0) met a pivot that is zero or not stored.
    #[error("the incomplete factorisation has a zero pivot in row {}", .row + 1)]
    ZeroPivot {
        /// The row of the pivot.
        row: usize,
    },
    /// The factors grew without bound.
    #[error("the factorisation overflowed")]
    Overflow,
    /// The factorisation does not fit in the memory allowed.
    #[error("the factorisation needs {} MB or more, and {} MB are allowed", .needed.div_ceil(1_000_000), .limit / 1_000_000)]
    MemoryLimit {
        /// The bytes known to be needed when the work stopped.
        needed: u64,
        /// The bytes allowed.
        limit: u64,
    },
    /// Compressed factors came out larger than the exact ones were planned to be.
    #[error("compression saved nothing, as the ranks are high or many pivots were delayed")]
    Incompressible,
    /// The ordering ran out of memory or of 32-bit indices.
    #[error("the matrix is too large to be ordered")]
    TooLarge,
    /// The plan was made for a matrix with another pattern.
    #[error("the plan belongs to another matrix")]
    ForeignPlan,
}

pub(crate) fn check_input<T: Scalar>(a: &Csr<T>) -> Result<(), Error> {
    if a.rows() != a.cols() {
        return Err(Error::NotSquare);
    }
    if !a.is_canonical() {
        return Err(Error::NotCanonical);
    }
    match a.values().iter().position(|value| !value.is_finite()) {
        Some(at) => Err(Error::NotFinite { row: a.offsets().partition_point(|&o| o <= at) - 1 }),
        None => Ok(()),
    }
}
