//! Factorisations on the host: a sparse direct solver, QR, and incomplete LU.
//!
//! A direct solve has three steps: [`Symbolic::new`] scales and orders, [`Factorization::new`]
//! eliminates, and [`Factorization::solve`] substitutes. Work runs on the current rayon pool, and
//! the results do not depend on its size.
//!
//! Every matrix must be square, with sorted rows that are free of duplicates.
//!
//! ```
//! use sparsum_direct::{Accuracy, Factorization, Symbolic, SymmetryHint, Target};
//! use sparsum_matrix::Csr;
//!
//! let a = Csr::from_rows(2, [vec![(1, 2.0)], vec![(0, 4.0), (1, 1.0)]])?;
//! let plan = Symbolic::new(&a, SymmetryHint::General, Target::Host)?;
//! let factors = Factorization::new(&a, &plan, Accuracy::Double, u64::MAX)?;
//! let mut x = [0.0; 2];
//! factors.solve(&[2.0, 5.0], &mut x, false);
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
mod qr;
mod redundant;
mod scaling;
#[cfg(test)]
#[path = "../tests/properties/support.rs"]
#[expect(dead_code, reason = "the tests of the public interface use the rest")]
mod support;
mod symbolic;
mod tally;
mod weak_pivots;

pub use analysis::{Fronts, Symbolic, SymmetryHint, Target};
pub use cost::{Cost, rough_cost};
pub use entry::{block_ilu, ilu0, iluk, ilup, ilut};
pub use error::Error;
pub use factorization::{Accuracy, Factorization};
pub use field::Factorable;
pub use frontal::form::Form;
pub use frontal::front::{HARMLESS_CHANGE, NULL_LINE, NULL_PIVOT, REPLACEMENT};
pub use frontal::panel::{Panel, Pivoted};
pub use incomplete::blocks::{BlockIncomplete, Fill};
pub use incomplete::diagonal::dilu;
pub use incomplete::factors::Incomplete;
pub use measure::{HIDDEN_ROW_SLACK, Measure};
pub use probe::{ACCURATE, Probe, REFINEMENTS};
pub use qr::Qr;
pub use scaling::{SCALE_DRIFT, Scaling};
pub use symbolic::Node;
pub use tally::Tally;
