//! Incomplete factorisations whose entries are square blocks: they keep or drop a block as a whole,
//! and pivot within the blocks of the diagonal. The scalar methods are Saad's, "Iterative
//! Methods for Sparse Linear Systems", 2003, chapter 10.

mod block;
mod factors;
mod matrix;
mod pattern;
mod threshold;

use sparsum_graph::check_input;
use sparsum_matrix::{Csr, Scalar};

use super::{levels, power};
use crate::Error;
pub use factors::BlockIncomplete;
use matrix::BlockMatrix;

/// Which blocks the factors have, and how they are found.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fill {
    /// As [`iluk`](crate::iluk); level zero is the pattern of the matrix.
    Level(usize),
    /// As [`ilup`](crate::ilup).
    Power(usize),
    /// As [`ilut`](crate::ilut), with the Frobenius norm for the size of a block.
    Threshold {
        /// The most blocks on a side of a row, as a multiple of the matrix's.
        fill: f64,
        /// The least size of a block, as a share of the mean in its row.
        tau: f64,
    },
    /// Level zero, approached by Chow and Patel's sweeps over all blocks at once.
    Sweeps {
        /// The number of sweeps.
        count: usize,
        /// Their damping.
        omega: f64,
    },
}

pub(crate) fn in_blocks<T: Scalar>(
    a: &Csr<T>,
    size: usize,
    fill: Fill,
) -> Result<BlockIncomplete<T>, Error> {
    check_input(a)?;
    assert!(size > 0 && a.rows().is_multiple_of(size), "blocks of {size} must fill the matrix");
    let (own, nodes) = (matrix::pattern(a, size), a.rows() / size);
    let pattern = match fill {
        Fill::Level(k @ 1..) => levels::fill(&own.offsets, &own.columns, k.min(nodes) as u32),
        Fill::Power(k) => power::fill(&own.offsets, &own.columns, k.min(nodes)),
        _ => own,
    };
    let a = BlockMatrix::holding(a, size, pattern);
    match fill {
        Fill::Level(_) | Fill::Power(_) => pattern::eliminate(&a),
        Fill::Threshold { fill, tau } => threshold::eliminate(&a, fill, tau),
        Fill::Sweeps { count, omega } => pattern::sweep(&a, count, omega),
    }?
    .finish()
}
