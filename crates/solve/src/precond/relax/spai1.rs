//! SPAI-1, after Bröker and Grote, "Sparse approximate inverse smoothers for geometric and algebraic
//! multigrid" (2002): the `M` with the matrix's pattern that leaves the least `‖I - M A‖`.

use sparsum_backend::{Backend, Diagonal, Error, Result};
use sparsum_matrix::Scalar;

use super::polynomial::{Step, Weights};
use super::smoother::Target;
use crate::matrices::sorted;

/// The work of a row grows with the cube of its length.
const LONGEST_ROW: u64 = 2000;

pub fn design<B: Backend, T: Scalar, U: Scalar>(
    target: &Target<'_, B, T, U>,
) -> Result<(Weights<B, U>, Vec<Step>)> {
    let backend = target.backend;
    let longest = backend.survey(target.a)?.longest_row;
    if longest > LONGEST_ROW {
        return Err(Error::Breakdown(format!(
            "spai1 takes rows of up to {LONGEST_ROW} entries, and one has {longest}"
        )));
    }
    // Scaling the rows of A only scales the columns of M, and keeps the squares in range.
    let scales = backend.diagonal(target.a, Diagonal::InverseLargest)?;
    let even = sorted(backend, &backend.scale(Some(&scales), target.a, None)?)?;
    let inverse = backend.fit_inverse(&even, longest as usize)?;
    Ok((
        Weights::matrix(target, &backend.scale(None, &inverse, Some(&scales))?)?,
        Step::single(1.0),
    ))
}
