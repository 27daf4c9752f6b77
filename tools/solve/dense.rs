//! An array file by dense LU.

mod settings;

use std::io::{self, Write};
use std::time::Instant;

use sparsum::{Backend, Complex64, Dense, Error, Event, Family, Report, Status};
use sparsum_cli::{Exit, Failure, Output};
use sparsum_direct::dense::{self as lu, Goal, Host, Pivot, Precision, Rows, Solver, operations};
use sparsum_gpu::DenseCard;
use sparsum_matrix::Scalar;
use sparsum_solve::Cpu;
use sparsum_solve::seam::Storage;

use crate::args::{Args, BackendChoice, Request};
use crate::machine::Machine;
use crate::report::{Summary, Timings, describe};
use crate::system::{Files, Stored, System};
use crate::{failure, miss, print_report, write_solutions};
pub use settings::{Settings, describe_parameter};

/// What one host thread computes while a GPU and its libraries start.
const OPERATIONS_FOR_ONE_THREAD: f64 = 1e10;

/// Whether the matrix is an array, and nothing asks for a sparse method.
pub fn is_wanted(args: &Args, request: &Request, files: &Files) -> Result<bool, Failure> {
    let is_for_multigrid =
        args.null.is_some() || args.coords.is_some() || args.block_size.is_some();
    let is_wanted = files.is_array()
        && !(request.family == Family::Iterative
            || request.dense.names_sparse_method
            || is_for_multigrid);
    match request.dense.precision {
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
    output: Option<Output>,
    start: Instant,
) -> Result<Exit, Failure> {
    let (goal, named) = (request.dense.goal().map_err(failure)?, request.dense.precision);
    let job = Job { args, goal, named };
    match files.is_complex() {
        true => {
            job.run(files.into_dense_system::<Complex64>(args, request)?, machine, output, start)
        }
        false => job.run(files.into_dense_system::<f64>(args, request)?, machine, output, start),
    }
}

struct Job<'a> {
    args: &'a Args,
    goal: Goal,
    named: Option<Precision>,
}

type DenseSystem<T> = System<T, Dense<T>>;

impl Job<'_> {
    fn run<T: Stored>(
        &self,
        system: DenseSystem<T>,
        machine: Machine<'_>,
        output: Option<Output>,
        start: Instant,
    ) -> Result<Exit, Failure> {
        let (args, name, side) = (self.args, &system.name, system.a.rows());
        if side == 0 {
            return Err(Failure::bad_input(format!("{name}: the matrix has no rows")));
        }
        let mut timings = Timings { read: start.elapsed().as_secs_f64(), ..Timings::default() };
        let (backend, result) = self.solve(&system, machine, &mut timings)?;
        let Solved { solutions, reports, factor_seconds, suspect } =
            result.map_err(|error| match error {
                Error::Input(cause) => Failure::bad_input(format!("{name}: {cause}")),
                other => failure(other),
            })?;

        let (writing, stdout_is_taken) =
            (Instant::now(), output.as_ref().is_some_and(Output::is_stdout));
        output
            .zip(args.output.as_deref())
            .map(|(to, path)| write_solutions(solutions, to, path))
            .transpose()?;
        (timings.write, timings.total) =
            (writing.elapsed().as_secs_f64(), start.elapsed().as_secs_f64());

        let warning = reports.iter().find_map(|report| report.warnings.first());
        warning.inspect(|warning| args.common.warn(format!("{name}: {warning}")));
        let summary = Summary {
            name,
            rows: side,
            entries: side * side,
            is_complex: T::IS_COMPLEX,
            backend: &backend,
            reports: &reports,
            timings,
            ranks: None,
        };
        let rate = operations(side, T::IS_COMPLEX) / factor_seconds / 1e9;
        let mut json = summary.json();
        json["factor_seconds"] = factor_seconds.into();
        json["gflops"] = rate.into();
        json["singular_pivot"] = suspect.map(|pivot| pivot.column + 1).into();
        let text = summary.text_with(Some(format!("{factor_seconds:.3} s, {rate:.1} GFLOP/s")));
        let missed = reports.iter().position(|report| report.status != Status::Converged);
        let missed = missed.map(|column| miss(column, reports.len(), &reports[column].advice));
        let printed = print_report(args, stdout_is_taken, json, text);
        std::mem::forget((system, backend));
        missed.map_or(printed, Err)
    }

    /// Chooses the backend, and falls back to the CPU where that is allowed.
    fn solve<T: Stored>(
        &self,
        system: &DenseSystem<T>,
        machine: Machine<'_>,
        timings: &mut Timings,
    ) -> Result<(Backend, Result<Solved<T>, Error>), Failure> {
        let is_mixed = self.named == Some(Precision::Mixed);
        let host_share =
            operations(system.a.rows(), T::IS_COMPLEX) / rayon::current_num_threads() as f64;
        let gpu_pays = is_mixed || host_share >= OPERATIONS_FOR_ONE_THREAD;
        let backend;
        (backend, timings.device) =
            machine.backend(if gpu_pays { usize::MAX } else { 0 }, false)?;
        if let Backend::Cuda(cuda) = &backend {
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

    fn on_card<T: Stored>(
        &self,
        system: &DenseSystem<T>,
        card: &DenseCard,
    ) -> Result<Solved<T>, Error> {
        let start = Instant::now();
        let mut matrix = card.upload(&system.a)?;
        let upload = start.elapsed().as_secs_f64();
        let faster = card.faster_precision(system.a.rows(), T::IS_COMPLEX, system.columns.len());
        let mut solved = self.fastest(system, &mut matrix, self.named.unwrap_or(faster))?;
        solved.reports[0].seconds.upload = upload;
        Ok(solved)
    }

    fn fastest<T: Stored>(
        &self,
        system: &DenseSystem<T>,
        machine: &mut dyn lu::Machine<T, Error>,
        precision: Precision,
    ) -> Result<Solved<T>, Error> {
        let first = self.once(system, machine, precision, self.args.verbose)?;
        (1..self.args.repeat).try_fold(first, |best, _| {
            let next = self.once(system, machine, precision, false)?;
            Ok(if next.seconds() < best.seconds() { next } else { best })
        })
    }

    fn once<T: Stored>(
        &self,
        system: &DenseSystem<T>,
        machine: &mut dyn lu::Machine<T, Error>,
        precision: Precision,
        speaks: bool,
    ) -> Result<Solved<T>, Error> {
        let say = |event| _ = speaks.then(|| io::stderr().write_all(describe(event).as_bytes()));
        say(Event::Setup(precision.method()));
        let start = Instant::now();
        let mut rows = Rows::new(&machine.row_sizes()?).map_err(|row| bad_row(&system.a, row))?;
        rows.weigh_symmetrically(&system.a);
        let analysis = start.elapsed().as_secs_f64();
        let mut solver = Solver::new(machine, &rows, Some(&system.a), precision)?;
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
