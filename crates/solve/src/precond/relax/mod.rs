//! Smoothers, which also serve as preconditioners on their own.

mod chebyshev;
mod choice;
mod chow_patel;
mod gauss_seidel;
mod ilu;
mod jacobi;
mod params;
mod polynomial;
mod smoother;
mod spai0;
mod spai1;
mod spectrum;
mod split_jacobi;
mod standalone;
mod triangles;

pub use params::{RelaxKind, RelaxParams};
pub use smoother::{Iterate, Smoother, Sweep, Target};
pub use spectrum::{eigenvalue_bound, largest_eigenvalue};
pub use standalone::standalone;
