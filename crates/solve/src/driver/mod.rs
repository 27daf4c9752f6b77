//! The solver: checks the input, tries the methods in turn, and gives the verdict.

mod aim;
mod attempts;
mod check;
mod method;
mod preview;
mod report;
mod rounds;
mod transform;
mod update;
mod verdict;
mod watch;

use std::sync::Arc;
use std::time::Instant;

pub use check::Check;
pub use preview::Preview;
pub use report::{Attempt, Event, Observer, Report, Seconds, Status};
use sparsum_matrix::{Csr, Dense};

use crate::auto::{Analysis, Candidate, FallbackChain};
use crate::config::Family;
use crate::precond::Solvable;
use crate::problem::Problem;
use crate::{Parameters, input};
use method::Method;
use sparsum_backend::Result;
use sparsum_backend::{Backend, Shape};
use update::Reuse;

/// What the user may say about a solve. The default needs no tuning.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Options<T> {
    /// The kinds of method to choose from.
    pub family: Family,
    /// Any parameter that says how to solve, and not only when to stop, names a method, which is
    /// then run as named and never replaced.
    pub parameters: Parameters,
    /// Vectors that the matrix nearly annihilates, one to a column.
    pub near_null_space: Option<Dense<T>>,
    /// The unknowns of a node, when they are known; found from the pattern otherwise.
    pub block_size: Option<usize>,
    /// Whether a named smoother takes the block between two nodes for a single value, as in block
    /// ILU and block Gauss-Seidel.
    pub smooths_blocks: bool,
    /// Whether [`Solver::update`] will be called. The setup then keeps what makes that cheap, at
    /// the price of more time and memory. Otherwise the first update is a fresh setup.
    pub expects_updates: bool,
}

impl<T> Default for Options<T> {
    fn default() -> Self {
        Self {
            family: Family::Auto,
            parameters: Parameters::default(),
            near_null_space: None,
            block_size: None,
            smooths_blocks: false,
            expects_updates: false,
        }
    }
}

/// Solves systems with one matrix. The setup is done once, when a right-hand side first needs it.
pub struct Solver<B: Backend, T: Solvable> {
    problem: Problem<B, T>,
    analysis: Analysis,
    chain: FallbackChain,
    /// The candidate in use, and its method once that is set up.
    candidate: Candidate,
    method: Option<Method<B, T>>,
    /// Without the near-null space, which the problem has.
    options: Options<T>,
    reuse: Reuse<B, T>,
    clock: Clock,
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

    /// Solves `A x = b`, from the guess in `x` if `from_guess` is set and else from zero.
    ///
    /// When the tolerance is missed, the report says why and `x` is the best iterate.
    pub fn solve(
        &mut self,
        b: &[T],
        x: &mut [T],
        from_guess: bool,
        observer: &mut Observer<'_>,
    ) -> Result<Report> {
        let (backend, rows) = (&self.problem.backend, self.problem.rows());
        backend.communicator().agree(input::check_length("the right-hand side", b, rows))?;
        backend.communicator().agree(input::check_length("the initial guess", x, rows))?;
        self.clock.since = Instant::now();
        update::solve(self, b, x, from_guess, observer)
    }
}

/// Analyses a problem, and finds the methods for it and the first of them.
fn choose<B: Backend, T: Solvable>(
    problem: &mut Problem<B, T>,
    options: &Options<T>,
) -> Result<(Analysis, FallbackChain, Candidate)> {
    let mut analysis = Analysis::new(problem, options.block_size)?;
    if options.smooths_blocks {
        analysis.smoother_block = analysis.block;
    }
    problem.weigh_rows(analysis.may_be_definite())?;
    let mut chain = FallbackChain::new(&analysis, options.family, &options.parameters, B::IS_HOST)?;
    let candidate = chain.next(&problem.host).expect("every chain has a candidate");
    Ok((analysis, chain, candidate))
}

/// The bytes that even a method with no hierarchy needs on the backend.
fn least_memory<B: Backend, T: Solvable>(rows: usize, entries: usize) -> u64 {
    let copy = if B::IS_HOST { 0 } else { entries * (4 + size_of::<T>()) + 8 * rows };
    (copy + (entries + 8 * rows) * size_of::<T>()) as u64
}

struct Clock {
    since: Instant,
    seconds: Seconds,
}

impl Clock {
    /// Waits for the backend, and adds the time since the last charge to one phase.
    fn charge(
        &mut self,
        backend: &impl Backend,
        phase: fn(&mut Seconds) -> &mut f64,
    ) -> Result<()> {
        backend.synchronize()?;
        let last = std::mem::replace(&mut self.since, Instant::now());
        *phase(&mut self.seconds) += (self.since - last).as_secs_f64();
        Ok(())
    }
}
