//! The command line, and its resolution into a checked request.

use std::path::{Path, PathBuf};

use clap::{Parser, ValueEnum};
use sparsum::{Family, Parameters};
use sparsum_cli::{Common, Failure};

use crate::dense::Settings;

const EXAMPLES: &str = "\
Examples:
  solve A.mtx b.mtx -o x.mtx
  solve --backend cuda A.bin b.bin --json
  zcat A.mtx.gz | mm2bin | solve - b.mtx
  solve K.mtx f.mtx -C coordinates.mtx
  solve -n 128 -p solver.type=gmres precond.relax.type=spai0";

/// Solve a sparse or dense linear system A x = b
///
/// The method is chosen from the matrix, and replaced if it fails. Exit code 0 means that the
/// residual, recomputed from the files' own numbers, meets the tolerance.
#[derive(Parser)]
#[command(name = "solve", version, after_help = EXAMPLES)]
pub struct Args {
    /// The matrix and the right-hand side [default: ones] in any readable format, and parameters
    #[arg(value_name = "A [B] [KEY=VALUE]")]
    operands: Vec<PathBuf>,

    /// The matrix, instead of the first operand
    #[arg(short = 'A', long, value_name = "FILE")]
    matrix: Option<PathBuf>,

    /// The right-hand side, instead of the second operand; it may have several columns
    #[arg(short = 'f', long, value_name = "FILE")]
    rhs: Option<PathBuf>,

    /// Solve the built-in N x N x N Poisson problem
    #[arg(short = 'n', long, value_name = "N", conflicts_with = "matrix")]
    size: Option<usize>,

    /// Write the solution: binary if the name ends in .bin, else MatrixMarket
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,

    /// Where to solve; auto takes a GPU when the system is big enough to repay its start-up
    #[arg(long, value_enum, default_value_t)]
    pub backend: BackendChoice,

    /// The number of the GPU [default: 0]
    #[arg(long, value_name = "N")]
    pub device: Option<usize>,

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
    #[arg(long, value_name = "FILE")]
    pub x0: Option<PathBuf>,

    /// Near-null-space vectors, one to a column
    #[arg(short = 'N', long, value_name = "FILE")]
    pub null: Option<PathBuf>,

    /// Coordinates, one node to a row, from which rigid-body modes are made
    #[arg(short = 'C', long, value_name = "FILE", conflicts_with = "null")]
    pub coords: Option<PathBuf>,

    /// The unknowns of a node [default: found from the pattern]
    #[arg(short, long, value_name = "N")]
    pub block_size: Option<usize>,

    /// Set a parameter; a method named this way is run as named, with no fallback
    #[arg(short = 'p', long = "prm", value_name = "KEY=VALUE")]
    parameters: Vec<String>,

    /// Read parameters from a JSON file
    #[arg(short = 'P', long = "prm-file", value_name = "FILE")]
    parameter_file: Option<PathBuf>,

    /// List the parameters
    #[arg(long, exclusive = true)]
    pub list_parameters: bool,

    /// Use Schur pressure correction with these pressure rows: '<m', '>m' or '%start:stride'
    #[arg(short = 'm', long, value_name = "PATTERN")]
    pmask: Option<String>,

    /// Scale the system to a unit diagonal (system.scale=symmetric)
    #[arg(short, long)]
    scale: bool,

    /// Renumber the unknowns by reverse Cuthill-McKee (system.reorder=true)
    #[arg(short, long)]
    reorder: bool,

    /// Use a smoother alone, with no hierarchy (precond.class=relaxation)
    #[arg(short = '1', long, conflicts_with = "pmask")]
    single_level: bool,

    /// Refuse files that could only be read with a warning
    #[arg(long)]
    pub strict: bool,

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

/// Where the matrix comes from.
pub enum Source {
    File(PathBuf),
    Poisson(usize),
}

/// The system and the method that the command line asks for.
pub struct Request {
    pub matrix: Source,
    pub rhs: Option<PathBuf>,
    pub family: Family,
    pub parameters: Parameters,
    pub dense: Settings,
}

impl Args {
    pub fn resolve(&self) -> Result<Request, Failure> {
        if self.backend == BackendChoice::Cpu && self.device.is_some() {
            return Err(Failure::bad_input(
                "--device names a GPU, so it cannot go with --backend cpu",
            ));
        }
        let (settings, files): (Vec<&PathBuf>, Vec<&PathBuf>) =
            self.operands.iter().partition(|operand| is_setting(operand));
        let mut files = files.into_iter().cloned();
        let matrix = match self.size {
            Some(size) => Source::Poisson(size),
            None => {
                Source::File(self.matrix.clone().or_else(|| files.next()).ok_or_else(|| {
                    Failure::bad_input(
                        "no matrix was given: name a file, '-' for stdin, or -n N; see --help",
                    )
                })?)
            }
        };
        let rhs = self.rhs.clone().or_else(|| files.next());
        if let Some(extra) = files.next() {
            return Err(Failure::bad_input(format!(
                "{}: one file too many; give the solution's name with -o",
                extra.display()
            )));
        }
        let family = match self.method {
            MethodChoice::Auto => Family::Auto,
            MethodChoice::Iterative => Family::Iterative,
            MethodChoice::Direct => Family::Direct,
        };
        let settings = settings.iter().filter_map(|setting| setting.to_str());
        let dense = self.parameters(settings)?;
        let request = Request { matrix, rhs, family, parameters: dense.sparse.clone(), dense };
        if self.inputs(&request).filter(|path| *path == Path::new("-")).count() > 1 {
            return Err(Failure::bad_input("only one input can come from stdin"));
        }
        Ok(request)
    }

    /// Every matrix file that will be read.
    pub fn inputs<'a>(&'a self, request: &'a Request) -> impl Iterator<Item = &'a PathBuf> {
        let matrix = if let Source::File(path) = &request.matrix { Some(path) } else { None };
        matrix
            .into_iter()
            .chain([&request.rhs, &self.x0, &self.null, &self.coords].into_iter().flatten())
    }

    /// The command line overrides the file, and must agree with itself.
    fn parameters<'a>(&'a self, bare: impl Iterator<Item = &'a str>) -> Result<Settings, Failure> {
        let mut parameters = Settings::default();
        if let Some(path) = &self.parameter_file {
            let fault = |cause: &dyn std::fmt::Display| {
                Failure::bad_input(format!("{}: {cause}", path.display()))
            };
            let text = std::fs::read_to_string(path).map_err(|error| fault(&error))?;
            let json =
                serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|error| {
                    Failure::bad_input(format!("{}:{}: {error}", path.display(), error.line()))
                })?;
            parameters.set_json(&json).map_err(|error| fault(&error))?;
        }
        let mut settings = Vec::new();
        for setting in self.parameters.iter().map(String::as_str).chain(bare) {
            let (key, value) = setting.split_once('=').ok_or_else(|| {
                Failure::bad_input(format!("-p takes KEY=VALUE, not '{setting}'"))
            })?;
            parameters.set(key, value).map_err(Failure::bad_input)?;
            settings.push((key, value));
        }
        let flags = [
            ("solver.tol", self.tol.as_deref()),
            ("solver.maxiter", self.max_iter.as_deref()),
            ("precond.pmask_pattern", self.pmask.as_deref()),
            ("precond.class", self.single_level.then_some("relaxation")),
            ("system.scale", self.scale.then_some("symmetric")),
            ("system.reorder", self.reorder.then_some("true")),
        ];
        for (key, value) in flags.into_iter().filter_map(|(key, value)| Some((key, value?))) {
            if let Some((_, other)) =
                settings.iter().find(|setting| setting.0 == key && setting.1 != value)
            {
                return Err(Failure::bad_input(format!(
                    "{key}={other} contradicts a flag, which means {key}={value}"
                )));
            }
            parameters.set(key, value).map_err(Failure::bad_input)?;
        }
        Ok(parameters)
    }
}

/// A file's name may hold an equals sign too.
fn is_setting(operand: &Path) -> bool {
    let key = operand.to_str().and_then(|text| text.split_once('=')).map(|(key, _)| key);
    key.is_some_and(|key| !key.contains('/')) && !operand.exists()
}
