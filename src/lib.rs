//! Read a sparse matrix, build a solver, solve.
//!
//! ```
//! use sparsum::{Csr, Solver, Status};
//!
//! let a = Csr::from_slices(2, &[0, 2, 4], &[0, 1, 0, 1], &[2.0, -1.0, -1.0, 2.0])?;
//! let (x, report) = Solver::new(a)?.solve(&[1.0, 1.0])?;
//! assert_eq!(report.status, Status::Converged);
//! assert!((x[0] - 1.0).abs() < 1e-12);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod engine;
mod solver;

pub use engine::Field;
pub use solver::{Backend, Solver};
pub use sparsum_backend::Error;
pub use sparsum_gpu::{Cuda, Device};
pub use sparsum_io::{
    Error as ReadError, ErrorKind as ReadErrorKind, Loaded, Matrix, ReadOptions, Shape, Warning,
    read,
};
pub use sparsum_matrix::{Complex64, Csr, Dense, StructureError};
pub use sparsum_solve::{
    Attempt, Check, Event, Family, Level, Observer, Options, Parameters, Preview, Report, Seconds,
    Status, rigid_body_modes,
};

/// Rows that are spread over MPI ranks, for [`Solver::distributed`].
#[cfg(feature = "mpi")]
pub mod dist {
    pub use sparsum_dist::{MPI_Comm, Matrix, Partition, World};
}
