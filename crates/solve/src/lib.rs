//! Krylov methods, multigrid and the choice among them, written once for every
//! [backend](sparsum_backend).

mod auto;
mod config;
#[cfg(any(test, feature = "conformance"))]
pub mod conformance;
mod driver;
pub mod gallery;
mod input;
mod keys;
mod krylov;
mod matrices;
mod precond;
mod problem;

pub use auto::{rigid_body_modes, rigid_body_modes_about};
pub use config::{Family, Parameters, describe_parameters};
pub use driver::{
    Attempt, Check, Event, Observer, Options, Preview, Report, Seconds, Solver, Status,
};
pub use precond::{Level, Solvable};
