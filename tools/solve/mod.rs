//! `solve`: a linear system from files, on the CPU or the GPU.

mod args;
mod check;
mod dense;
mod failure;
mod history;
mod least_squares;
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
mod transpose;
mod vectors;

use std::time::Instant;

use sparsum::Complex64;
use sparsum_cli::{Allocator, Launch, interrupt};

use args::Args;
use machine::Machine;
use outputs::Outputs;
use system::Files;

#[cfg(not(feature = "mpi"))]
const NO_MPI: &str = "this build has no MPI, so each rank would solve the whole system; install it with `--features mpi`";

pub fn main() -> u8 {
    sparsum_cli::run("solve", || {
        let start = Instant::now();
        Allocator.hoard();
        let refusal = match Launch::find() {
            #[cfg(feature = "mpi")]
            Some(launch) => match ranks::join(&launch) {
                Ok(Some(world)) => return ranks::run(&world, start),
                alone => alone.err(),
            },
            #[cfg(not(feature = "mpi"))]
            Some(launch) => (!launch.fits(1)).then(|| launch.refusal(NO_MPI)),
            None => None,
        };
        let mut args: Args = sparsum_cli::parse()?;
        if args.list_parameters {
            return args::list_parameters();
        }
        refusal.map_or(Ok(()), Err)?;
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
            return dense::run(&args, &request, files, &machine.into_context(), outputs, start);
        }
        let run = if files.is_complex() { sparse::run::<Complex64> } else { sparse::run::<f64> };
        run(&args, &request, files, &machine.into_context(), outputs, start)
    })
}
