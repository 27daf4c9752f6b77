//! Factorisations on the host: a sparse direct solver, and incomplete LU.
//!
//! A direct solve has three steps: [`Symbolic::new`] scales and orders, [`Factorization::new`]
//! eliminates, and [`Factorization::solve`] substitutes. Work runs on the current rayon pool, and
//! the results do not depend on its size.
//!
//! Every matrix must be square, with sorted rows that are free of duplicates.
//!
//! ```
//! use sparsum_direct::{Factorization, Symbolic, SymmetryHint};
//! use sparsum_matrix::Csr;
//!
//! let a = Csr::from_rows(2, [vec![(1, 2.0)], vec![(0, 4.0), (1, 1.0)]])?;
//! let factors = Factorization::new(&a, Symbolic::new(&a, SymmetryHint::General)?, u64::MAX)?;
//! let mut x = [0.0; 2];
//! factors.solve(&[2.0, 5.0], &mut x);
//! assert_eq!(x, [1.0, 1.0]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod analysis;
mod cost;
pub mod dense;
mod element;
mod entry;
mod error;
mod factorization;
mod field;
mod frontal;
mod incomplete;
mod kernels;
mod measure;
mod packed;
mod probe;
mod scaling;
#[cfg(test)]
#[path = "../tests/properties/support.rs"]
#[expect(dead_code, reason = "the tests of the public interface use the rest")]
mod support;
mod symbolic;
mod weak_pivots;

pub use analysis::{Symbolic, SymmetryHint};
pub use cost::{Cost, rough_cost};
pub use entry::{block_ilu, ilu0, iluk, ilup, ilut};
pub use error::Error;
pub use factorization::Factorization;
pub use field::Factorable;
pub use incomplete::blocks::{BlockIncomplete, Fill};
pub use incomplete::factors::Incomplete;
pub use measure::{HIDDEN_ROW_SLACK, Measure};
