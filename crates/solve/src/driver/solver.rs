//! A matrix with its analysis, and the method that is in use for it.

use std::sync::Arc;
use std::time::Instant;

use sparsum_backend::{Backend, Result, Shape};
use sparsum_matrix::Csr;

use super::clock::Clock;
use super::method::Method;
use super::options::Options;
use super::report::Seconds;
use super::reuse::Reuse;
use crate::auto::{Analysis, Candidate, FallbackChain};
use crate::input;
use crate::precond::Solvable;
use crate::problem::Problem;

/// Solves systems with one matrix. The setup is done once, when a right-hand side first needs it.
pub struct Solver<B: Backend, T: Solvable> {
    pub(super) problem: Problem<B, T>,
    pub(super) analysis: Analysis,
    pub(super) chain: FallbackChain,
    /// The candidate in use, and its method once that is set up.
    pub(super) candidate: Candidate,
    pub(super) method: Option<Method<B, T>>,
    /// Without the near-null space, which the problem has.
    pub(super) options: Options<T>,
    pub(super) reuse: Reuse<B, T>,
    pub(super) clock: Clock,
}

impl<B: Backend, T: Solvable> Solver<B, T> {
    /// Checks and analyses a square matrix, whose rows must be sorted and free of duplicates.
    pub fn new(backend: B, a: Arc<Csr<T>>, options: Options<T>) -> Result<Self> {
        let since = Instant::now();
        input::check_shape(a.rows(), a.cols())?;
        backend.check_room(least_memory::<B, T>(a.rows(), a.entries()))?;
        let matrix = backend.upload(&a)?;
        Self::start(backend, (a, matrix), options, since)
    }

    /// The same for a matrix that the backend has already, such as one that is spread over ranks.
    /// Every vector, in the options too, is then this rank's share.
    pub fn on_backend(backend: B, matrix: B::Matrix<T>, options: Options<T>) -> Result<Self> {
        let since = Instant::now();
        input::check_shape(matrix.all_rows(), matrix.all_cols())?;
        backend.check_room(least_memory::<B, T>(matrix.rows(), matrix.entries()))?;
        let host = backend.whole_rows(&matrix)?;
        Self::start(backend, (host, matrix), options, since)
    }

    fn start(
        backend: B,
        (a, matrix): (Arc<Csr<T>>, B::Matrix<T>),
        mut options: Options<T>,
        since: Instant,
    ) -> Result<Self> {
        let mut clock = Clock { since, seconds: Seconds::default() };
        input::check_candidates(&backend, &matrix, options.near_null_space.as_ref())?;
        clock.charge(&backend, |seconds| &mut seconds.upload)?;

        let mut problem = Problem::new(backend, a, matrix)?;
        problem.candidates = options.near_null_space.take();
        let (analysis, chain, candidate) = choose(&mut problem, &options)?;
        clock.charge(&problem.backend, |seconds| &mut seconds.setup)?;
        clock.seconds.analysis = clock.seconds.setup;
        Ok(Self {
            problem,
            analysis,
            chain,
            candidate,
            method: None,
            options,
            reuse: Reuse::default(),
            clock,
        })
    }

    /// Doubts about the matrix and the parameters that do not stop a solve.
    pub fn warnings(&self) -> Vec<String> {
        [self.analysis.warnings(), self.chain.warnings.clone()].concat()
    }
}

/// Analyses a problem, and finds the methods for it and the first of them.
pub(super) fn choose<B: Backend, T: Solvable>(
    problem: &mut Problem<B, T>,
    options: &Options<T>,
) -> Result<(Analysis, FallbackChain, Candidate)> {
    let mut analysis = Analysis::new(problem, options.block_size)?;
    if options.smooths_blocks {
        analysis.smoother_block = analysis.block;
    }
    problem.choose_row_weights(analysis.may_be_definite())?;
    let mut chain = FallbackChain::new(&analysis, options.family, &options.parameters, B::IS_HOST)?;
    let candidate = chain.next(&problem.host).expect("every chain has a candidate");
    Ok((analysis, chain, candidate))
}

/// The bytes that even a method with no hierarchy needs on the backend.
fn least_memory<B: Backend, T: Solvable>(rows: usize, entries: usize) -> u64 {
    let copy = if B::IS_HOST { 0 } else { entries * (4 + size_of::<T>()) + 8 * rows };
    (copy + (entries + 8 * rows) * size_of::<T>()) as u64
}
