//! An array file by dense LU.

use std::ops::ControlFlow;
use std::time::Instant;

use sparsum::{
    Complex64, Context, Dense, DenseFactors, DenseOptions, DenseSolver, Error, Family, Precision,
};
use sparsum_cli::{Exit, Failure};
use sparsum_direct::dense::operations;

use crate::solve::args::{Args, BackendChoice, Request};
use crate::solve::outputs::Outputs;
use crate::solve::report::{Factors, Summary, Timings};
use crate::solve::sparse::Solved;
use crate::solve::system::{Files, Stored, System};
use crate::solve::tracker::Tracker;

/// Whether the matrix is an array, and nothing asks for a sparse method.
pub fn is_wanted(args: &Args, request: &Request, files: &Files) -> Result<bool, Failure> {
    let is_for_multigrid = args.null.is_some()
        || args.coords.is_some()
        || args.gradient.is_some()
        || args.block_size.is_some();
    let is_wanted = files.is_array()
        && !(request.family == Family::Iterative
            || !request.parameters.suit_dense_lu()
            || is_for_multigrid
            || args.least_squares
            || args.null_space.is_some()
            || request.dense_precision.is_none() && files.has_empty_row());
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
    context: &Context,
    outputs: Outputs<'_>,
    start: Instant,
) -> Result<Exit, Failure> {
    let run = if files.is_complex() { run_as::<Complex64> } else { run_as::<f64> };
    run(args, request, files, context, outputs, start)
}

fn run_as<T: Stored>(
    args: &Args,
    request: &Request,
    files: Files,
    context: &Context,
    mut outputs: Outputs<'_>,
    start: Instant,
) -> Result<Exit, Failure> {
    let system = files.into_dense_system::<T>(args, request)?;
    let (name, side, mut options) = (&system.name, system.a.rows(), DenseOptions::default());
    (options.parameters, options.precision) = (request.parameters.clone(), request.dense_precision);
    options.columns = system.columns.len();
    let mut timings = Timings { read: start.elapsed().as_secs_f64(), ..Timings::default() };

    let mut tracker = Tracker::start(args, request, &system);
    let run = |tracker: &mut Tracker| {
        solve(&system, context, &options, tracker).map_err(|error| system.failure(error))
    };
    let (mut fastest, why_on_cpu) = run(&mut tracker)?;
    why_on_cpu.inspect(|why| args.common.warn(why));
    timings.device = context.startup_seconds();
    for _ in 1..args.repeat {
        tracker.repeat();
        fastest = std::cmp::min_by(fastest, run(&mut tracker)?.0, |a, b| {
            a.0.seconds().total_cmp(&b.0.seconds())
        });
    }
    let ((Solved { solutions, mut reports, backend, .. }, factors), mut history) =
        (fastest, tracker.finish());
    history.split_columns(&reports);

    let writing = Instant::now();
    outputs.write_solutions(solutions);
    outputs.write_history(name, &history, &reports);
    timings.end(start, writing);
    for warning in reports.iter_mut().flat_map(|report| &mut report.warnings) {
        *warning = format!("{name}: {warning}");
    }
    let factors = Factors {
        seconds: factors.seconds,
        gflops: operations(side, T::IS_COMPLEX) / factors.seconds / 1e9,
        singular_pivot: factors.singular_pivot.map(|column| column + 1),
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

type Run<T> = (Solved<T>, DenseFactors);

/// One factorisation and its solves, and why they were on the CPU.
fn solve<T: Stored>(
    system: &System<T, Dense<T>>,
    context: &Context,
    options: &DenseOptions,
    tracker: &mut Tracker,
) -> Result<(Run<T>, Option<String>), Error> {
    let mut solver = DenseSolver::in_context(&system.a, context, options)?;
    let columns = Vec::from_iter(system.columns.iter().map(Vec::as_slice));
    let guesses = system.guesses.as_ref().map(|all| Vec::from_iter(all.iter().map(Vec::as_slice)));
    tracker.begin_column(0, 1);
    let found = solver.solve_columns(&columns, guesses.as_deref(), &mut |event| {
        _ = tracker.note(event);
        ControlFlow::Continue(())
    })?;
    let (solutions, reports) = found.into_iter().unzip();
    let solved = Solved { solutions, reports, backend: solver.backend().clone(), null_space: None };
    Ok(((solved, solver.factors().expect("it has solved")), solver.why_on_cpu().map(str::to_owned)))
}
