//! A sparse system, from its files to its report.

use std::time::Instant;

use sparsum::{Backend, Error, Event, Report, Solver, Status};
use sparsum_cli::{Exit, Failure, interrupt};

use crate::args::{Args, BackendChoice, Request};
use crate::machine::Machine;
use crate::outputs::Outputs;
use crate::report::{Summary, Timings};
use crate::system::{Files, Stored, System};
use crate::tracker::Tracker;

/// A solution and a report for each right-hand side.
type Solutions<T> = (Vec<Vec<T>>, Vec<Report>);

pub fn run<T: Stored>(
    args: &Args,
    request: &Request,
    files: Files,
    machine: Machine<'_>,
    mut outputs: Outputs<'_>,
    start: Instant,
) -> Result<Exit, Failure> {
    let system = files.into_system::<T>(args, request)?;
    let mut timings = Timings { read: start.elapsed().as_secs_f64(), ..Timings::default() };
    let mut backend;
    (backend, timings.device) = machine.backend(system.a.entries(), T::IS_COMPLEX)?;
    let on = |backend: &Backend| {
        let build = || Solver::with_options(system.a.clone(), backend, system.options.clone());
        let mut tracker = Tracker::start(args, request, &system).cancelling();
        let solutions = fastest_run(args, &system, &build, &mut tracker, &mut |_| ())?;
        Ok::<_, Error>((solutions, tracker.finish()))
    };
    // From inside the pool, a parallel loop starts without waking another thread first.
    let on_cpu = || rayon::scope(|_| on(&Backend::Cpu));
    let mut result = if let Backend::Cpu = backend { on_cpu() } else { on(&backend) };
    if let (Err(error @ Error::OutOfMemory(_)), Backend::Cuda(_), BackendChoice::Auto) =
        (&result, &backend, args.backend)
    {
        args.common.warn(format!("solving on the CPU, because {error}"));
        (backend, result) = (Backend::Cpu, on_cpu());
    }
    let ((solutions, reports), history) = result.map_err(|error| system.failure(error))?;

    let writing = Instant::now();
    let is_cancelled = reports.iter().any(|report| report.status == Status::Cancelled);
    let whereabouts = match is_cancelled {
        true => outputs.write_iterates(solutions),
        false => {
            outputs.write_solutions(solutions);
            None
        }
    };
    outputs.write_history(&system.name, &history, &reports);
    timings.end(start, writing);

    let summary = Summary {
        name: &system.name,
        rows: system.a.rows(),
        entries: system.a.entries(),
        is_complex: T::IS_COMPLEX,
        backend: &backend,
        reports: &reports,
        timings,
        ranks: None,
        factors: None,
    };
    let result = outputs.conclude(&summary, args).map_err(|mut failure| {
        failure.message.extend(whereabouts.map(|words| format!(". {words}")));
        failure
    });
    // The system frees all of this faster than we can.
    std::mem::forget((system, backend));
    result
}

/// `listener` hears every event of the solvers that `build` makes.
pub fn fastest_run<T: Stored, A>(
    args: &Args,
    system: &System<T, A>,
    build: &dyn Fn() -> Result<Solver<T>, Error>,
    tracker: &mut Tracker,
    listener: &mut dyn FnMut(Event<'_>),
) -> Result<Solutions<T>, Error> {
    let seconds = |run: &Solutions<T>| {
        run.1.iter().map(|report| report.seconds.setup + report.seconds.solve).sum::<f64>()
    };
    let solver = build()?;
    for warning in solver.warnings() {
        args.common.warn(format!("{}: {warning}", system.name));
    }
    let mut fastest = solve_columns(system, solver, tracker, listener)?;
    for _ in (1..args.repeat).take_while(|_| !interrupt::is_pending()) {
        tracker.repeat();
        let run = solve_columns(system, build()?, tracker, listener)?;
        if seconds(&run) < seconds(&fastest) && !interrupt::is_pending() {
            fastest = run;
        }
    }
    Ok(fastest)
}

fn solve_columns<T: Stored, A>(
    system: &System<T, A>,
    mut solver: Solver<T>,
    tracker: &mut Tracker,
    listener: &mut dyn FnMut(Event<'_>),
) -> Result<Solutions<T>, Error> {
    let solve = |(column, b): (usize, &Vec<T>)| {
        let guess = system.guesses.as_ref().map(|guesses| guesses[column].as_slice());
        tracker.begin_column(column, system.columns.len());
        solver.solve_from(b, guess, &mut |event| {
            listener(event);
            tracker.note(event)
        })
    };
    system.columns.iter().enumerate().map(solve).collect()
}
