//! Algebraic multigrid: its parameters, the level loop, the coarsenings and the cycle.

mod aggregates;
mod classical;
mod coarsener;
mod coarsening_params;
mod coarsest;
mod cycle;
mod drift;
mod emin;
mod multigrid;
mod params;
mod regrouped;
mod rotations;
mod ruge_stuben;
mod setup;
mod shifted;
mod smoothed;
mod transfer;
mod vertices;

#[cfg(any(test, feature = "conformance"))]
pub use coarsener::Coarsener;
pub use coarsening_params::{CoarseningKind, CoarseningParams};
pub use multigrid::build;
pub use params::{AmgParams, Precision};
