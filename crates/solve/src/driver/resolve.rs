//! Turns the typed options into what the methods take.

use sparsum_backend::{Communicator, Error, Result};
use sparsum_matrix::Scalar;
use sparsum_matrix::memory::Collect;

use crate::config::Options;
use crate::input::check_finite;

/// Leaves only parameters, a block size, and coordinates or a near-null space.
pub fn resolve<T: Scalar>(ranks: &dyn Communicator, options: &mut Options<T>) -> Result<()> {
    if let Some(mask) = options.pressure_mask.take() {
        let mask = ranks.concatenate(&mask.into_iter().map(u8::from).into_vec());
        options.parameters.set_list("precond.pmask", &mask.into_iter().map(f64::from).into_vec());
    }
    if let Some(weights) = options.cpr_weights.take() {
        check_finite(ranks, "the list of weights", &weights)?;
        options.parameters.set_list("precond.weights", &weights);
    }
    // The rows of wells may follow CPR's cells, so its size need not divide the matrix.
    if let Some(size) = options.block_size.take_if(|_| options.parameters.asks_for_cpr()) {
        options.parameters.set("precond.block_size", size)?;
        options.smooths_blocks = false;
    }
    if options.curl.is_some() && options.gradient.is_none() {
        return Err(Error::Input("a curl needs the gradient beside it".into()));
    }
    if options.coordinates.is_some() && options.near_null_space.is_some() {
        return Err(Error::Input("give coordinates or near-null-space vectors, not both".into()));
    }
    Ok(())
}
