//! `solve` under `mpirun`: each rank has some rows, and rank 0 speaks for all.

mod agree;
mod deal;
mod file;
mod input;
mod output;
mod same;
mod text;
mod traffic;

use std::time::{Duration, Instant};

use sparsum::{Backend, Complex64, Context, Cuda, Device, Error, LeastSquares, Solver};
use sparsum_backend::Shape;
use sparsum_cli::{Answer, Exit, Failure, Launch, own_cores};
use sparsum_dist::World;

use crate::solve::args::list_parameters;
use crate::solve::args::{Args, BackendChoice, Request};
use crate::solve::failure::failure;
use crate::solve::outputs::{Outputs, side_by_side};
use crate::solve::report::{Summary, Timings};
use crate::solve::sparse::{Solved, fastest_run, null_vectors};
use crate::solve::system::Stored;
use crate::solve::tracker::Tracker;
use crate::solve::{check, least_squares};
use agree::agree;
use file::Reader;
use input::Inputs;
use traffic::Meter;

/// How long a rank that has failed waits for the others, which usually fail with it.
const PATIENCE: Duration = Duration::from_secs(3);
/// Each doubling of the rank's number adds this, so that few get to speak before the job ends.
const STAGGER: Duration = Duration::from_secs(1);

/// Starts MPI. Gives nothing if this process turns out to be the only rank.
pub fn join(launch: &Launch) -> Result<Option<World>, Failure> {
    let world = launch.join(|| World::start().expect("MPI is started only here"))?;
    if world.any(!launch.fits(world.ranks())) {
        return Err(launch.refusal(format!(
            "MPI counts {}: use the launcher of the MPI that solve was built with (srun needs --mpi=pmix or --mpi=pmi2)",
            world.ranks()
        )));
    }
    Ok((world.ranks() > 1).then_some(world))
}

pub fn run(world: &World, start: Instant) -> Result<Exit, Failure> {
    let result = solve(world, start);
    let patience = PATIENCE + STAGGER * (world.rank() + 1).ilog2();
    if !world.all_arrive(if result.is_ok() { Duration::MAX } else { patience }) {
        let failure = result.expect_err("only a failure runs out of patience");
        failure.print();
        world.abort(failure.exit as i32);
    }
    // Printed before MPI ends, since the launcher kills all ranks once one has left with a failure.
    agree(world, result).or_else(|failure| {
        if world.rank() == 0 {
            failure.print();
        }
        Ok(failure.exit)
    })
}

fn solve(world: &World, start: Instant) -> Result<Exit, Failure> {
    let speaks = world.rank() == 0;
    let parsed = sparsum_cli::try_parse::<Args>();
    let complaints = world.each(u8::from(parsed.as_ref().is_err_and(Answer::is_complaint)));
    let complainer = complaints.iter().position(|&complains| complains == 1);
    if complainer.is_none() {
        same::words(world, "arguments", std::env::args_os().skip(1))?;
    }
    let mut args = match parsed {
        Ok(args) if !args.list_parameters && complainer.is_none() => args,
        _ if world.rank() != complainer.unwrap_or(0) => return Ok(Exit::Done),
        Ok(_) => return list_parameters(),
        Err(answer) => return Err(answer.give()),
    };
    args.common.quiet |= !speaks;
    let files = Reader { world, args: &args };
    let parameter_text = files.text_of_first(|| args.read_parameter_file())?;
    let request = agree(world, args.resolve(&parameter_text))?;
    // An operand with an equals sign is a file only where that file exists.
    same::words(world, "files", args.inputs(&request))?;
    args.inputs(&request).try_for_each(|path| same::contents(world, path))?;
    args.verbose = (args.verbose || request.parameters.is_verbose()) && !args.common.quiet;
    agree(world, args.common.start_among(&world.each_on_node(own_cores())))?;
    let outputs =
        agree(world, if speaks { Outputs::open(&args, &request) } else { Ok(Outputs::default()) })?;
    let inputs = Inputs::open(world, &args, &request)?;
    let job = Job { world, args: &args, request: &request, outputs, start };
    if inputs.is_complex() { job.run::<Complex64>(inputs) } else { job.run::<f64>(inputs) }
}

struct Job<'a> {
    world: &'a World,
    args: &'a Args,
    request: &'a Request,
    /// Empty but on rank 0.
    outputs: Outputs<'a>,
    start: Instant,
}

impl Job<'_> {
    fn run<T: Stored>(self, inputs: Inputs<'_>) -> Result<Exit, Failure> {
        let Self { world, args, request, mut outputs, start } = self;
        let system = inputs.into_system::<T>(request)?;
        let (name, rows, entries) = (&system.name, system.a.all_rows(), system.a.all_entries());
        if let Some(solution) = &args.check {
            let checks = check::judge_columns(&system, &|options| {
                Solver::distributed(system.a.clone(), &Backend::Cpu, options)
            })?;
            let conclude =
                || check::conclude::<T>(args, (name, [rows, entries]), solution, &checks);
            return if world.rank() == 0 { conclude() } else { Ok(Exit::Done) };
        }
        let mut timings = Timings { read: start.elapsed().as_secs_f64(), ..Timings::default() };
        let backend = agree(world, open_backend(world, args, T::IS_COMPLEX).map_err(failure))?;
        timings.device = start.elapsed().as_secs_f64() - timings.read;

        let mut meter = Meter::new(world);
        let build = || Solver::distributed(system.a.clone(), &backend, system.options.clone());
        let mut tracker = Tracker::start(args, request, &system);
        let context = Context::default().with_backend(backend.clone());
        let solved = match args.least_squares {
            true => least_squares::fastest_run(
                args,
                &system,
                &|options| LeastSquares::distributed(system.a.clone(), &context, options),
                &mut tracker,
                &mut |event| meter.note(event),
            ),
            false => {
                fastest_run(args, &system, &build, &mut tracker, &mut |event| meter.note(event))
            }
        };
        let Solved { solutions, mut reports, null_space, .. } =
            solved.map_err(|error| system.failure(error))?;
        let ranks = Some(meter.finish());
        if let Backend::Cuda(_) = backend {
            reports.iter_mut().for_each(|report| {
                report.host_work.insert(0, "the rows along the ranks' borders".into())
            });
        }

        let writing = Instant::now();
        if args.output.is_some() {
            output::write(world, &side_by_side(solutions), |fill| {
                _ = outputs.write_solution_by(fill)
            });
        }
        if let Some(vectors) = null_vectors(args, &system, null_space)? {
            output::write(world, &vectors, |fill| outputs.write_null_space_by(fill));
        }
        outputs.write_history(&system.name, &tracker.finish(), &reports);
        timings.end(start, writing);
        if world.rank() > 0 {
            return Ok(Exit::Done);
        }
        let summary = Summary {
            name,
            rows,
            entries,
            is_complex: T::IS_COMPLEX,
            backend: &backend,
            reports: &reports,
            timings,
            ranks,
            factors: None,
        };
        outputs.conclude(&summary, args)
    }
}

/// The ranks of a node take its GPUs in turn, unless one is named.
fn open_backend(world: &World, args: &Args, is_complex: bool) -> Result<Backend, Error> {
    let device = match (args.device, args.backend) {
        (Some(ordinal), _) => Device::open(ordinal)?,
        (None, BackendChoice::Cuda) => open_in_turn(world.on_node().0)?,
        (None, _) => return Ok(Backend::Cpu),
    };
    let cuda = Cuda::new(device)?;
    cuda.stay_current()?;
    if is_complex {
        cuda.load_complex_kernels()?;
    }
    Ok(Backend::Cuda(cuda))
}

/// The first card that opens, counting down from `turn`, is the last that there is.
fn open_in_turn(turn: usize) -> Result<Device, Error> {
    match (1..=turn).rev().find_map(|ordinal| Some((ordinal, Device::open(ordinal).ok()?))) {
        Some((last, device)) if turn % (last + 1) == last => Ok(device),
        found => Device::open(turn % found.map_or(1, |(last, _)| last + 1)),
    }
}
