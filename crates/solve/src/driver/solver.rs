//! A matrix with its analysis, and the method that is in use for it.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::time::Instant;

use sparsum_backend::{Backend, Error, Result, Shape, host_memory};
use sparsum_matrix::Csr;

use super::clock::Clock;
use super::coordinates;
use super::learning::Experience;
use super::method::{Method, Renewal};
use super::repartition;
use super::report::Seconds;
use super::resolve::resolve;
use super::reuse::Reuse;
use crate::auto::{Analysis, Candidate, FallbackChain, Machine};
use crate::config::{Options, Plan, Scaling};
use crate::input;
use crate::matrices::gathered;
use crate::precond::Solvable;
use crate::problem::Problem;
use crate::structure::Operators;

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
    pub(super) experience: Experience<B, T>,
    pub(super) clock: Clock,
    /// The solver of the transposed matrix once it was needed, and whether that is conjugated too.
    pub(super) twin: Option<(Box<Self>, bool)>,
    /// Why something that the user gave is of no use.
    pub(super) doubt: Option<&'static str>,
}

impl<B: Backend, T: Solvable> Solver<B, T> {
    /// Checks and analyses a square matrix, whose rows must be sorted and free of duplicates.
    /// No solve takes over about `budget` bytes on the host.
    pub fn new(backend: B, a: Arc<Csr<T>>, options: Options<T>, budget: u64) -> Result<Self> {
        let since = Instant::now();
        input::check_shape(a.rows(), a.cols())?;
        let copy = if B::IS_HOST { 0 } else { a.entries() * (4 + size_of::<T>()) + 8 * a.rows() };
        check_room::<B, T>(&backend, a.rows(), copy, budget)?;
        let matrix = backend.upload(&a)?;
        Self::start(backend, (Some(a), matrix), options, budget, since)
    }

    /// The same for a matrix that the backend has already, such as one that is spread over ranks.
    /// Every vector, in the options too, is then this rank's share.
    pub fn on_backend(
        backend: B,
        matrix: B::Matrix<T>,
        options: Options<T>,
        budget: u64,
    ) -> Result<Self> {
        let since = Instant::now();
        input::check_shape(matrix.all_rows(), matrix.all_cols())?;
        check_room::<B, T>(&backend, matrix.rows(), 0, budget)?;
        Self::start(backend, (None, matrix), options, budget, since)
    }

    fn start(
        backend: B,
        (a, matrix): (Option<Arc<Csr<T>>>, B::Matrix<T>),
        mut options: Options<T>,
        budget: u64,
        since: Instant,
    ) -> Result<Self> {
        let mut clock = Clock { since, seconds: Seconds::default() };
        resolve(backend.communicator(), &mut options)?;
        input::check_candidates(&backend, &matrix, options.near_null_space.as_ref())?;
        clock.charge(&backend, |seconds| &mut seconds.upload)?;

        let (mut rows, mut doubt) = ((matrix, None), None);
        if const { B::IS_SPREAD } && backend.communicator().ranks() > 1 {
            doubt = coordinates::on_ranks(&backend, &rows.0, &mut options)?;
            if let Some((moved, migration)) = repartition::apply(&backend, &rows.0, &mut options)? {
                rows = (moved, Some(migration));
            }
        }
        if const { B::IS_SPREAD } {
            clock.charge(&backend, |seconds| &mut seconds.setup)?;
            rows.0 = backend.take_over(rows.0)?;
            clock.charge(&backend, |seconds| &mut seconds.upload)?;
        }
        let mut problem = Problem::new(backend, a, rows, budget)?;
        problem.candidates = options.near_null_space.take();
        if let Some(gradient) = options.gradient.take() {
            let given = Operators {
                gradient,
                curl: options.curl.take(),
                coordinates: options.coordinates.take(),
            };
            let whole = gathered(&problem.backend, &problem.matrix, problem.host()?.clone());
            problem.operators = Some(problem.backend.communicator().agree(given.checked(&whole))?);
        }
        if let Some(points) = options.coordinates.take() {
            let block = coordinates::apply(&mut problem, &points, options.block_size)?;
            options.block_size = options.block_size.or(block);
        }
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
            experience: Experience::default(),
            clock,
            twin: None,
            doubt,
        })
    }

    /// Doubts about the matrix and the parameters that do not stop a solve.
    pub fn warnings(&self) -> Vec<String> {
        [
            Vec::from_iter(self.doubt.map(String::from)),
            self.analysis.warnings(),
            self.chain.warnings.clone(),
        ]
        .concat()
    }

    /// The method of the current candidate, which is set up unless it has been.
    pub(super) fn set_up(&mut self) -> Result<&mut Method<B, T>> {
        let Self { problem, analysis, chain, candidate, method, options, reuse, clock, .. } = self;
        if method.is_none() {
            if options.linear {
                candidate.plan.make_linear(&options.parameters)?;
            }
            let (outdated, leeway) = (reuse.outdated.take(), reuse.wear.leeway());
            let renewal = Renewal {
                expects_updates: options.expects_updates,
                outdated,
                leeway,
                mirror: None,
            };
            let built = recovering(&problem.backend, || {
                Method::new(problem, &candidate.plan, analysis, chain, renewal)
            });
            clock.charge(&problem.backend, |seconds| &mut seconds.setup)?;
            let built = method.insert(built?);
            // With a unit diagonal, the least eigenvalue is two over the condition.
            built.blindness = candidate.shortcut.map_or(0.0, |condition| condition / 2.0);
            reuse.wear.note_setup(built.describe().age);
        }
        Ok(method.as_mut().expect("it has been set up"))
    }

    /// Moves on to the next method of a kind. Tells whether there is one.
    pub(super) fn next_candidate(&mut self, suits: fn(&Plan) -> bool) -> bool {
        let Self { chain, problem, candidate, method, .. } = self;
        let next = std::iter::from_fn(|| chain.next(&*problem)).find(|next| suits(&next.plan));
        let Some(mut next) = next else { return false };
        next.plan.takes_slow_mode &= problem.slow_modes.is_some();
        (*candidate, *method) = (next, None);
        true
    }

    /// Forgets all that was learnt from earlier values and right-hand sides.
    pub(super) fn start_afresh(&mut self) -> Result<()> {
        (self.method, self.reuse) = (None, Reuse { is_spoilt: true, ..Reuse::default() });
        let flow = |analysis: &Analysis| (analysis.symmetry, analysis.is_nearly_symmetric);
        let before = flow(&self.analysis);
        (self.analysis, self.chain, self.candidate) = choose(&mut self.problem, &self.options)?;
        // A fluid at rest gives a symmetric matrix, and its smoother says nothing of the one for a flow.
        if flow(&self.analysis) != before {
            self.experience.lost_to_shortcut = 0.0;
        }
        self.reuse.is_spoilt = false;
        self.clock.charge(&self.problem.backend, |seconds| &mut seconds.setup)
    }

    /// Runs `work`. If that runs out of memory or unwinds halfway, the next call starts afresh.
    pub(super) fn guarded<V>(&mut self, work: impl FnOnce(&mut Self) -> Result<V>) -> Result<V> {
        self.clock.since = Instant::now();
        let result = catch_unwind(AssertUnwindSafe(|| host_memory::guarded(|| work(self))));
        if let Err(_) | Ok(Err(Error::OutOfMemory(_))) = result {
            (self.method, self.reuse.is_spoilt) = (None, true);
            self.experience.projection.forget();
        }
        result.unwrap_or_else(|payload| resume_unwind(payload))
    }

    /// Makes the next solves aim at another relative residual. The setup stays.
    pub fn set_tolerance(&mut self, tolerance: f64) -> Result<()> {
        let mut parameters = self.options.parameters.clone();
        parameters.set("solver.tol", tolerance).and_then(|()| parameters.limits())?;
        (self.options.parameters, self.chain.tolerance, self.candidate.plan.limits.tolerance) =
            (parameters, tolerance, tolerance);
        self.twin.iter_mut().try_for_each(|twin| twin.0.set_tolerance(tolerance))
    }
}

/// Analyses a problem, and finds the methods for it and the first of them.
fn choose<B: Backend, T: Solvable>(
    problem: &mut Problem<B, T>,
    options: &Options<T>,
) -> Result<(Analysis, FallbackChain, Candidate)> {
    problem.slow_modes = None;
    let mut analysis = Analysis::new(problem, options.block_size)?;
    if options.smooths_blocks {
        analysis.smoother_block = analysis.block;
    }
    let given = &options.parameters;
    if ["system.reorder", "system.shuffle", "system.twist"]
        .iter()
        .any(|key| given.value(key) == Some(true))
        || given.value("system.scale") == Some(Scaling::Matching)
    {
        // These move single rows, which nodes that were not asked for must not forbid.
        (analysis.field.node, analysis.is_scattered) = (1, false);
    }
    problem.choose_row_weights(analysis.may_be_definite())?;
    problem.has_outline = !problem.is_on_host() && analysis.has_outline(problem)?;
    let mut chain = FallbackChain::new(
        &analysis,
        options.family,
        &options.parameters,
        Machine::of(&problem.backend),
        problem.budget,
    )?;
    let candidate = chain.next(&*problem).expect("every chain has a candidate");
    Ok((analysis, chain, candidate))
}

/// Refuses a system for which even a method with no hierarchy has no room.
fn check_room<B: Backend, T: Solvable>(
    backend: &B,
    rows: usize,
    copy: usize,
    budget: u64,
) -> Result<()> {
    let bytes = (copy + 8 * rows * size_of::<T>()) as u64;
    backend
        .communicator()
        .agree(host_memory::check_budget(if B::IS_HOST { bytes } else { 0 }, budget))?;
    backend.check_room(bytes)
}

/// Runs work after which another method can be tried, should an allocation fail. Not so on one of
/// several ranks: the others know nothing of it.
pub(super) fn recovering<V>(backend: &impl Backend, work: impl FnOnce() -> Result<V>) -> Result<V> {
    if backend.communicator().ranks() > 1 { work() } else { host_memory::guarded(work) }
}
