//! Krylov methods, multigrid and the choice among them, written once for every
//! [backend](sparsum_backend).

mod auto;
mod config;
#[cfg(any(test, feature = "conformance"))]
pub mod conformance;
mod driver;
mod eigen;
mod first_rank;
pub mod gallery;
mod input;
mod keys;
mod krylov;
mod matrices;
mod precond;
mod problem;
mod rows;
mod structure;

pub use auto::ONE_TRIANGLE;
pub use config::{Family, Options, Parameters, describe_parameters};
pub use driver::{
    Attempt, Check, ColumnObserver, DenseFactors, DenseSolver, Determinant, Event, Inertia,
    LeastSquares, MOST_SMALL_ROWS, NullSpace, Observer, Operation, Preview, Report, Seconds, Sink,
    Solver, Source, Status, solve_small,
};
pub use input::check_shape;
pub use krylov::Limits;
pub use precond::{Level, Solvable};
pub use structure::rigid::{check_coordinates, rigid_body_modes, unknowns_of_node};
