//! Orders of elimination. In each, place `i` holds the vertex that comes `i`-th.

mod block_triangular;
mod coarsening;
mod cuthill_mckee;
mod dissection;
mod downwind;
mod least_fill;
mod minimum_degree;
mod refinement;
mod separator;
mod supervariables;
mod twisted;

pub use block_triangular::BlockOrder;
pub use coarsening::scramble;
pub use cuthill_mckee::reverse_cuthill_mckee;
pub use dissection::nested_dissection;
pub use downwind::downwind;
pub use minimum_degree::minimum_degree;
pub use supervariables::Supervariables;
pub use twisted::{independent_runs, twisted};
