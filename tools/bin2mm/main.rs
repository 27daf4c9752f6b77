//! `bin2mm`: any matrix file to MatrixMarket text.

use std::process::ExitCode;

use clap::Parser;
use sparsum_cli::{Allocator, Conversion, Failure};

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

const EXAMPLES: &str = "\
Examples:
  bin2mm -i A.bin -o A.mtx
  bin2mm --symmetric A.bin A.mtx.gz
  bin2mm west0479.rua west0479.mtx
  bin2mm x.bin | head";

/// Convert a binary matrix, or any file that mm2bin reads, to MatrixMarket text
///
/// Every value is printed with the fewest digits that read back to the same bits.
#[derive(Parser)]
#[command(name = "bin2mm", version, after_help = EXAMPLES)]
struct Args {
    /// Insist that the matrix is dense; without this, the file tells
    #[arg(short, long)]
    dense: bool,

    /// Check that the matrix is symmetric or Hermitian, and write its lower triangle
    #[arg(long)]
    symmetric: bool,

    #[command(flatten)]
    conversion: Conversion,
}

fn main() -> ExitCode {
    sparsum_cli::run("bin2mm", || {
        let Args { dense, symmetric, conversion } = sparsum_cli::parse()?;
        let mut output = conversion.start()?;
        let export = conversion.export(symmetric)?;
        let shape = export.shape();
        if dense && shape.entries.is_some() {
            return Err(Failure::bad_input(format!("-d was given, but the input is a {shape}")));
        }
        export.write(&mut output)?;
        conversion.finish(output, shape)
    })
}
