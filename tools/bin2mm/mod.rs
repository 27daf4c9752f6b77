//! `bin2mm`: any matrix file to MatrixMarket text.

use clap::Parser;
use sparsum_cli::{Conversion, Failure};
use sparsum_io::WriteAs;

const EXAMPLES: &str = "\
Examples:
  bin2mm -i A.bin -o A.mtx
  bin2mm --symmetric A.bin A.mtx.gz
  bin2mm west0479.rua west0479.mtx
  bin2mm A.bin A.mat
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

pub fn main() -> u8 {
    sparsum_cli::run("bin2mm", || {
        let Args { dense, symmetric, conversion } = sparsum_cli::parse()?;
        conversion.run(WriteAs::Market, symmetric, |shape| match dense && shape.entries.is_some() {
            true => Err(Failure::bad_input(format!("-d was given, but the input is a {shape}"))),
            false => Ok(()),
        })
    })
}
