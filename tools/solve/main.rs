//! `solve`: a linear system from files, on the CPU or the GPU.

mod args;
mod dense;
mod machine;
#[cfg(feature = "mpi")]
mod ranks;
mod report;
mod system;
mod vectors;

use std::io::{self, Write};
use std::ops::ControlFlow;
use std::path::Path;
use std::process::ExitCode;
use std::time::Instant;

use clap::Parser;
use sparsum::{Backend, Complex64, Dense, Error, Event, Report, Solver, Status};
use sparsum_cli::{Allocator, Exit, Failure, Output};

use args::{Args, BackendChoice};
use machine::Machine;
use report::{Summary, Timings};
use system::{Files, Stored, System};

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

fn main() -> ExitCode {
    sparsum_cli::run("solve", || {
        let start = Instant::now();
        match sparsum_cli::launched_rank() {
            #[cfg(feature = "mpi")]
            Some(_) => return ranks::run(start),
            #[cfg(not(feature = "mpi"))]
            Some(rank) => return refuse_ranks(rank),
            None => {}
        }
        let mut args = Args::parse();
        if args.list_parameters {
            return list_parameters();
        }
        let request = args.resolve()?;
        args.verbose |= request.parameters.is_verbose() && !args.common.quiet;
        args.common.start()?;
        let output =
            args.output.as_deref().map(|path| open_output(path, &args, &request)).transpose()?;
        let mut machine = Machine::start(&args, &request.matrix);
        let files = Files::read(&args, &request, &mut |array, part| machine.offer(array, part))?;
        if dense::is_wanted(&args, &request, &files)? {
            return dense::run(&args, &request, files, machine, output, start);
        }
        match files.is_complex() {
            true => {
                run(&args, files.into_system::<Complex64>(&args, &request)?, machine, output, start)
            }
            false => run(&args, files.into_system::<f64>(&args, &request)?, machine, output, start),
        }
    })
}

/// Rank 0 fails for all. Were another to fail first, the launcher would kill it before it has spoken.
#[cfg(not(feature = "mpi"))]
fn refuse_ranks(rank: usize) -> Result<Exit, Failure> {
    let message = "solve: this build has no MPI, so each rank would solve the whole system; install it with `--features mpi`, or run it without mpirun";
    if rank == 0 { Err(Failure::bad_input(message)) } else { Ok(Exit::Done) }
}

fn list_parameters() -> Result<Exit, Failure> {
    for (key, help) in
        sparsum_solve::describe_parameters().into_iter().chain([dense::describe_parameter()])
    {
        writeln!(io::stdout(), "{key}\n    {help}")?;
    }
    Ok(Exit::Done)
}

/// Opened before the work, so that a bad name does not cost a whole solve.
fn open_output(path: &Path, args: &Args, request: &args::Request) -> Result<Output, Failure> {
    // A solution may well replace the guess that it improves.
    let mut inputs = args.inputs(request).filter(|&input| Some(input) != args.x0.as_ref());
    inputs.try_for_each(|input| Output::refuse_input(path, input))?;
    Output::create(path)
}

fn failure(error: Error) -> Failure {
    match error {
        Error::OutOfMemory(_) | Error::Device(_) => Failure::machine(error),
        _ => Failure::bad_input(error),
    }
}

fn run<T: Stored>(
    args: &Args,
    system: System<T>,
    machine: Machine<'_>,
    output: Option<Output>,
    start: Instant,
) -> Result<Exit, Failure> {
    let mut timings = Timings { read: start.elapsed().as_secs_f64(), ..Timings::default() };
    let mut backend;
    (backend, timings.device) = machine.backend(system.a.entries(), T::IS_COMPLEX)?;
    let on = |backend: &Backend| {
        let build = || Solver::with_options(system.a.clone(), backend, system.options.clone());
        fastest_run(args, &system, &build, &mut |_| ())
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
    let (solutions, reports) = result.map_err(|error| system.failure(error))?;

    let writing = Instant::now();
    let stdout_is_taken = output.as_ref().is_some_and(Output::is_stdout);
    if let Some((output, path)) = output.zip(args.output.as_deref()) {
        write_solutions(solutions, output, path)?;
    }
    (timings.write, timings.total) =
        (writing.elapsed().as_secs_f64(), start.elapsed().as_secs_f64());

    let (name, a) = (&system.name, &system.a);
    let summary = Summary {
        name,
        rows: a.rows(),
        entries: a.entries(),
        is_complex: T::IS_COMPLEX,
        backend: &backend,
        reports: &reports,
        timings,
        ranks: None,
    };
    let result = conclude(args, stdout_is_taken, &summary);
    // The system frees all of this faster than we can.
    std::mem::forget((system, backend));
    result
}

/// Prints the report, and fails if a tolerance was missed.
fn conclude(args: &Args, stdout_is_taken: bool, summary: &Summary<'_>) -> Result<Exit, Failure> {
    let reports = summary.reports;
    reports[0].warnings.iter().for_each(|warning| args.common.warn(warning));
    let missed = reports.iter().position(|report| report.status != Status::Converged);
    let missed = missed.map(|column| miss(column, reports.len(), &reports[column].advice));
    let printed = print_report(args, stdout_is_taken, summary.json(), summary.text());
    missed.map_or(printed, Err)
}

fn print_report(
    args: &Args,
    stdout_is_taken: bool,
    json: serde_json::Value,
    text: String,
) -> Result<Exit, Failure> {
    let text = match (args.json, args.common.quiet) {
        (true, _) => format!("{json}\n"),
        (false, true) => String::new(),
        (false, false) => text,
    };
    match stdout_is_taken {
        true => io::stderr().write_all(text.as_bytes())?,
        false => io::stdout().write_all(text.as_bytes())?,
    }
    Ok(Exit::Done)
}

/// The failure for one of so many right-hand sides that missed the tolerance.
fn miss(column: usize, columns: usize, advice: &str) -> Failure {
    let place = if columns > 1 { format!("column {}: ", column + 1) } else { String::new() };
    Failure { exit: Exit::Missed, message: format!("{place}{advice}") }
}

type Solutions<T> = (Vec<Vec<T>>, Vec<Report>);

/// `listener` hears every event of the solvers that `build` makes.
fn fastest_run<T: Stored, A>(
    args: &Args,
    system: &System<T, A>,
    build: &dyn Fn() -> Result<Solver<T>, Error>,
    listener: &mut dyn FnMut(Event<'_>),
) -> Result<Solutions<T>, Error> {
    let seconds = |run: &Solutions<T>| {
        run.1.iter().map(|report| report.seconds.setup + report.seconds.solve).sum::<f64>()
    };
    let mut fastest = solve_columns(args, system, build()?, listener, true)?;
    for _ in 1..args.repeat {
        let run = solve_columns(args, system, build()?, listener, false)?;
        if seconds(&run) < seconds(&fastest) {
            fastest = run;
        }
    }
    Ok(fastest)
}

fn solve_columns<T: Stored, A>(
    args: &Args,
    system: &System<T, A>,
    mut solver: Solver<T>,
    listener: &mut dyn FnMut(Event<'_>),
    speaks: bool,
) -> Result<Solutions<T>, Error> {
    if speaks {
        solver
            .warnings()
            .iter()
            .for_each(|warning| args.common.warn(format!("{}: {warning}", system.name)));
    }
    let mut observer = |event: Event<'_>| {
        listener(event);
        if speaks && args.verbose {
            let _ = io::stderr().write_all(report::describe(event).as_bytes());
        }
        ControlFlow::Continue(())
    };
    let solve = |(column, b): (usize, &Vec<T>)| {
        let guess = system.guesses.as_ref().map(|guesses| guesses[column].as_slice());
        solver.solve_from(b, guess, &mut observer)
    };
    system.columns.iter().enumerate().map(solve).collect()
}

fn side_by_side<T: Stored>(mut columns: Vec<Vec<T>>) -> Dense<T> {
    match columns.len() {
        1 => Dense::from_column(columns.remove(0)),
        count => Dense::from_fn(columns[0].len(), count, |i, j| columns[j][i]),
    }
}

fn names_binary(path: &Path) -> bool {
    path.to_string_lossy().trim_end_matches(".gz").trim_end_matches(".zst").ends_with(".bin")
}

fn write_solutions<T: Stored>(
    columns: Vec<Vec<T>>,
    mut output: Output,
    path: &Path,
) -> Result<(), Failure> {
    let matrix = T::into_matrix(side_by_side(columns));
    if names_binary(path) {
        sparsum_io::write_binary(&mut output, &matrix)?;
    } else {
        sparsum_io::write_text(&mut output, &matrix)?;
    }
    output.finish()
}
