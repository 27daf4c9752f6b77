//! Factors a dense matrix, gives up mixed precision when that fails, and gives the verdict.

use std::time::Instant;

use serde_json::json;
use sparsum_backend::{Result, SingleProcess, random_unit};
use sparsum_direct::dense::{Precision, RowSize, accurate_residual, floors};
use sparsum_matrix::Dense;

use super::correction::{Lu, substitute};
use super::factors::{DenseFactors, Pivot, Pivots};
use super::refine::{Iterate, Refinement};
use super::rows::{OnHost, Rows};
use crate::driver::accuracy::contracts;
use crate::driver::clock::Clock;
use crate::driver::report::{Attempt, Event, Observer, Report, Seconds, Status};
use crate::driver::verdict::Evidence;
use crate::input;
use crate::krylov::{Limits, Stop};
use crate::precond::Solvable;

/// The right-hand sides that share a pass over the factors.
const BATCH: usize = 512;

/// Solves systems with one dense matrix. It is factored when a right-hand side first needs that.
pub struct DenseSolver<'a, B: OnHost<T>, T: Solvable> {
    machine: Box<Lu<'a, T>>,
    on_host: Option<&'a Dense<T>>,
    rows: Rows<B, T>,
    limits: Limits,
    asked: Precision,
    pivots: Option<Pivots>,
    clock: Clock,
    /// The seconds of a factorisation that no attempt has been charged with yet.
    unreported_setup: f64,
}

/// One right-hand side that has been worked on.
struct Column<T> {
    /// Its residual has the rounding of the data added.
    best: Iterate<T>,
    attempts: Vec<Attempt>,
    evidence: Evidence,
    suspect: Option<Pivot>,
}

impl<'a, B: OnHost<T>, T: Solvable> DenseSolver<'a, B, T> {
    /// Checks the machine's matrix, which took `upload` seconds to get there and may be `on_host` too.
    pub fn new(
        backend: B,
        (mut machine, upload): (Box<Lu<'a, T>>, f64),
        on_host: Option<&'a Dense<T>>,
        asked: Precision,
        limits: Limits,
    ) -> Result<Self> {
        let mut clock =
            Clock { since: Instant::now(), seconds: Seconds { upload, ..Seconds::default() } };
        let rows = Rows::new(backend, &machine.row_sizes()?, on_host)?;
        clock.charge(&rows.backend, |seconds| &mut seconds.setup)?;
        clock.seconds.analysis = clock.seconds.setup;
        Ok(Self {
            machine,
            on_host,
            rows,
            limits,
            asked,
            pivots: None,
            clock,
            unreported_setup: 0.0,
        })
    }

    /// The factorisation, once there is one.
    pub fn factors(&self) -> Option<DenseFactors> {
        self.pivots.map(|pivots| pivots.summary)
    }

    fn factor(&mut self, precision: Precision) -> Result<Pivots> {
        self.clock.charge(&self.rows.backend, |seconds| &mut seconds.solve)?;
        self.pivots = None;
        let factored = self.machine.factor(&self.rows.scales, precision)?;
        self.clock.charge(&self.rows.backend, |seconds| &mut seconds.setup)?;
        Ok(*self.pivots.insert(Pivots::of(factored, precision)))
    }

    /// A solution and a report for each column. The first report has the times of all.
    pub fn solve(
        &mut self,
        columns: &[&[T]],
        guesses: Option<&[&[T]]>,
        observer: &mut Observer<'_>,
    ) -> Result<Vec<(Vec<T>, Report)>> {
        let n = self.rows.scales.len();
        input::check_guesses(guesses.map_or(columns.len(), <[_]>::len), columns.len())?;
        for (what, vectors) in
            [("the right-hand side", columns), ("the initial guess", guesses.unwrap_or(&[]))]
        {
            for values in vectors {
                input::check_length(what, values.len(), n)?;
                input::check_finite(&SingleProcess, what, values)?;
            }
        }
        self.clock.since = Instant::now();
        // A factorisation is no step to stop at: an iterate exists only after it.
        if self.pivots.is_some() {
            _ = observer(Event::Resumed);
        } else {
            _ = observer(Event::Setup(self.asked.method()));
            self.factor(self.asked)?;
            self.unreported_setup = self.clock.seconds.setup - self.clock.seconds.analysis;
            _ = observer(Event::Levels(&[]));
        }
        let (mut solved, mut suspect, mut backward) = (Vec::new(), None, 0.0f64);
        for batch in columns.chunks(BATCH) {
            let pivots = self.pivots.expect("it has been factored");
            let (mut steps, mut products) = (Vec::new(), Vec::new());
            if pivots.summary.precision == Precision::Double
                && pivots.are_usable
                && guesses.is_none()
            {
                steps = substitute(&mut *self.machine, &self.rows, batch)?;
                products = self.machine.multiply(&steps)?;
            }
            let (mut firsts, mut done) = (steps.chunks(n).zip(products.chunks(n)), Vec::new());
            for b in batch {
                let guess = guesses.map(|guesses| guesses[solved.len() + done.len()]);
                done.push(self.solve_column(b, guess, firsts.next().map(Into::into), observer)?);
            }
            let mut errors = Vec::new();
            if self.pivots.is_some_and(|pivots| pivots.are_usable) {
                let residuals = Vec::from_iter(done.iter().map(|column| &column.best.r[..]));
                errors = substitute(&mut *self.machine, &self.rows, &residuals)?;
            }
            let mut errors = errors.chunks(n);
            for column in done {
                suspect = suspect.or(column.suspect);
                // A NaN must survive.
                backward =
                    std::cmp::max_by(backward, column.best.quality.backward.abs(), f64::total_cmp);
                let error = errors
                    .next()
                    .map_or(f64::INFINITY, |error| relative_size(error, &column.best.x));
                solved.push(self.report(column, error));
            }
        }
        if let Some(Pivots { summary, .. }) = &mut self.pivots {
            (summary.singular_pivot, summary.backward_error) =
                (suspect.map(|pivot| pivot.column), backward);
        }
        self.clock.charge(&self.rows.backend, |seconds| &mut seconds.solve)?;
        solved
            .iter_mut()
            .take(1)
            .for_each(|first| first.1.seconds = std::mem::take(&mut self.clock.seconds));
        Ok(solved)
    }

    fn solve_column(
        &mut self,
        b: &[T],
        guess: Option<&[T]>,
        mut first: Option<[&[T]; 2]>,
        observer: &mut Observer<'_>,
    ) -> Result<Column<T>> {
        let goal = self.rows.goal(b, self.limits.tolerance)?;
        let guess = guess.filter(|_| goal.norms[0] > 0.0);
        let (mut pivots, on_host) = (self.pivots.expect("it has been factored"), self.on_host);
        let mut refinement =
            Refinement { machine: &mut *self.machine, rows: &self.rows, on_host, goal: &goal };
        let mut best =
            refinement.judge(guess.map_or_else(|| vec![T::ZERO; b.len()], <[T]>::to_vec), None)?;
        let (mut attempts, mut spent, mut since) = (Vec::new(), 0, Instant::now());
        // The first column bears the factorisation.
        let mut setup = std::mem::take(&mut self.unreported_setup);
        let outcome = loop {
            let mut refinement =
                Refinement { machine: &mut *self.machine, rows: &self.rows, on_host, goal: &goal };
            let mut observer =
                |count, residual| observer(Event::Iteration(spent + count, residual));
            let outcome = refinement.run(
                &pivots,
                &mut best,
                first.take(),
                self.limits.iterations - spent,
                &mut observer,
            )?;
            let (precision, iterations) = (pivots.summary.precision, outcome.iterations);
            let (method, residual) = (precision.method().into(), best.quality.measure.residual);
            attempts.push(Attempt {
                method,
                iterations,
                residual,
                outcome: outcome.stop.name().into(),
                seconds: std::mem::take(&mut setup)
                    + std::mem::replace(&mut since, Instant::now()).elapsed().as_secs_f64(),
            });
            spent += iterations;
            if precision == Precision::Double || outcome.stop != Stop::Stalled {
                break outcome;
            }
            pivots = self.factor(Precision::Double)?;
        };

        let has_stalled = outcome.stop == Stop::Stalled;
        let mut evidence = Evidence {
            measure: best.quality.measure,
            tolerance: goal.tolerance,
            out_of_iterations: outcome.stop == Stop::OutOfIterations,
            cancelled: outcome.stop == Stop::Cancelled,
            is_dense: true,
            direct_was_tried: true,
            ..Evidence::default()
        };
        // Partial pivoting need not show a singular matrix in one tiny pivot.
        let mut suspect =
            pivots.lost.or(pivots.least.filter(|_| has_stalled && outcome.swamped.is_some()));
        if let Some(a) = on_host.filter(|_| suspect.is_some() && pivots.are_usable) {
            let zero = vec![T::ZERO; b.len()];
            let mut correction = |error: &Vec<T>| {
                substitute(&mut *self.machine, &self.rows, &[&accurate_residual(a, error, &zero)])
            };
            evidence.is_regular = contracts::<B, T>(&self.rows.backend, b.len(), &mut correction)?;
            suspect = suspect.filter(|_| !evidence.is_regular);
        }
        evidence.singular =
            suspect.map(|pivot| format!("{pivot}, so that column depends on the others"));
        // The data's own rounding counts as error. An ordinary residual holds noise of that size already.
        let is_doubtful = has_stalled || self.rows.noise(&goal, &best.x) > 0.1 * goal.tolerance;
        let sizes = match on_host.filter(|_| is_doubtful) {
            Some(a) => floors(a, &best.x, b),
            None => b.iter().map(|b| b.scaled(f64::EPSILON)).collect(),
        };
        if has_stalled {
            // The best iterate may be zero, where the true solution is too huge for any residual.
            let huge = on_host
                .zip(outcome.swamped)
                .filter(|_| evidence.is_regular)
                .map(|(a, x)| floors(a, &x, b));
            evidence.floor =
                self.rows.judge(&goal, &best.x, huge.as_ref().unwrap_or(&sizes))?.measure;
        }
        for (row, (r, size)) in best.r.iter_mut().zip(sizes).enumerate() {
            *r += size.scaled(random_unit(row, 3));
        }
        Ok(Column { best, attempts, evidence, suspect })
    }

    fn report(
        &self,
        Column { best, attempts, evidence, suspect }: Column<T>,
        error: f64,
    ) -> (Vec<T>, Report) {
        let (status, advice) = evidence.verdict();
        let warning = suspect.filter(|_| status != Status::Singular).map(|pivot| {
            format!("{pivot}: the matrix may be singular, and this solution one of many")
        });
        let method = attempts.last().expect("every column is attempted").method.clone();
        let reason = if method == self.asked.method() {
            "an array"
        } else {
            "an array that mixed precision did not solve"
        };
        let report = Report {
            status,
            advice,
            warnings: warning.or(evidence.doubt(error)).into_iter().collect(),
            error_estimate: error,
            residual: evidence.measure.residual,
            normal_residual: None,
            iterations: attempts.iter().map(|attempt| attempt.iterations).sum(),
            method,
            reason: reason.into(),
            parameters: json!({
                "solver": {"tol": self.limits.tolerance, "maxiter": self.limits.iterations},
                "dense": {"precision": self.asked.name()},
            }),
            levels: Vec::new(),
            host_work: Vec::new(),
            inertia: None,
            determinant: None,
            attempts,
            seconds: Seconds::default(),
        };
        (best.x, report)
    }
}

/// The size of `error` beside `x`, in the 2-norm or in the largest element, whichever is more.
fn relative_size<T: Solvable>(error: &[T], x: &[T]) -> f64 {
    let [error, x] = [error, x].map(RowSize::of);
    match [error.largest, x.largest] {
        [0.0, _] => 0.0,
        [_, 0.0] => 1.0,
        _ => (error.largest / x.largest).max(error.norm() / x.norm()),
    }
}
