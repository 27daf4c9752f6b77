//! What can go wrong.

/// Why a matrix was not factorised. Rows count from 0 in the fields and from 1 in the messages.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The matrix is unfit, or could not be ordered or matched.
    #[error(transparent)]
    Graph(#[from] sparsum_graph::Error),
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
    /// Too many pivots were lost to rounding.
    #[error("single precision is too little for this matrix")]
    Imprecise,
    /// The plan was made for a matrix with another pattern or symmetry.
    #[error("the plan belongs to another matrix")]
    OtherPattern,
}
