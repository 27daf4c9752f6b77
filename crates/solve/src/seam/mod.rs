//! The line between methods and machines, cut at whole sparse operations.
//!
//! Methods are written once against these traits and never index an array. Operations that
//! return nothing may run asynchronously; a failure among them surfaces at the next call that
//! returns a [`Result`](crate::Result). Every operation repeats bit for bit.

mod algebra;
mod coarsening;
mod kernels;
mod parts;
mod rowwise;
mod storage;
mod survey;

pub use algebra::{Algebra, CANCELLATION, Diagonal, MAX_DENSE_BLOCK, SMALLEST_PIVOT};
pub use coarsening::{
    Coarsening, DEPENDENT_CANDIDATE, DEPENDS, JOINING_PASSES, MAX_CANDIDATES, MUTUAL, NO_LABEL,
    Reach, Strength, Truncation, priority,
};
pub use kernels::{Coefficient, Finish, Kernels, random_unit};
pub use parts::{Parts, ZERO_SUM};
pub use rowwise::Rowwise;
pub use storage::{Shape, Storage};
pub use survey::{DECOUPLED, ROUNDING, Survey, WEAK_DIAGONAL};

impl crate::Error {
    /// The refusal of a method that cannot work on rows that are spread over ranks.
    #[doc(hidden)]
    pub fn not_distributed(method: &str) -> Self {
        Self::Parameter(format!(
            "{method} has no distributed form; choose another method, or run a single process"
        ))
    }
}

/// Everything that a machine must provide to run every method, setup included.
pub trait Backend: Storage + Kernels + Algebra + Coarsening + Parts + Rowwise {}

impl<B: Storage + Kernels + Algebra + Coarsening + Parts + Rowwise> Backend for B {}
