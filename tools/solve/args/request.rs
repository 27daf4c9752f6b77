//! The flags, resolved into a checked request.

use std::path::{Path, PathBuf};

use sparsum::Precision;
use sparsum::{Family, Parameters};
use sparsum_cli::Failure;
use sparsum_io::input_name;

use super::settings::Settings;
use super::{Args, BackendChoice, MethodChoice};
use crate::solve::failure::{failure, with_flags};

/// The size of the Poisson problem that AMGCL's `solver` takes when it is given no matrix.
const DEFAULT_GRID: usize = 32;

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
    pub dense_precision: Option<Precision>,
}

impl Args {
    pub fn resolve(&self, parameter_text: &str) -> Result<Request, Failure> {
        if self.backend == BackendChoice::Cpu && self.device.is_some() {
            return Err(Failure::bad_input(
                "--device names a GPU, so it cannot go with --backend cpu",
            ));
        }
        if self.backend == BackendChoice::Cuda && self.check.is_some() {
            return Err(Failure::bad_input(
                "--check runs on the CPU, so it cannot go with --backend cuda",
            ));
        }
        let (settings, files): (Vec<&PathBuf>, Vec<&PathBuf>) =
            self.operands.iter().partition(|operand| is_setting(operand));
        let has_settings =
            !(settings.is_empty() && self.parameters.is_empty()) || self.parameter_file.is_some();
        if has_settings && self.check.is_some() {
            return Err(Failure::bad_input(
                "--check solves nothing, so it takes --tol but no parameters",
            ));
        }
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
        let Settings { parameters, precision: dense_precision } =
            self.parameters(parameter_text, settings)?;
        let mask = self.mask_file();
        let request = Request { matrix, rhs, mask, family, parameters, dense_precision };
        if self.inputs(&request).filter(|path| *path == Path::new("-")).count() > 1 {
            return Err(Failure::bad_input("only one input can come from stdin"));
        }
        let matrix = if let Source::File(path) = &request.matrix { Some(&**path) } else { None };
        let matrices =
            self.inputs(&request).filter(|&path| Some(path) != self.parameter_file.as_ref());
        self.reading.check(matrix, matrices.map(PathBuf::as_path))?;
        Ok(request)
    }

    /// Every file that will be read.
    pub fn inputs<'a>(&'a self, request: &'a Request) -> impl Iterator<Item = &'a PathBuf> {
        let matrix = if let Source::File(path) = &request.matrix { Some(path) } else { None };
        let others = [
            &request.rhs,
            &request.mask,
            &self.x0,
            &self.check,
            &self.null,
            &self.coords,
            &self.gradient,
            &self.curl,
            &self.weights,
            &self.parameter_file,
        ];
        matrix.into_iter().chain(others.into_iter().flatten())
    }

    /// The file that has values for the unknowns, if one is given, and what messages call them.
    pub fn unknowns(&self) -> (&Option<PathBuf>, &'static str) {
        match self.check {
            Some(_) => (&self.check, "the solution"),
            None => (&self.x0, "the initial guess"),
        }
    }

    /// The coordinates, unless they belong to the columns of a gradient.
    pub fn solid_coordinates(&self) -> &Option<PathBuf> {
        if self.gradient.is_some() { &None } else { &self.coords }
    }

    fn mask_file(&self) -> Option<PathBuf> {
        self.pmask.as_ref().filter(|text| !text.starts_with(['<', '>', '%'])).map(PathBuf::from)
    }

    /// The text of the parameter file, or nothing if there is none.
    pub fn read_parameter_file(&self) -> Result<String, Failure> {
        let Some(path) = &self.parameter_file else { return Ok(String::new()) };
        match path == Path::new("-") {
            true => std::io::read_to_string(std::io::stdin()),
            false => std::fs::read_to_string(path),
        }
        .map_err(|error| Failure::bad_input(format!("{}: {error}", input_name(path))))
    }

    /// The command line overrides the file, and must agree with itself.
    fn parameters<'a>(
        &'a self,
        text: &str,
        bare: impl Iterator<Item = &'a str>,
    ) -> Result<Settings, Failure> {
        let mut parameters = Settings::default();
        if let Some(path) = &self.parameter_file {
            let fault = |cause: &dyn std::fmt::Display| {
                Failure::bad_input(format!("{}: {cause}", input_name(path)))
            };
            let json =
                serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|error| {
                    Failure::bad_input(format!("{}:{}: {error}", input_name(path), error.line()))
                })?;
            parameters.set_json(&json).map_err(|error| fault(&with_flags(error)))?;
        }
        if self.pmask.is_some() {
            // The flag replaces the whole mask of a file that was written for another matrix.
            for key in ["precond.pmask_pattern", "precond.pmask_size"] {
                parameters.set(key, "null").map_err(failure)?;
            }
        }
        let (mut settings, has_mask_file) = (Vec::new(), self.mask_file().is_some());
        for setting in self.parameters.iter().map(String::as_str).chain(bare) {
            let (key, value) = setting.split_once('=').ok_or_else(|| {
                Failure::bad_input(format!("-p takes KEY=VALUE, not '{setting}'"))
            })?;
            parameters.set(key, value).map_err(failure)?;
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
            parameters.set(key, value).map_err(failure)?;
        }
        Ok(parameters)
    }
}

/// A file's name may hold an equals sign too.
fn is_setting(operand: &Path) -> bool {
    let key = operand.to_str().and_then(|text| text.split_once('=')).map(|(key, _)| key);
    key.is_some_and(|key| !key.contains('/')) && !operand.exists()
}
