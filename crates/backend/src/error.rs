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
    /// The flag of the solver's context was set.
    #[error("the call was interrupted")]
    Interrupted,
}

impl Error {
    /// The refusal of a method that cannot work on rows that are spread over ranks.
    #[doc(hidden)]
    pub fn not_distributed(method: &str) -> Self {
        Self::Parameter(format!(
            "{method} has no distributed form; choose another method, or run a single process"
        ))
    }
}

/// The result of anything that can fail with an [`Error`].
pub type Result<T> = std::result::Result<T, Error>;
