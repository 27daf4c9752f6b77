//! `mm2bin`: any matrix file to the binary layout.

use clap::Parser;
use sparsum_cli::Conversion;
use sparsum_io::WriteAs;

const EXAMPLES: &str = "\
Examples:
  mm2bin -i A.mtx -o A.bin
  mm2bin bcsstk16.tar.gz A.bin
  mm2bin --strict A.mtx A.bin.zst
  mm2bin system.mat:K K.npz
  zcat A.mtx.gz | mm2bin | solve - b.mtx";

/// Convert a matrix to the binary layout that solve and AMGCL read fastest
///
/// Reads MatrixMarket, Harwell-Boeing, CSV and the files of numpy, scipy, MATLAB, Octave, PETSc, hypre,
/// Ginkgo and Abaqus, plain, compressed or in a tar archive. The content tells which.
#[derive(Parser)]
#[command(name = "mm2bin", version, after_help = EXAMPLES)]
struct Args {
    #[command(flatten)]
    conversion: Conversion,
}

pub fn main() -> u8 {
    sparsum_cli::run("mm2bin", || {
        let Args { conversion } = sparsum_cli::parse()?;
        conversion.run(WriteAs::Binary, false, |_| Ok(()))
    })
}
