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

mod backend;
mod context;
mod dense;
mod engine;
mod files;
mod least_squares;
mod solver;
#[allow(missing_docs)]
mod summary;

pub use backend::Backend;
pub use context::Context;
pub use dense::{DenseOptions, DenseSolver};
pub use engine::Field;
pub use files::{read, write};
pub use least_squares::{LeastSquares, LeastSquaresOptions};
pub use solver::{BorrowingSolver, Solver, Start};
pub use sparsum_backend::Error;
pub use sparsum_direct::dense::Precision;
pub use sparsum_gpu::{Cuda, Device, DeviceArray, DeviceCsr};
pub use sparsum_io::{
    Error as ReadError, ErrorKind as ReadErrorKind, Loaded, Matrix, Mirror, ReadAs, ReadOptions,
    Role, Shape, Warning, WriteAs,
};
pub use sparsum_matrix::{Complex64, Csr, CsrView, Dense, Index, StructureError};
pub use sparsum_solve::{
    Attempt, Check, ColumnObserver, DenseFactors, Determinant, Event, Family, Inertia, Level,
    NullSpace, Observer, Operation, Options, Parameters, Preview, Report, Seconds, Status,
    rigid_body_modes,
};
#[doc(hidden)]
pub use summary::Summary;

/// Rows that are spread over MPI ranks, for [`Solver::distributed`].
#[cfg(feature = "mpi")]
pub mod dist {
    pub use sparsum_dist::{MPI_Comm, Matrix, Partition, World};
}
