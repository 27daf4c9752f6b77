//! Krylov methods, multigrid and the choice among them, written once above a backend
//! [seam](seam), and the [`Cpu`] backend.

mod amg;
mod auto;
mod composite;
#[cfg(any(test, feature = "conformance"))]
pub mod conformance;
pub mod cpu;
mod direct;
mod driver;
mod error;
pub mod gallery;
mod host_memory;
mod input;
mod krylov;
mod matrices;
mod params;
mod plan;
mod precond;
mod problem;
mod relax;
pub mod seam;

pub use auto::{rigid_body_modes, rigid_body_modes_about};
pub use cpu::Cpu;
pub use driver::{
    Attempt, Check, Event, Observer, Options, Preview, Report, Seconds, Solver, Status,
};
pub use error::{Error, Result};
pub use plan::{Family, Parameters, describe_parameters};
pub use precond::{Field, Level};
