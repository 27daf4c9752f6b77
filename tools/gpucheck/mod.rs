//! `gpucheck`: is this card set up, right, fast and stable?

mod gemm;
mod info;
mod lu;
mod stress;
mod tune;

use std::fmt::Display;
use std::io::{self, Write};

use clap::builder::RangedU64ValueParser;
use clap::{Parser, Subcommand};
use serde_json::Value;
use sparsum_cli::{Common, Exit, Failure, printable};

const EXAMPLES: &str = "\
Examples:
  gpucheck info
  gpucheck lu -n 16384 --loops 3
  gpucheck gemm -n 16384 --json
  gpucheck stress --seconds 600 --max-temp 85
  gpucheck tune --device 1";

/// Check that an NVIDIA GPU is set up, right, fast and stable
///
/// Exit code 1 means that a check failed, and 3 that it could not run.
#[derive(Parser)]
#[command(name = "gpucheck", version, after_help = EXAMPLES)]
#[command(mut_arg("quiet", |flag| flag.global(true)), mut_arg("threads", |flag| flag.global(true)))]
struct Args {
    #[command(subcommand)]
    command: Command,

    /// The number of the GPU [default: 0; for info, all]
    #[arg(long, value_name = "N", global = true)]
    device: Option<usize>,

    /// Print the report as one JSON object
    #[arg(long, global = true)]
    json: bool,

    #[command(flatten)]
    common: Common,
}

#[derive(Subcommand)]
enum Command {
    /// List the devices, the driver and the libraries, and try a kernel
    Info,
    /// Factor a random dense matrix, and check a solution
    Lu(lu::Options),
    /// Multiply in half precision by our tensor-core kernel and by cuBLAS, and check both
    Gemm(gemm::Options),
    /// Repeat a product, watching the sensors and the result
    Stress(stress::Options),
    /// Find the fastest launch shapes of the solver's kernels, for solve to use
    Tune,
}

/// The side of a matrix. The limit is far beyond any card, and keeps sizes from overflowing.
fn side() -> RangedU64ValueParser<usize> {
    (1..=1 << 20).into()
}

fn count() -> RangedU64ValueParser<usize> {
    (1..).into()
}

fn cannot(error: sparsum::Error) -> Failure {
    Failure::machine(error)
}

impl Args {
    fn device(&self) -> usize {
        self.device.unwrap_or(0)
    }

    /// Prints a line of the text report. A closed pipe stops no check, or its exit code would lie.
    fn say(&self, line: impl Display) -> io::Result<()> {
        if self.json || self.common.quiet {
            return Ok(());
        }
        match writeln!(io::stdout(), "{}", printable(line)) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            printed => printed,
        }
    }

    /// Prints the JSON report, and ends with the fault if there is one.
    fn finish(&self, mut report: Value, fault: Option<Failure>) -> Result<Exit, Failure> {
        report["passed"] = fault.is_none().into();
        fault.map_or(self.common.report(self.json.then_some(report), "", false), Err)
    }
}

pub fn main() -> u8 {
    sparsum_cli::run("gpucheck", || {
        let args: Args = sparsum_cli::parse()?;
        args.common.start()?;
        match &args.command {
            Command::Info => info::run(&args),
            Command::Lu(options) => lu::run(&args, options),
            Command::Gemm(options) => gemm::run(&args, options),
            Command::Stress(options) => stress::run(&args, options),
            Command::Tune => tune::run(&args),
        }
    })
}
