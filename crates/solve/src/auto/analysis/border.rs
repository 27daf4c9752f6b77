//! The few dense rows and columns of a matrix, and what the rest is like.

use sparsum_backend::{Backend, Result, Shape};
use sparsum_matrix::Scalar;

use super::Analysis;
use crate::precond::Symmetry;
use crate::problem::Problem;
use crate::structure::hubs;

/// A smaller matrix takes no time even if it fills.
const FEWEST_ROWS: usize = 2000;

#[derive(Clone)]
pub struct Border {
    /// Those among this rank's rows, rising.
    pub own: Vec<u32>,
    /// The number on all ranks.
    pub count: usize,
    pub rest: Analysis,
}

impl Border {
    /// That of a matrix which has been analysed as a `whole`, if it has one.
    pub fn find<B: Backend, T: Scalar>(
        problem: &Problem<B, T>,
        whole: &Analysis,
        block: Option<usize>,
    ) -> Result<Option<Self>> {
        let (backend, ranks) = (&problem.backend, problem.backend.communicator());
        let has_dense_column = || -> Result<bool> {
            Ok(ranks.on_any_rank(problem.rows() > 0 && problem.look(&hubs::has_dense_column)?))
        };
        let is_likely = whole.rows > FEWEST_ROWS
            && (whole.has_hubs() || whole.symmetry == Symmetry::General && has_dense_column()?);
        let host = is_likely.then(|| problem.host_copy()).flatten();
        let Some((own, count)) =
            host.and_then(|host| hubs::border(backend, &problem.matrix, &host))
        else {
            return Ok(None);
        };
        // A row that has entries in the border alone would get no correction.
        let rest = problem.without(&own).ok().map(|(rest, _)| rest);
        let Some(rest) = rest.filter(|rest| rest.survey.empty == whole.survey.empty) else {
            return Ok(None);
        };
        let block = block.filter(|&block| !ranks.on_any_rank(rest.matrix.rows() % block != 0));
        Ok(Some(Self { own, count, rest: Analysis::as_a_mesh(&rest, block)? }))
    }
}
