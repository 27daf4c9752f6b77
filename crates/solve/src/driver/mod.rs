//! The solver: checks the input, tries the methods in turn, and gives the verdict.

mod accuracy;
mod aim;
mod attempts;
mod block;
mod check;
mod clock;
mod coordinates;
mod dense;
mod many;
mod method;
mod outcome;
mod preview;
mod refine;
mod report;
mod resolve;
mod reuse;
mod rounds;
mod solve;
mod solver;
mod transform;
mod update;
mod vectors;
mod verdict;
mod watch;

pub use check::Check;
pub use dense::{DenseFactors, DenseSolver};
pub use many::{ColumnObserver, Operation};
pub use preview::Preview;
pub use report::{Attempt, Determinant, Event, Inertia, Observer, Report, Seconds, Status};
pub use solver::Solver;
pub use vectors::{Sink, Source};
