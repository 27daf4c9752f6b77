//! Moves large entries to the diagonal. The first rank finds the matching for all.

use std::sync::Arc;

use sparsum_backend::{Backend, Result, Shape};
use sparsum_graph::Error::StructurallySingular;
use sparsum_graph::{Matching, match_diagonal};
use sparsum_matrix::memory::{self, Collect};
use sparsum_matrix::{Csr, Scalar};

use crate::first_rank::{Shares, on_first};
use crate::precond::direct::failure;
use crate::problem::Problem;

/// The matrix that moves and scales the rows, and the scales of this rank's columns.
pub fn find<B: Backend, T: Scalar>(problem: &Problem<B, T>) -> Result<(B::Matrix<T>, Vec<T>)> {
    let (backend, rows) = (&problem.backend, problem.rows());
    let ranks = backend.communicator();
    let whole = if ranks.ranks() == 1 { Some(problem.host()?.clone()) } else { problem.whole()? };
    let found = on_first(ranks, || Ok(match_diagonal(&whole.expect("the first rank has it"))))?;
    // Only the rank that has an unmatched row knows the caller's number for it.
    let unmatched = match found {
        Some(Err(StructurallySingular { row })) => row,
        _ => usize::MAX,
    };
    let unmatched = ranks.each_rank(unmatched)[0].wrapping_sub(problem.matrix.first_row());
    let named = (unmatched < rows).then(|| problem.name_of(unmatched) - 1);
    ranks.agree(named.map_or(Ok(()), |row| Err(failure(StructurallySingular { row }))))?;
    let Matching { row_order, row_scale, column_scale } =
        ranks.agree(found.transpose().map_err(failure))?.unwrap_or_default();

    let (shares, mut sources) = (Shares::new(ranks, rows), memory::zeroed(rows));
    shares.scatter(ranks, &row_order, &mut sources);
    let [row_scale, column_scale] = [row_scale, column_scale].map(|all| {
        let mut own = memory::zeroed(rows);
        shares.scatter(ranks, &all, &mut own);
        own.into_iter().map(T::from_real).into_vec()
    });
    let moves = Csr::new(problem.matrix.all_rows(), (0..=rows).into_vec(), sources, row_scale);
    Ok((backend.upload_rows(&Arc::new(moves.expect("rows of the matrix")), rows)?, column_scale))
}
