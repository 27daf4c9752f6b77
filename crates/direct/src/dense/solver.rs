//! Refines a solution until it is as good as double precision allows, and gives up mixed
//! precision when that fails.

use std::fmt;
use std::time::Instant;

use sparsum_graph::scramble;
use sparsum_matrix::{Dense, Scalar};

use super::correction::{Step, correct, first_steps, substitute_all};
use super::rows::floors;
use super::{Machine, Precision, Rows, compensated, relative_size};
use crate::Measure;

/// The most substitutions in one correction with mixed-precision factors.
const MIXED_STEPS: usize = 30;

/// The right-hand sides that share a pass over the factors.
const BATCH: usize = 512;

/// A solution is useless when rounding in `A x` is this share of `b`.
const SWAMPING_NOISE: f64 = 1e-4;

/// When a solve is done.
#[derive(Debug, Clone, Copy)]
pub struct Goal {
    /// The relative residual to reach.
    pub tolerance: f64,
    /// The most substitutions for one right-hand side.
    pub max_iterations: usize,
}

/// A pivot of the matrix with scaled rows.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Pivot {
    /// Its column, from 0.
    pub column: usize,
    /// Its modulus.
    pub size: f64,
}

impl fmt::Display for Pivot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "pivot {} is ", self.column + 1)?;
        if self.size == 0.0 { write!(f, "zero") } else { write!(f, "{:.1e} of its row", self.size) }
    }
}

/// Why a refinement stopped.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Ending {
    /// The tolerance is met.
    Converged,
    /// The limit on substitutions came first.
    OutOfIterations,
    /// The residual stopped falling, or the factors have a zero pivot.
    Stalled,
}

/// The work with one factorisation on one right-hand side.
#[derive(Debug, Clone, Copy)]
pub struct Attempt {
    /// The arithmetic of the factors.
    pub precision: Precision,
    /// The substitutions.
    pub iterations: usize,
    /// The quality of the best solution so far.
    pub measure: Measure,
    /// Its `‖b - A x‖₂ / (‖A‖_F ‖x‖₂ + ‖b‖₂)`, with every row scaled to a largest entry of one.
    pub backward: f64,
    /// Whether the last iterate was as exact as rounding allows, and yet too huge to solve anything.
    is_swamped: bool,
    /// Why it stopped.
    pub ending: Ending,
}

/// The best solution found.
pub struct Solution<T> {
    /// The unknowns.
    pub x: Vec<T>,
    /// The attempts in order. The last one describes `x`.
    pub attempts: Vec<Attempt>,
    /// The residual that rounding alone may leave, if refinement stalled; otherwise zero.
    pub floor: Measure,
    /// An estimate of the relative error in `x`, by one more substitution.
    pub error_estimate: f64,
    /// The pivot that shows the matrix to be singular to working precision.
    pub suspect: Option<Pivot>,
}

/// A factored matrix.
pub struct Solver<'a, T, E> {
    machine: &'a mut dyn Machine<T, E>,
    rows: &'a Rows,
    on_host: Option<&'a Dense<T>>,
    /// The arithmetic of the present factors.
    pub precision: Precision,
    /// The first of their pivots that cannot be told from zero.
    lost_pivot: Option<Pivot>,
    least_pivot: Option<Pivot>,
    /// Whether they can be substituted with.
    is_usable: bool,
    /// The time of their elimination alone.
    pub factor_seconds: f64,
    /// The time of all factorisations, with their copies.
    pub setup_seconds: f64,
}

impl<'a, T: Scalar, E> Solver<'a, T, E> {
    /// Factors the machine's matrix, whose rows are `rows`. With the matrix `on_host`, a residual
    /// that rounding may have made too small is checked in twice the precision.
    pub fn new(
        machine: &'a mut dyn Machine<T, E>,
        rows: &'a Rows,
        on_host: Option<&'a Dense<T>>,
        precision: Precision,
    ) -> Result<Self, E> {
        let (lost_pivot, is_usable, factor_seconds, setup_seconds) = Default::default();
        let mut solver = Self {
            machine,
            rows,
            on_host,
            precision,
            lost_pivot,
            least_pivot: None,
            is_usable,
            factor_seconds,
            setup_seconds,
        };
        solver.factor().map(|()| solver)
    }

    fn factor(&mut self) -> Result<(), E> {
        let start = Instant::now();
        let factored = self.machine.factor(&self.rows.weights, self.precision)?;
        let noise = 4.0 * factored.pivots.len() as f64 * f64::EPSILON;
        let mut pivots =
            factored.pivots.iter().zip(0..).map(|(&size, column)| Pivot { column, size });
        self.least_pivot = pivots.clone().min_by(|a, b| a.size.abs().total_cmp(&b.size.abs()));
        self.lost_pivot = pivots.find(|pivot| pivot.size <= noise);
        self.is_usable = factored.pivots.iter().all(|size| size.is_finite() && *size > 0.0);
        self.factor_seconds = factored.seconds;
        self.setup_seconds += start.elapsed().as_secs_f64();
        Ok(())
    }

    /// Solves `A x = b` for each column, and tells `observer` the substitutions and the residual
    /// as they go.
    pub fn solve(
        &mut self,
        columns: &[Vec<T>],
        guesses: Option<&[Vec<T>]>,
        goal: Goal,
        observer: &mut dyn FnMut(usize, f64),
    ) -> Result<Vec<Solution<T>>, E> {
        let mut solutions = Vec::new();
        for batch in columns.chunks(BATCH) {
            let is_shared =
                self.precision == Precision::Double && self.is_usable && guesses.is_none();
            let steps =
                if is_shared { first_steps(self.machine, self.rows, batch)? } else { Vec::new() };
            let (mut steps, mut residuals) = (steps.into_iter(), Vec::new());
            for b in batch {
                let guess = guesses.map(|guesses| &guesses[solutions.len()][..]);
                let (solution, r) = self.solve_column(b, guess, steps.next(), goal, observer)?;
                solutions.push(solution);
                residuals.push(r);
            }
            if self.is_usable {
                let errors = substitute_all(self.machine, self.rows, &residuals)?;
                let solved = solutions.iter_mut().rev().zip(errors.chunks(batch[0].len()).rev());
                solved.for_each(|(solution, error)| {
                    solution.error_estimate = relative_size(error, &solution.x)
                });
            }
        }
        Ok(solutions)
    }

    fn solve_column(
        &mut self,
        b: &[T],
        guess: Option<&[T]>,
        first: Option<Step<T>>,
        mut goal: Goal,
        observer: &mut dyn FnMut(usize, f64),
    ) -> Result<(Solution<T>, Vec<T>), E> {
        let guess = guess.filter(|_| b.iter().any(|&value| value != T::ZERO));
        let mut x = guess.map_or_else(|| vec![T::ZERO; b.len()], <[T]>::to_vec);
        let mut r = Vec::new();
        let mut attempts = vec![self.refine(b, [&mut x, &mut r], first, goal, observer)?];
        let is_final = matches!(attempts[0].ending, Ending::Converged | Ending::OutOfIterations);
        if self.precision == Precision::Mixed && !is_final {
            self.precision = Precision::Double;
            self.factor()?;
            let spent = attempts[0].iterations;
            goal.max_iterations -= spent;
            let mut observer = |count, residual| observer(spent + count, residual);
            attempts.push(self.refine(b, [&mut x, &mut r], None, goal, &mut observer)?);
        }
        let has_stalled = attempts.last().is_some_and(|last| last.ending == Ending::Stalled);
        let floor = self
            .on_host
            .filter(|_| has_stalled)
            .map(|a| self.rows.measure(b, &x, &floors(a, &x, b)).0);
        let has_blown_up = has_stalled && attempts.last().is_some_and(|last| last.is_swamped);
        // Partial pivoting need not show a singular matrix in one tiny pivot.
        let suspect = self.lost_pivot.or(self.least_pivot.filter(|_| has_blown_up));
        // The data's own rounding counts as error. An ordinary residual holds noise of that size already.
        let is_doubtful = self.rows.noise(b, &x) > 0.1 * goal.tolerance;
        let sizes = match self.on_host.filter(|_| is_doubtful) {
            Some(a) => floors(a, &x, b),
            None => b.iter().map(|b| b.scaled(f64::EPSILON)).collect(),
        };
        let sign = |row: u32| f64::from(scramble(row)) / 2f64.powi(31) - 1.0;
        r.iter_mut().zip(sizes).zip(0..).for_each(|((r, size), row)| *r += size.scaled(sign(row)));
        Ok((
            Solution {
                x,
                attempts,
                floor: floor.unwrap_or_default(),
                error_estimate: f64::INFINITY,
                suspect,
            },
            r,
        ))
    }

    /// The residual of `x` and its measure, from the product `A x` if that is known.
    fn judge(
        &mut self,
        b: &[T],
        x: &[T],
        known: Option<Vec<T>>,
        goal: Goal,
    ) -> Result<(Vec<T>, (Measure, f64)), E> {
        let mut r = b.to_vec();
        if x.iter().any(|&value| value != T::ZERO) {
            let product = known.map_or_else(|| self.machine.multiply(x), Ok)?;
            r.iter_mut().zip(product).for_each(|(r, product)| *r -= product);
        }
        let mut measure = self.rows.measure(b, x, &r);
        // The huge "solution" of a singular system can leave a small residual by accident.
        let is_doubtful = measure.0.error() <= goal.tolerance
            && measure.0.error() + 10.0 * self.rows.noise(b, x) > goal.tolerance;
        if let Some(a) = self.on_host.filter(|_| is_doubtful) {
            r = compensated::residual(a, x, b);
            measure = self.rows.measure(b, x, &r);
        }
        Ok((r, measure))
    }

    fn refine(
        &mut self,
        b: &[T],
        [best, best_r]: [&mut Vec<T>; 2],
        mut first: Option<Step<T>>,
        goal: Goal,
        observer: &mut dyn FnMut(usize, f64),
    ) -> Result<Attempt, E> {
        // The backward error of a sound elimination in double precision grows with the side.
        let sound = 4.0 * (b.len() as f64).sqrt() * f64::EPSILON;
        let (steps, accurate) = match self.precision {
            Precision::Double => (1, sound),
            Precision::Mixed => (MIXED_STEPS, 2.0 * f64::EPSILON),
        };
        let meets = |measure: Measure| measure.error() <= goal.tolerance;
        let is_done = |(measure, backward)| meets(measure) && backward <= accurate;
        let (mut x, mut iterations, mut has_stalled) = (best.clone(), 0, !self.is_usable);
        let (mut r, mut kept) = self.judge(b, &x, None, goal)?;
        let mut latest = kept;
        best_r.clone_from(&r);
        while !is_done(kept) && !has_stalled && iterations < goal.max_iterations {
            let (allowed, before) = (steps.min(goal.max_iterations - iterations), latest.1);
            let mut known = None;
            match first.take() {
                Some([step, product]) => (x, known, iterations) = (step, Some(product), 1),
                None => iterations += correct(self.machine, self.rows, &mut x, &r, allowed)?,
            }
            (r, latest) = self.judge(b, &x, known, goal)?;
            let (measure, backward) = latest;
            observer(iterations, measure.residual);
            if measure.error() < kept.0.error() || is_done(latest) {
                (*best, *best_r, kept) = (x.clone(), r.clone(), latest);
            }
            // Thirty steps that gain little cost more than factoring again.
            let gain = if allowed == MIXED_STEPS { 1e-2 } else { 0.5 };
            let has_gained = backward < gain * before;
            has_stalled = !has_gained || backward == 0.0;
        }
        let (precision, (measure, backward)) = (self.precision, kept);
        let is_cut_short = self.is_usable && iterations == goal.max_iterations;
        let is_settled = precision == Precision::Double || is_cut_short;
        let ending = if is_done(kept) || (meets(measure) && is_settled) {
            Ending::Converged
        } else if is_cut_short {
            Ending::OutOfIterations
        } else {
            Ending::Stalled
        };
        let is_swamped = latest.1 <= sound && self.rows.noise(b, &x) > SWAMPING_NOISE;
        Ok(Attempt { precision, iterations, measure, backward, is_swamped, ending })
    }
}
