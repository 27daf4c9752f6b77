//! The solver: checks the input, tries the methods in turn, and gives the verdict.

mod accuracy;
mod aim;
mod attempts;
mod check;
mod clock;
mod method;
mod options;
mod preview;
mod refine;
mod report;
mod reuse;
mod rounds;
mod solver;
mod transform;
mod update;
mod verdict;
mod watch;

pub use check::Check;
pub use options::Options;
pub use preview::Preview;
pub use report::{Attempt, Event, Observer, Report, Seconds, Status};
pub use solver::Solver;
