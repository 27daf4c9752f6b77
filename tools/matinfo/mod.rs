//! `matinfo`: what is in a matrix file, and whether two files hold the same matrix.

mod diff;
mod findings;
mod json;
mod picture;
mod text;

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::Parser;
use sparsum::{Complex64, Csr, Field, Matrix};
use sparsum_cli::{Common, Exit, Failure, Output, Reading, StatusLine};
use sparsum_io::{Stored, input_name};

use findings::{File, Findings};

const MOST_EMPTY_ROWS: usize = 1 << 20;

const EXAMPLES: &str = "\
Examples:
  matinfo A.mtx
  matinfo A.bin --spy A.png
  zcat A.mtx.gz | matinfo --json
  matinfo --diff A.mtx A.bin
  matinfo --diff x.mtx y.mtx --tol 1e-6";

/// Describe a matrix and draw its pattern, or compare two
///
/// Reads every format that mm2bin reads, and tells which method solve would choose and about how
/// much memory that needs. With --diff, exit code 1 means that the matrices differ.
#[derive(Parser)]
#[command(name = "matinfo", version, after_help = EXAMPLES)]
struct Args {
    /// The matrix [default: stdin]; with --diff, two of them
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,

    /// Write the pattern as a PNG picture, darker where the entries are denser
    #[arg(long, value_name = "FILE.png", conflicts_with = "diff")]
    spy: Option<PathBuf>,

    /// Tell whether two files hold the same matrix, and where they first differ
    #[arg(long)]
    diff: bool,

    /// For --diff: let values differ by this share of the largest in their column [default: 0]
    #[arg(long, value_name = "T", requires = "diff", value_parser = tolerance, allow_negative_numbers = true)]
    tol: Option<f64>,

    /// Print the report as one JSON object
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    common: Common,

    #[command(flatten)]
    reading: Reading,
}

fn tolerance(text: &str) -> Result<f64, &'static str> {
    let is_sound = |number: &f64| number.is_finite() && *number >= 0.0;
    text.parse().ok().filter(is_sound).ok_or("it must be a number, zero or more")
}

pub fn main() -> u8 {
    sparsum_cli::run("matinfo", || {
        let args: Args = sparsum_cli::parse()?;
        args.common.start()?;
        let matrix = args.files.first().map_or(Path::new("-"), PathBuf::as_path);
        args.reading
            .check(Some(matrix), args.files.iter().map(PathBuf::as_path).chain([matrix]))?;
        let usage = |message| Err(Failure::bad_input(message));
        match (args.diff, &args.files[..]) {
            (true, [a, b]) if a.as_os_str() == "-" && b.as_os_str() == "-" => {
                usage("only one input can come from stdin")
            }
            (true, [a, b]) => diff::run(&args, [a, b]),
            (true, _) => usage("--diff takes two files"),
            (false, []) if io::stdin().is_terminal() => {
                usage("no input: name a file or pipe one in; see --help")
            }
            (false, []) => describe(&args, Path::new("-")),
            (false, [path]) => describe(&args, path),
            (false, _) => usage("give one file, or two with --diff"),
        }
    })
}

fn describe(args: &Args, path: &Path) -> Result<Exit, Failure> {
    let spy = args.spy.as_deref().map(|spy| open_picture(spy, path)).transpose()?;
    let free_bytes = sparsum_matrix::memory::available();
    let (file, matrix) = File::of(input_name(path), args.reading.read(&args.common, path, None)?);
    let describe = if file.is_complex { describe_as::<Complex64> } else { describe_as::<f64> };
    describe(args, file, matrix, spy, free_bytes)
}

fn describe_as<T: Field + Stored>(
    args: &Args,
    file: File,
    matrix: Matrix,
    spy: Option<Output>,
    free_bytes: Option<u64>,
) -> Result<Exit, Failure> {
    let a = Arc::new(in_rows::<T>(&file.name, matrix)?);
    let stdout_is_taken = spy.as_ref().is_some_and(Output::is_stdout);
    let drawn = spy.map_or(Ok(()), |output| picture::write_png(&file.name, &a, output));
    let drawn = drawn.or_else(Failure::unless_closed_pipe);
    if args.common.quiet && !args.json {
        return drawn.map(|()| Exit::Done);
    }
    let status = StatusLine::start(|_| "analysing".into());
    let findings = Findings::of(file, &a)?;
    let text = match args.json {
        true => String::new(),
        false => text::report(&findings, free_bytes) + &picture::in_characters(&a),
    };
    drop(status);
    let json = args.json.then(|| json::report(&findings));
    drawn.and(args.common.report(json, &text, stdout_is_taken))
}

/// Opened before the work, so that a bad name fails at once.
fn open_picture(path: &Path, input: &Path) -> Result<Output, Failure> {
    Output::refuse_input(path, input)?;
    Output::expect_kind(path, "png")?;
    let output = Output::create(path)?;
    if output.is_terminal() {
        return Err(Failure::bad_input(
            "will not write a PNG to a terminal: name a file or a pipe",
        ));
    }
    Ok(output)
}

fn in_rows<T: Stored>(name: &str, matrix: Matrix) -> Result<Csr<T>, Failure> {
    let shape = matrix.shape();
    // Such a file is a few bytes long, and would take gigabytes to go through.
    if shape.cols == 0 && shape.rows > MOST_EMPTY_ROWS {
        return Err(Failure::bad_input(format!(
            "{name}: the matrix has {} rows, but no columns",
            shape.rows
        )));
    }
    T::sparse_of(matrix).map_err(|fault| Failure::bad_input(format!("{name}: {fault}")))
}
