//! The command line.

mod request;
mod settings;

use std::path::PathBuf;

use clap::{Parser, ValueEnum};
use sparsum::WriteAs;
use sparsum_cli::{Common, Reading, choice};

pub use request::{Request, Source};
pub use settings::list_parameters;

const EXAMPLES: &str = "\
Examples:
  solve A.mtx b.mtx -o x.mtx
  solve --backend cuda A.bin b.bin --json
  zcat A.mtx.gz | mm2bin | solve - b.mtx
  solve system.mat:K system.mat:f -o x.npy
  solve K.mtx f.mtx -C coordinates.mtx
  solve A.mtx b.mtx --plot r.svg --history r.csv
  solve A.mtx b.mtx --check x.mtx
  solve --least-squares A.mtx b.mtx -o x.mtx
  solve -n 128 -p solver.type=gmres precond.relax.type=spai0";

const METHOD: &str = "Naming a method";
const AMGCL: &str = "As in AMGCL's solver";

/// The flags that `--check` would have no use for.
#[rustfmt::skip]
const ONLY_FOR_SOLVING: [&str; 26] = [
    "output", "plot", "history", "f0", "device", "max_iter", "method", "x0", "initial",
    "random_initial", "null", "coords", "block_size", "parameters", "parameter_file", "pmask",
    "ub", "pb", "weights", "scale", "reorder", "single_level", "verbose", "repeat",
    "gradient", "curl",
];

/// The flags that `--least-squares` would have no use for.
#[rustfmt::skip]
const ONLY_FOR_SQUARE: [&str; 19] = [
    "check", "f0", "f1", "x0", "initial", "random_initial", "null", "coords", "block_size", "pmask", "ub",
    "pb", "weights", "scale", "reorder", "single_level", "gradient", "curl", "null_space",
];

/// Solve a sparse or dense linear system A x = b
///
/// The method is chosen from the matrix, and replaced if it fails. Exit code 0 means that the
/// residual, recomputed from the files' own numbers, meets the tolerance.
///
/// Under an MPI launcher it is one rank of a solve, unless SPARSUM_NO_MPI=1 is set.
#[derive(Parser)]
#[command(name = "solve", version, after_help = EXAMPLES)]
pub struct Args {
    /// The matrix and the right-hand side [default: ones] in any readable format, and parameters
    #[arg(value_name = "A [B] [KEY=VALUE]")]
    operands: Vec<PathBuf>,

    /// The matrix, instead of the first operand
    #[arg(short = 'A', long, value_name = "FILE", help_heading = AMGCL)]
    matrix: Option<PathBuf>,

    /// The right-hand side, instead of the second operand; it may have several columns
    #[arg(short = 'f', long, value_name = "FILE", help_heading = AMGCL)]
    rhs: Option<PathBuf>,

    /// Solve the built-in N x N x N Poisson problem
    #[arg(short = 'n', long, value_name = "N", conflicts_with = "matrix")]
    size: Option<usize>,

    /// Stretch the grid of -n: spacings of 1, A and A squared; N is then 32 unless given
    #[arg(short, long, value_name = "A", conflicts_with = "matrix", help_heading = AMGCL)]
    pub anisotropy: Option<f64>,

    /// The inputs are binary; never needed, as every format is known by its content
    #[arg(short = 'B', long, help_heading = AMGCL)]
    binary: bool,

    /// Look for a null vector: a zero right-hand side, a random start, and solver.ns_search=true
    #[arg(long, conflicts_with = "f1", help_heading = AMGCL)]
    pub f0: bool,

    /// Take the right-hand side whose solution is all ones
    #[arg(long, help_heading = AMGCL)]
    pub f1: bool,

    /// Solve with the transpose of the matrix
    #[arg(long, conflicts_with = "f1")]
    pub transpose: bool,

    /// Solve with its conjugate transpose
    #[arg(long, conflicts_with_all = ["transpose", "f1"])]
    pub adjoint: bool,

    /// Take a matrix of any shape and rank, and find the shortest x among those with the least residual
    #[arg(long, conflicts_with_all = ONLY_FOR_SQUARE)]
    pub least_squares: bool,

    /// Write vectors that the matrix annihilates, one to a column; the search may factorise it
    #[arg(long, value_name = "FILE", conflicts_with = "check")]
    pub null_space: Option<PathBuf>,

    /// Write the solution, in the format of an ending such as .bin, .npy, .mat or .csv, and else as MatrixMarket
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,

    /// The format of the solution, whatever its name
    #[arg(long, value_name = "FORMAT", requires = "output", value_parser = choice::<WriteAs>(WriteAs::NAMES))]
    pub to: Option<WriteAs>,

    /// Draw the residual at every iteration as an SVG picture, with each attempt marked
    #[arg(long, value_name = "FILE.svg")]
    pub plot: Option<PathBuf>,

    /// Write the residual at every iteration as a CSV table
    #[arg(long, value_name = "FILE.csv")]
    pub history: Option<PathBuf>,

    /// Solve nothing, but give the residual of this solution and judge it by --tol
    #[arg(long, value_name = "FILE", conflicts_with_all = ONLY_FOR_SOLVING)]
    pub check: Option<PathBuf>,

    /// Where to solve; auto takes a GPU when the system is big enough to repay its start-up
    #[arg(long, value_enum, default_value_t)]
    pub backend: BackendChoice,

    /// The number of the GPU [default: 0]
    #[arg(long, value_name = "N")]
    pub device: Option<usize>,

    /// Under MPI, leave each rank a run of the file's rows, even where a repartitioning would save messages
    #[arg(long)]
    pub keep_rows: bool,

    /// The relative residual to reach [default: 1e-8]
    #[arg(long)]
    tol: Option<String>,

    /// The most iterations, over all attempts
    #[arg(long, value_name = "N")]
    max_iter: Option<String>,

    /// The kinds of method to choose from
    #[arg(long, value_enum, default_value_t)]
    method: MethodChoice,

    /// Start from this guess
    #[arg(long, value_name = "FILE", group = "start")]
    pub x0: Option<PathBuf>,

    /// Start from this value in every row
    #[arg(short = 'x', long, value_name = "VALUE", group = "start", allow_negative_numbers = true, help_heading = AMGCL)]
    pub initial: Option<f64>,

    /// Start from random values between -1 and 1, the same in every run
    #[arg(long, group = "start", help_heading = AMGCL)]
    pub random_initial: bool,

    /// Near-null-space vectors, one to a column
    #[arg(short = 'N', long, value_name = "FILE")]
    pub null: Option<PathBuf>,

    /// Coordinates, one node or unknown to a row, from which rigid-body modes are made
    #[arg(short = 'C', long, value_name = "FILE", conflicts_with = "null")]
    pub coords: Option<PathBuf>,

    /// For edge or face elements: the mesh's discrete gradient; -C then has a row for each of its columns
    #[arg(long, value_name = "FILE")]
    pub gradient: Option<PathBuf>,

    /// For face elements: the mesh's discrete curl
    #[arg(long, value_name = "FILE", requires_all = ["gradient", "coords"])]
    pub curl: Option<PathBuf>,

    /// The unknowns of a node; a named smoother then works on blocks [default: found from the pattern]
    #[arg(short, long, value_name = "N", short_alias = 'c')]
    #[arg(aliases = ["runtime-block-size", "static-block-size"])]
    pub block_size: Option<usize>,

    /// Set a parameter; a method named this way is run as named, with no fallback
    #[arg(short = 'p', long = "prm", value_name = "KEY=VALUE", help_heading = METHOD)]
    parameters: Vec<String>,

    /// Read parameters from a JSON file; "-" is stdin
    #[arg(short = 'P', long = "prm-file", alias = "params", value_name = "FILE", help_heading = METHOD)]
    parameter_file: Option<PathBuf>,

    /// List the parameters
    #[arg(long, exclusive = true, help_heading = METHOD)]
    pub list_parameters: bool,

    /// Use Schur pressure correction with these pressure rows: '<m', '>m', '%start:stride',
    /// or a file with a 1 for each and a 0 for the others
    #[arg(short = 'm', long, value_name = "PATTERN", help_heading = METHOD)]
    pmask: Option<String>,

    /// The unknowns of a node in Schur's flow block (precond.usolver.block_size)
    #[arg(long, value_name = "N", help_heading = METHOD)]
    pub ub: Option<String>,

    /// The unknowns of a node in Schur's pressure block (precond.psolver.block_size)
    #[arg(long, value_name = "N", help_heading = METHOD)]
    pub pb: Option<String>,

    /// Use CPR with dynamic row sums, with a factor for each row from this file
    #[arg(short, long, value_name = "FILE", conflicts_with_all = ["pmask", "single_level"], help_heading = METHOD)]
    pub weights: Option<PathBuf>,

    /// Scale the system to a unit diagonal (system.scale=symmetric)
    #[arg(short, long, help_heading = METHOD)]
    scale: bool,

    /// Renumber the unknowns by reverse Cuthill-McKee (system.reorder=true)
    #[arg(short, long, help_heading = METHOD)]
    reorder: bool,

    /// Use a smoother alone, with no hierarchy (precond.class=relaxation)
    #[arg(short = '1', long, conflicts_with = "pmask", help_heading = METHOD)]
    single_level: bool,

    /// Show the multigrid levels and the residual at every iteration
    #[arg(short, long, conflicts_with = "quiet")]
    pub verbose: bool,

    /// Redo the setup and the solve N times, and report the fastest
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    pub repeat: u32,

    /// Print the report as one JSON object
    #[arg(long)]
    pub json: bool,

    #[command(flatten)]
    pub common: Common,

    #[command(flatten)]
    pub reading: Reading,
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub enum BackendChoice {
    #[default]
    Auto,
    Cpu,
    Cuda,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum MethodChoice {
    #[default]
    Auto,
    Iterative,
    Direct,
}
