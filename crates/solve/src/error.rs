//! What can stop a solve before it has a verdict.

/// Why a solver could not be built or run. A missed tolerance is a status, not an error.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The matrix or a vector cannot be part of a linear system.
    #[error("{0}")]
    Input(String),
    /// A parameter is unknown, has a bad value, or does not suit the method.
    #[error("{0}")]
    Parameter(String),
    /// The setup of a method broke down on this matrix.
    #[error("{0}")]
    Breakdown(String),
    /// The pattern of the matrix alone makes it singular.
    #[error("{0}")]
    Singular(String),
    /// The method needs more memory than there is.
    #[error("{0}")]
    OutOfMemory(String),
    /// The device, its driver or its compiler is missing or failed.
    #[error("{0}")]
    Device(String),
}

/// The result of anything that can fail with an [`Error`].
pub type Result<T> = std::result::Result<T, Error>;
