//! The line between methods and machines, cut at whole sparse operations.
//!
//! Methods are written once against these traits and never index an array. Operations that
//! return nothing may run asynchronously; a failure among them surfaces at the next call that
//! returns a [`Result`]. Every operation repeats bit for bit.

mod algebra;
mod borders;
mod coarsening;
mod communicator;
#[cfg(feature = "conformance")]
pub mod conformance;
mod error;
mod factoring;
pub mod host_memory;
pub mod incidence;
mod kernels;
mod migration;
mod rowwise;
mod storage;
mod subsets;
mod survey;

pub use algebra::{Algebra, CANCELLATION, Diagonal, MAX_DENSE_BLOCK, SMALLEST_PIVOT};
pub use borders::{Borders, DROPPED, Splice, Triplet};
pub use coarsening::{
    Coarsening, DEPENDENT_CANDIDATE, DEPENDS, JOINING_PASSES, MAX_CANDIDATES, MUTUAL, NO_LABEL,
    Reach, Strength, Truncation, priority,
};
pub use communicator::{Communicator, SingleProcess};
pub use error::{Error, Result};
pub use factoring::{Analysis, Elimination, Eliminator, Factoring, Front, PerVector, Pivoting};
pub use incidence::{EntryMap, Incidence};
pub use kernels::{Coefficient, Epilogue, Kernels, random_unit};
pub use migration::{Grouping, Migration};
pub use rowwise::{
    PROMOTION_WINDOW, PROMOTIONS, Rowwise, add_product, is_strict_subset, vertices_among,
};
pub use storage::{Repartitioned, Shape, Storage};
pub use subsets::{Subsets, ZERO_SUM};
pub use survey::{DECOUPLED, ROUNDING, Survey, WEAK_DIAGONAL};

/// Everything that a machine must provide to run every method, setup included.
pub trait Backend:
    Storage + Kernels + Algebra + Coarsening + Subsets + Rowwise + Incidence + Factoring
{
}

impl<B: Storage + Kernels + Algebra + Coarsening + Subsets + Rowwise + Incidence + Factoring>
    Backend for B
{
}
