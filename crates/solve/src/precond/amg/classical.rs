//! Classical coarsening by PMIS with extended+i interpolation, after De Sterck, Falgout, Nolting
//! and Yang, "Distance-two interpolation for parallel algebraic multigrid" (2008).

use sparsum_backend::{Backend, Coarsening, Result, Storage, Strength};
use sparsum_matrix::Scalar;

use super::coarsening_params::CoarseningParams;

/// An interpolation, and the points that it keeps.
type Splitting<B, T> = (<B as Storage>::Matrix<T>, <B as Coarsening>::Labels);

/// The way from the next level, unless nothing is strongly coupled.
pub fn coarsen<B: Backend, T: Scalar>(
    backend: &B,
    a: &B::Matrix<T>,
    params: &CoarseningParams,
) -> Result<Option<Splitting<B, T>>> {
    let links = backend.strength(a, Strength::Relative(params.eps_strong))?;
    let coarse = backend.cf_split(a, &links)?;
    if backend.label_count(&coarse) == 0 {
        return Ok(None);
    }
    Ok(Some((backend.interpolate(a, &links, &coarse, params.truncation)?, coarse)))
}
