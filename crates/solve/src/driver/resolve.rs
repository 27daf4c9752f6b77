//! Turns the typed options into what the methods take.

use sparsum_backend::{Communicator, Error, Result, Shape};
use sparsum_matrix::Scalar;
use sparsum_matrix::memory::Collect;

use crate::auto::{modes_on_ranks, unknowns_of_node};
use crate::config::Options;
use crate::input::{check_finite, check_length};

/// Leaves only parameters, a block size and a near-null space.
pub fn resolve<T: Scalar>(
    ranks: &dyn Communicator,
    a: &impl Shape,
    options: &mut Options<T>,
) -> Result<()> {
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
    if let Some(coordinates) = options.coordinates.take() {
        if options.near_null_space.is_some() {
            return Err(Error::Input(
                "give coordinates or near-null-space vectors, not both".into(),
            ));
        }
        let nodes = ranks.each_rank(coordinates.rows()).iter().sum();
        let block = ranks.agree(unknowns_of_node([nodes, coordinates.cols()], a.all_rows()))?;
        ranks.agree(check_length(
            "the coordinates' share of the matrix",
            block * coordinates.rows(),
            a.rows(),
        ))?;
        for axis in 0..coordinates.cols() {
            check_finite(ranks, "the table of coordinates", &coordinates.column(axis).into_vec())?;
        }
        options.near_null_space = Some(modes_on_ranks(ranks, &coordinates, block)?);
        options.block_size.get_or_insert(block);
    }
    Ok(())
}
