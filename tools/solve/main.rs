//! `solve`: a linear system from files, on the CPU or the GPU.

mod args;
mod check;
mod dense;
mod history;
mod machine;
mod outputs;
mod plot;
mod progress;
#[cfg(feature = "mpi")]
mod ranks;
mod report;
mod sparse;
mod system;
mod tracker;
mod vectors;

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Instant;

use sparsum::{Complex64, Error};
use sparsum_cli::{Allocator, Exit, Failure, interrupt};

use args::Args;
use machine::Machine;
use outputs::Outputs;
use system::Files;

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
        let mut args: Args = sparsum_cli::parse()?;
        if args.list_parameters {
            return list_parameters();
        }
        let request = args.resolve(&args.read_parameter_file()?)?;
        args.verbose |= request.parameters.is_verbose() && !args.common.quiet;
        args.common.start()?;
        interrupt::note_activity("reading the input");
        if let Some(solution) = &args.check {
            return check::run(&args, &request, solution);
        }
        let outputs = Outputs::open(&args, &request)?;
        let mut machine = Machine::start(&args, &request.matrix);
        let files = Files::read(&args, &request, &mut |array, part| machine.offer(array, part))?;
        if dense::is_wanted(&args, &request, &files)? {
            return dense::run(&args, &request, files, machine, outputs, start);
        }
        let run = if files.is_complex() { sparse::run::<Complex64> } else { sparse::run::<f64> };
        run(&args, &request, files, machine, outputs, start)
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
        sparsum_solve::describe_parameters().into_iter().chain([args::describe_dense_parameter()])
    {
        writeln!(io::stdout(), "{key}\n    {help}")?;
    }
    Ok(Exit::Done)
}

fn failure(error: Error) -> Failure {
    match error {
        Error::OutOfMemory(_) | Error::Device(_) => Failure::machine(error),
        _ => Failure::bad_input(error),
    }
}
