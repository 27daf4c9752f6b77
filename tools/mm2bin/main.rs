//! `mm2bin`: any matrix file to the binary layout.

use std::process::ExitCode;

use clap::Parser;
use sparsum_cli::{Allocator, Conversion, Failure};

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

const EXAMPLES: &str = "\
Examples:
  mm2bin -i A.mtx -o A.bin
  mm2bin bcsstk16.tar.gz A.bin
  mm2bin --strict A.mtx A.bin.zst
  zcat A.mtx.gz | mm2bin | solve - b.mtx";

/// Convert a matrix to the binary layout that solve and AMGCL read fastest
///
/// Reads MatrixMarket, Harwell-Boeing, Rutherford-Boeing and PETSc binary files, plain or
/// compressed with gzip, bzip2, xz or zstd, and SuiteSparse archives. The content tells which.
#[derive(Parser)]
#[command(name = "mm2bin", version, after_help = EXAMPLES)]
struct Args {
    #[command(flatten)]
    conversion: Conversion,
}

fn main() -> ExitCode {
    sparsum_cli::run("mm2bin", || {
        let Args { conversion } = sparsum_cli::parse()?;
        let mut output = conversion.start()?;
        if output.is_terminal() {
            return Err(Failure::bad_input(
                "will not write binary to a terminal: use -o FILE or a pipe",
            ));
        }
        let matrix = conversion.read()?.matrix;
        sparsum_io::write_binary(&mut output, &matrix)?;
        conversion.finish(output, matrix.shape())
    })
}
