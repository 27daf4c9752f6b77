//! The graphs of sparse matrices: orderings, separators, partitions and matching.
//!
//! Work runs on the current rayon pool, and the results do not depend on its size.

mod error;
mod graph;
mod matching;
mod ordering;
pub mod partition;
mod transversal;

pub use error::{Error, check_input, check_values};
pub use graph::{Buckets, Graph, Pattern, inverse, mix, of_rows, pieces, tabulate};
pub use matching::{Matching, match_diagonal, match_most};
pub use ordering::{
    BlockOrder, Supervariables, downwind, independent_runs, minimum_degree, nested_dissection,
    reverse_cuthill_mckee, scramble, twisted,
};

/// Stands for a missing index.
pub const NONE: u32 = u32::MAX;
