//! A whole solver for a diagonal block of another's matrix.

use std::ops::ControlFlow;

use sparsum_backend::{Backend, Result};
use sparsum_matrix::Csr;

use super::many::Operation;
use super::solver::Solver;
use super::vectors::{Sink, Source};
use crate::config::{Family, Options};
use crate::precond::Solvable;
use crate::precond::triangular::{BlockMethod, Solve};

/// The errors of the blocks add up, and the outer method should not need a second pass.
const TOLERANCE: f64 = 1e-10;

/// A block that misses its tolerance is left to the outer verdict.
pub fn block_solver<B: Backend, T: Solvable>(
    backend: &B,
    a: Csr<T>,
    method: BlockMethod,
    (budget, expects_updates): (u64, bool),
) -> Result<Solve<T>> {
    let family = match method {
        BlockMethod::Auto => Family::Auto,
        BlockMethod::Iterative => Family::Iterative,
        BlockMethod::Direct => Family::Direct,
    };
    let mut options = Options { family, expects_updates, ..Options::default() };
    options.parameters.set("solver.tol", TOLERANCE)?;
    let mut solver = Solver::new(backend.clone(), a.into(), options, budget)?;
    Ok(Box::new(move |b, x, is_transposed| {
        let operation = if is_transposed { Operation::Transpose } else { Operation::Plain };
        let go_on = ControlFlow::Continue(());
        solver.solve_as(operation, Source::Host(b), Sink::Host(x), false, &mut |_| go_on).map(drop)
    }))
}
