//! An array file by dense LU.

use std::time::Instant;

use sparsum::{Backend, Complex64, Dense, Error, Event, Family, Report};
use sparsum_backend::Storage;
use sparsum_cli::{Exit, Failure};
use sparsum_cpu::Cpu;
use sparsum_direct::dense::{self as lu, Goal, Host, Pivot, Precision, Rows, Solver, operations};
use sparsum_gpu::{DenseCard, DenseSpeed};
use sparsum_matrix::Scalar;

use crate::args::{Args, BackendChoice, Request};
use crate::failure;
use crate::history::History;
use crate::machine::Machine;
use crate::outputs::Outputs;
use crate::report::{Factors, Summary, Timings};
use crate::system::{Files, Stored, System};
use crate::tracker::Tracker;

/// What one host thread computes while a GPU and its libraries start.
const OPERATIONS_FOR_ONE_THREAD: f64 = 1e10;

/// Whether the matrix is an array, and nothing asks for a sparse method.
pub fn is_wanted(args: &Args, request: &Request, files: &Files) -> Result<bool, Failure> {
    let is_for_multigrid =
        args.null.is_some() || args.coords.is_some() || args.block_size.is_some();
    let is_wanted = files.is_array()
        && !(request.family == Family::Iterative
            || !request.parameters.suit_dense_lu()
            || is_for_multigrid);
    match request.dense_precision {
        Some(_) if !is_wanted => Err(Failure::bad_input(
            "dense.precision has a meaning only for dense LU: an array file, with no other method named",
        )),
        Some(Precision::Mixed) if args.backend == BackendChoice::Cpu => Err(Failure::bad_input(
            "dense.precision=mixed runs on a GPU's tensor cores, so it cannot go with --backend cpu",
        )),
        _ => Ok(is_wanted),
    }
}

pub fn run(
    args: &Args,
    request: &Request,
    files: Files,
    machine: Machine<'_>,
    outputs: Outputs<'_>,
    start: Instant,
) -> Result<Exit, Failure> {
    let (goal, named) = (request.parameters.goal().map_err(failure)?, request.dense_precision);
    let job = Job { args, request, goal, named };
    match files.is_complex() {
        true => {
            job.run(files.into_dense_system::<Complex64>(args, request)?, machine, outputs, start)
        }
        false => job.run(files.into_dense_system::<f64>(args, request)?, machine, outputs, start),
    }
}

struct Job<'a> {
    args: &'a Args,
    request: &'a Request,
    goal: Goal,
    named: Option<Precision>,
}

type DenseSystem<T> = System<T, Dense<T>>;
type Outcome<T> = Result<(Solved<T>, History), Error>;

impl Job<'_> {
    fn run<T: Stored>(
        &self,
        system: DenseSystem<T>,
        machine: Machine<'_>,
        mut outputs: Outputs<'_>,
        start: Instant,
    ) -> Result<Exit, Failure> {
        let (args, name, side) = (self.args, &system.name, system.a.rows());
        if side == 0 {
            return Err(Failure::bad_input(format!("{name}: the matrix has no rows")));
        }
        let mut timings = Timings { read: start.elapsed().as_secs_f64(), ..Timings::default() };
        let (backend, result) = self.solve(&system, machine, &mut timings)?;
        let (Solved { solutions, mut reports, factor_seconds, suspect }, history) =
            result.map_err(|error| system.failure(error))?;

        let writing = Instant::now();
        outputs.write_solutions(solutions);
        outputs.write_history(name, &history, &reports);
        timings.end(start, writing);

        let warning = reports.iter().find_map(|report| report.warnings.first());
        reports[0].warnings = Vec::from_iter(warning.map(|warning| format!("{name}: {warning}")));
        let factors = Factors {
            seconds: factor_seconds,
            gflops: operations(side, T::IS_COMPLEX) / factor_seconds / 1e9,
            singular_pivot: suspect.map(|pivot| pivot.column + 1),
        };
        let summary = Summary {
            name,
            rows: side,
            entries: side * side,
            is_complex: T::IS_COMPLEX,
            backend: &backend,
            reports: &reports,
            timings,
            ranks: None,
            factors: Some(factors),
        };
        let result = outputs.conclude(&summary, args);
        std::mem::forget((system, backend));
        result
    }

    /// Chooses the backend, and falls back to the CPU where that is allowed.
    fn solve<T: Stored>(
        &self,
        system: &DenseSystem<T>,
        machine: Machine<'_>,
        timings: &mut Timings,
    ) -> Result<(Backend, Outcome<T>), Failure> {
        let is_mixed = self.named == Some(Precision::Mixed);
        let host_share =
            operations(system.a.rows(), T::IS_COMPLEX) / rayon::current_num_threads() as f64;
        let gpu_pays = is_mixed || host_share >= OPERATIONS_FOR_ONE_THREAD;
        let backend;
        (backend, timings.device) =
            machine.backend(if gpu_pays { usize::MAX } else { 0 }, false)?;
        if let Backend::Cuda(cuda) = &backend
            && self.takes_card(system, DenseSpeed::of(cuda))
        {
            let start = Instant::now();
            let card = DenseCard::new(cuda, T::IS_COMPLEX);
            timings.device += start.elapsed().as_secs_f64();
            let lacks_libraries = card.is_err();
            match card.and_then(|card| self.on_card(system, &card)) {
                Err(error)
                    if (lacks_libraries || matches!(error, Error::OutOfMemory(_)))
                        && self.args.backend == BackendChoice::Auto
                        && !is_mixed =>
                {
                    self.args.common.warn(format!("solving on the CPU, because {error}"));
                }
                result => return Ok((backend, result)),
            }
        }
        if is_mixed {
            return Err(Failure::machine("dense.precision=mixed needs a GPU; see 'gpucheck info'"));
        }
        let on_cpu = || {
            Cpu.check_room(size_of_val(system.a.values()) as u64)?;
            self.fastest(system, &mut Host::new(&system.a), Precision::Double)
        };
        Ok((Backend::Cpu, rayon::scope(|_| on_cpu())))
    }

    fn takes_card<T: Stored>(&self, system: &DenseSystem<T>, speed: DenseSpeed) -> bool {
        let faster = speed.faster_precision(system.a.rows(), T::IS_COMPLEX, system.columns.len());
        let takes = self.args.backend == BackendChoice::Cuda
            || self.named == Some(Precision::Mixed)
            || speed.beats_host(self.named.unwrap_or(faster), rayon::current_num_threads());
        if !takes && self.args.device.is_some() {
            self.args.common.warn("solving on the CPU, as this GPU is slower in double precision");
        }
        takes
    }

    fn on_card<T: Stored>(&self, system: &DenseSystem<T>, card: &DenseCard) -> Outcome<T> {
        let choose = || card.precision::<T>(system.a.rows(), system.columns.len());
        let (precision, start) = (self.named.map_or_else(choose, Ok)?, Instant::now());
        let mut matrix = card.upload(&system.a)?;
        let upload = start.elapsed().as_secs_f64();
        let (mut solved, history) = self.fastest(system, &mut matrix, precision)?;
        solved.reports[0].seconds.upload = upload;
        Ok((solved, history))
    }

    fn fastest<T: Stored>(
        &self,
        system: &DenseSystem<T>,
        machine: &mut dyn lu::Machine<T, Error>,
        precision: Precision,
    ) -> Outcome<T> {
        let mut tracker = Tracker::start(self.args, self.request, system);
        let mut fastest = self.once(system, machine, precision, &mut tracker)?;
        for _ in 1..self.args.repeat {
            tracker.repeat();
            let next = self.once(system, machine, precision, &mut tracker)?;
            if next.seconds() < fastest.seconds() {
                fastest = next;
            }
        }
        let mut history = tracker.finish();
        history.split_columns(&fastest.reports);
        Ok((fastest, history))
    }

    fn once<T: Stored>(
        &self,
        system: &DenseSystem<T>,
        machine: &mut dyn lu::Machine<T, Error>,
        precision: Precision,
        tracker: &mut Tracker,
    ) -> Result<Solved<T>, Error> {
        tracker.begin_column(0, 1);
        let mut say = |event| _ = tracker.note(event);
        say(Event::Setup(precision.method()));
        let start = Instant::now();
        let mut rows = Rows::new(&machine.row_sizes()?).map_err(|row| bad_row(&system.a, row))?;
        rows.weigh_symmetrically(&system.a);
        let analysis = start.elapsed().as_secs_f64();
        let mut solver = Solver::new(machine, &rows, Some(&system.a), precision)?;
        say(Event::Levels(&[]));
        let mut observer = |count, residual| say(Event::Iteration(count, residual));
        let found =
            solver.solve(&system.columns, system.guesses.as_deref(), self.goal, &mut observer)?;
        let mut reports: Vec<_> =
            found.iter().map(|one| Report::of_dense(one, self.goal, precision)).collect();
        let seconds = &mut reports[0].seconds;
        (seconds.analysis, seconds.setup) = (analysis, analysis + solver.setup_seconds);
        seconds.solve = start.elapsed().as_secs_f64() - seconds.setup;
        let suspect = found.iter().find_map(|one| one.suspect);
        let solutions = found.into_iter().map(|one| one.x).collect();
        Ok(Solved { solutions, reports, factor_seconds: solver.factor_seconds, suspect })
    }
}

/// One factorisation and its solves. The first report has the times of all.
struct Solved<T> {
    solutions: Vec<Vec<T>>,
    reports: Vec<Report>,
    factor_seconds: f64,
    suspect: Option<Pivot>,
}

impl<T> Solved<T> {
    fn seconds(&self) -> f64 {
        self.reports[0].seconds.setup + self.reports[0].seconds.solve
    }
}

fn bad_row<T: Scalar>(a: &Dense<T>, row: usize) -> Error {
    let (values, row) = (a.row(row), row + 1);
    Error::Input(match values.iter().zip(1..).find(|(value, _)| !value.modulus().is_finite()) {
        Some((value, column)) => {
            let what =
                if value.re().is_nan() || value.im().is_nan() { "NaN" } else { "an infinity" };
            format!("the matrix has {what} in row {row}, column {column}")
        }
        None => format!("row {row} of the matrix is empty: the matrix is singular"),
    })
}
