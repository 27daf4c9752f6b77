//! A sparse system, from its files to its report.

use std::time::Instant;

use sparsum::{
    Backend, Context, Dense, Error, Event, LeastSquares, NullSpace, Operation, Report, Solver,
    Status,
};
use sparsum_cli::{Exit, Failure, interrupt};
use sparsum_solve::ONE_TRIANGLE;

use crate::solve::args::{Args, Request};

use crate::solve::least_squares;
use crate::solve::outputs::{Outputs, write_table};
use crate::solve::report::{Summary, Timings};
use crate::solve::system::{Files, Stored, System};
use crate::solve::tracker::Tracker;

/// A solution and a report for each right-hand side, and where they were found.
pub struct Solved<T> {
    pub solutions: Vec<Vec<T>>,
    pub reports: Vec<Report>,
    pub backend: Backend,
    /// If it was asked for.
    pub null_space: Option<Result<NullSpace<T>, Error>>,
}

impl<T> Solved<T> {
    pub fn seconds(&self) -> f64 {
        self.reports.iter().map(|report| report.seconds.setup + report.seconds.solve).sum()
    }
}

pub fn run<T: Stored>(
    args: &Args,
    request: &Request,
    files: Files,
    context: &Context,
    mut outputs: Outputs<'_>,
    start: Instant,
) -> Result<Exit, Failure> {
    let system = files.into_system::<T>(args, request)?;
    let mut timings = Timings { read: start.elapsed().as_secs_f64(), ..Timings::default() };
    // The solver meets a failure again, and knows what to do about it.
    _ = context.open_gpu_for(system.a.entries());
    let build = || Solver::in_context(system.a.clone(), context, system.options.clone());
    let mut tracker = Tracker::start(args, request, &system).cancelling();
    let solved = match args.least_squares {
        true => least_squares::fastest_run(
            args,
            &system,
            &|options| LeastSquares::in_context(system.a.clone(), context, options),
            &mut tracker,
            &mut |_| (),
        ),
        false => fastest_run(args, &system, &build, &mut tracker, &mut |_| ()),
    };
    let Solved { solutions, reports, backend, null_space } =
        solved.map_err(|error| system.failure(error))?;
    let history = tracker.finish();
    timings.device = context.startup_seconds();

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
    if let Some(vectors) = null_vectors(args, &system, null_space)? {
        outputs.write_null_space_by(|output, format| write_table(output, format, vectors));
    }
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

/// Those that were asked for, with a warning if they are none or not all.
pub fn null_vectors<T: Stored, A>(
    args: &Args,
    system: &System<T, A>,
    found: Option<Result<NullSpace<T>, Error>>,
) -> Result<Option<Dense<T>>, Failure> {
    let Some(NullSpace { vectors, is_complete, .. }) =
        found.transpose().map_err(|error| system.failure(error))?
    else {
        return Ok(None);
    };
    let (name, count) = (&system.name, vectors.cols());
    match (is_complete, count) {
        (false, _) => args
            .common
            .warn(format!("{name}: {count} null vectors were found, and there may be more")),
        (true, 0) => args
            .common
            .warn(format!("{name}: the matrix has no null vector, so their table has no columns")),
        _ => {}
    }
    Ok(Some(vectors))
}

/// `listener` hears every event of the solvers that `build` makes.
pub fn fastest_run<T: Stored, A>(
    args: &Args,
    system: &System<T, A>,
    build: &dyn Fn() -> Result<Solver<T>, Error>,
    tracker: &mut Tracker,
    listener: &mut dyn FnMut(Event<'_>),
) -> Result<Solved<T>, Error> {
    let mut solver = build()?;
    for warning in solver.warnings() {
        let advice = match &*warning {
            ONE_TRIANGLE if args.reading.names_mirror() => continue,
            ONE_TRIANGLE => ": give --mirror, and if not, --mirror=none",
            _ => "",
        };
        args.common.warn(format!("{}: {warning}{advice}", system.name));
    }
    let why = solver.why_on_cpu().map(str::to_owned).inspect(|why| args.common.warn(why));
    let first = solve_columns(system, &mut solver, tracker, listener);
    solver.why_on_cpu().filter(|_| why.is_none()).inspect(|why| args.common.warn(why));
    let is_wanted = args.null_space.is_some() && first.is_ok() && !interrupt::is_pending();
    let null_space = is_wanted.then(|| solver.null_space());
    drop(solver);
    let mut fastest = first?;
    for _ in (1..args.repeat).take_while(|_| !interrupt::is_pending()) {
        tracker.repeat();
        let run = solve_columns(system, &mut build()?, tracker, listener)?;
        if run.seconds() < fastest.seconds() && !interrupt::is_pending() {
            fastest = run;
        }
    }
    Ok(Solved { null_space, ..fastest })
}

fn solve_columns<T: Stored, A>(
    system: &System<T, A>,
    solver: &mut Solver<T>,
    tracker: &mut Tracker,
    listener: &mut dyn FnMut(Event<'_>),
) -> Result<Solved<T>, Error> {
    let (columns, mut begun) = (slices(&system.columns), 0);
    let guesses = system.guesses.as_deref().map(slices);
    // A column that needs no work has no events.
    let mut begin_up_to = |tracker: &mut Tracker, end: usize| {
        (std::mem::replace(&mut begun, end)..end)
            .for_each(|column| tracker.begin_column(column, columns.len()));
    };
    begin_up_to(tracker, 1);
    let solved = solver.solve_many_from(
        &columns,
        guesses.as_deref(),
        Operation::Plain,
        &mut |column, event| {
            begin_up_to(tracker, column + 1);
            listener(event);
            tracker.note(event)
        },
    )?;
    begin_up_to(tracker, columns.len());
    let (solutions, reports) = solved.into_iter().unzip();
    Ok(Solved { solutions, reports, backend: solver.backend().clone(), null_space: None })
}

fn slices<T>(columns: &[Vec<T>]) -> Vec<&[T]> {
    columns.iter().map(Vec::as_slice).collect()
}
