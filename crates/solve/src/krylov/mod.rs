//! Krylov methods. Preconditioned from the right, as by default, they watch the true residual.
//!
//! In the formulas, `M` applies the preconditioner, and `(u, v)` is `uᴴ v`.

mod arnoldi;
mod bicgstab;
mod bicgstabl;
mod cg;
mod choice;
mod fgmres;
mod gmres;
mod idrs;
mod lanczos;
mod lgmres;
mod map;
mod minres;
mod monitor;
mod params;
mod preonly;
mod richardson;
mod step_length;
mod system;
mod workspace;

pub use choice::{Krylov, solve_in_single};
pub use lanczos::Lanczos;
pub use map::{Identity, Map};
pub use monitor::{Monitor, Stop, Unwatched, Watcher};
pub use params::{KrylovKind, KrylovParams, Limits};
pub use system::{Product, System};
pub use workspace::Workspace;
