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

/// The size of the Poisson problem that AMGCL's `solver` takes when it is given no matrix.
const DEFAULT_GRID: usize = 32;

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

    /// Stretch that problem's grid: spacings of 1, A and A squared; N is then 32 unless given
    #[arg(short, long, value_name = "A", conflicts_with = "matrix")]
    pub anisotropy: Option<f64>,

    /// The inputs are binary; never needed, as every format is known by its content
    #[arg(short = 'B', long)]
    binary: bool,

    /// Look for a null vector: a zero right-hand side, a random start, and solver.ns_search=true
    #[arg(long, conflicts_with = "f1")]
    pub f0: bool,

    /// Take the right-hand side whose solution is all ones
    #[arg(long)]
    pub f1: bool,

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
    #[arg(long, value_name = "FILE", group = "start")]
    pub x0: Option<PathBuf>,

    /// Start from this value in every row
    #[arg(short = 'x', long, value_name = "VALUE", group = "start", allow_negative_numbers = true)]
    pub initial: Option<f64>,

    /// Start from random values between -1 and 1, the same in every run
    #[arg(long, group = "start")]
    pub random_initial: bool,

    /// Near-null-space vectors, one to a column
    #[arg(short = 'N', long, value_name = "FILE")]
    pub null: Option<PathBuf>,

    /// Coordinates, one node to a row, from which rigid-body modes are made
    #[arg(short = 'C', long, value_name = "FILE", conflicts_with = "null")]
    pub coords: Option<PathBuf>,

    /// The unknowns of a node [default: found from the pattern]
    #[arg(short, long, value_name = "N", short_alias = 'c')]
    #[arg(aliases = ["runtime-block-size", "static-block-size"])]
    pub block_size: Option<usize>,

    /// Set a parameter; a method named this way is run as named, with no fallback
    #[arg(short = 'p', long = "prm", value_name = "KEY=VALUE")]
    parameters: Vec<String>,

    /// Read parameters from a JSON file
    #[arg(short = 'P', long = "prm-file", alias = "params", value_name = "FILE")]
    parameter_file: Option<PathBuf>,

    /// List the parameters
    #[arg(long, exclusive = true)]
    pub list_parameters: bool,

    /// Use Schur pressure correction with these pressure rows: '<m', '>m', '%start:stride',
    /// or a file with a 1 for each and a 0 for the others
    #[arg(short = 'm', long, value_name = "PATTERN")]
    pmask: Option<String>,

    /// The unknowns of a node in Schur's flow block (precond.usolver.block_size)
    #[arg(long, value_name = "N")]
    ub: Option<String>,

    /// The unknowns of a node in Schur's pressure block (precond.psolver.block_size)
    #[arg(long, value_name = "N")]
    pb: Option<String>,

    /// Use CPR with dynamic row sums, with a factor for each row from this file
    #[arg(short, long, value_name = "FILE", conflicts_with_all = ["pmask", "single_level"])]
    pub weights: Option<PathBuf>,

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
    /// A file of flags for the pressure rows.
    pub mask: Option<PathBuf>,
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
        let has_settings =
            !(settings.is_empty() && self.parameters.is_empty()) || self.parameter_file.is_some();
        let mut files = files.into_iter().cloned();
        let matrix = if let Some(size) = self.size {
            Source::Poisson(size)
        } else if let Some(path) = self.matrix.clone().or_else(|| files.next()) {
            if self.anisotropy.is_some() {
                return Err(Failure::bad_input("-a is for the built-in problem, not for a file"));
            }
            Source::File(path)
        } else if self.anisotropy.is_some() {
            Source::Poisson(DEFAULT_GRID)
        } else if has_settings && self.rhs.is_none() && !self.binary {
            self.common.warn(format!("no matrix was given, so -n {DEFAULT_GRID} is assumed"));
            Source::Poisson(DEFAULT_GRID)
        } else {
            return Err(Failure::bad_input(
                "no matrix was given: name a file, '-' for stdin, or -n N; see --help",
            ));
        };
        let rhs = self.rhs.clone().or_else(|| files.next());
        if rhs.is_some() && (self.f0 || self.f1) {
            return Err(Failure::bad_input(
                "--f0 and --f1 make a right-hand side, and one was given",
            ));
        }
        if self.initial.is_some_and(|value| !value.is_finite()) {
            return Err(Failure::bad_input("-x must be a finite number"));
        }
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
        let (mask, parameters) = (self.mask_file(), dense.sparse.clone());
        let request = Request { matrix, rhs, mask, family, parameters, dense };
        if self.inputs(&request).filter(|path| *path == Path::new("-")).count() > 1 {
            return Err(Failure::bad_input("only one input can come from stdin"));
        }
        Ok(request)
    }

    /// Every matrix file that will be read.
    pub fn inputs<'a>(&'a self, request: &'a Request) -> impl Iterator<Item = &'a PathBuf> {
        let matrix = if let Source::File(path) = &request.matrix { Some(path) } else { None };
        let others =
            [&request.rhs, &request.mask, &self.x0, &self.null, &self.coords, &self.weights];
        matrix.into_iter().chain(others.into_iter().flatten())
    }

    fn mask_file(&self) -> Option<PathBuf> {
        let name = self.pmask.as_ref().filter(|text| !text.starts_with(['<', '>', '%']))?;
        Some(PathBuf::from(name)).filter(|path| name == "-" || path.exists())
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
        if self.pmask.is_some() {
            // The flag replaces the whole mask of a file that was written for another matrix.
            for key in ["precond.pmask_pattern", "precond.pmask_size"] {
                parameters.set(key, "null").map_err(Failure::bad_input)?;
            }
        }
        let (mut settings, has_mask_file) = (Vec::new(), self.mask_file().is_some());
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
            ("precond.pmask_pattern", self.pmask.as_deref().filter(|_| !has_mask_file)),
            ("precond.class", has_mask_file.then_some("schur")),
            ("precond.class", self.weights.as_ref().and(Some("cpr_drs"))),
            ("precond.usolver.block_size", self.ub.as_deref()),
            ("precond.psolver.block_size", self.pb.as_deref()),
            ("solver.ns_search", self.f0.then_some("true")),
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
