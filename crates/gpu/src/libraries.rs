//! Finds NVIDIA's libraries where they are installed but not on the loader path.

use std::env;
use std::path::{Path, PathBuf};

use cudarc::cublas::sys as blas;
use cudarc::cusolver::sys as solver;
use cudarc::cusolvermg::sys as spread;
use sparsum_backend::{Error, Result};

pub fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

pub fn matching(folder: &Path, pattern: &str) -> Vec<PathBuf> {
    let pattern = format!("{}/{pattern}", glob::Pattern::escape(&folder.to_string_lossy()));
    glob::glob(&pattern).into_iter().flatten().flatten().collect()
}

/// The files that match a pattern in toolkits, and in conda and pip environments.
pub fn installed(pattern: &str) -> Vec<PathBuf> {
    let mut prefixes: Vec<PathBuf> = ["CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX", "VIRTUAL_ENV"]
        .into_iter()
        .filter_map(variable)
        .collect();
    // An environment that is only on PATH shows by its `bin` folder.
    let programs = env::var_os("PATH").unwrap_or_default();
    let folders = env::split_paths(&programs).filter(|folder| folder.is_absolute());
    prefixes.extend(folders.filter_map(|folder| Some(folder.parent()?.to_owned())));
    if let Some(home) = variable("HOME") {
        prefixes.push(home.join(".local"));
        prefixes.extend(matching(&home, ".pyenv/versions/*"));
    }
    prefixes.extend(["/usr/local/cuda", "/opt/cuda"].map(PathBuf::from));
    let places = ["lib64", "lib", "targets/*/lib", "lib*/python3*/*-packages/nvidia/*/lib"];
    let found = prefixes
        .iter()
        .flat_map(|prefix| places.map(|place| matching(prefix, &format!("{place}/{pattern}"))));
    found.flatten().collect()
}

/// The file that the process has loaded whose name starts with `stem`.
pub fn loaded_path(stem: &str) -> Option<String> {
    let maps = std::fs::read_to_string("/proc/self/maps").ok()?;
    let line = maps.lines().find(|line| line.contains(&format!("/{stem}.so")))?;
    Some(line[line.find('/')?..].to_owned())
}

/// A library that cudarc calls.
#[derive(Clone, Copy)]
pub enum Library {
    Blas,
    Solver,
    SolverMg,
}

impl Library {
    pub fn name(self) -> &'static str {
        ["cuBLAS", "cuSOLVER", "cuSOLVERMg"][self as usize]
    }

    pub fn stem(self) -> &'static str {
        ["libcublas", "libcusolver", "libcusolverMg"][self as usize]
    }

    /// The file name of the release for a major version of CUDA. cuSOLVER's number lags by one.
    fn file(self, cuda: i32) -> String {
        format!("{}.so.{}", self.stem(), if let Self::Blas = self { cuda } else { cuda - 1 })
    }

    /// Makes the library ready for calls, which would panic without it. cudarc looks on the loader
    /// path alone, but there it also finds what is loaded already.
    pub fn load(self, driver: i32) -> Result<()> {
        // SAFETY: NVIDIA's libraries have no initialisers with preconditions.
        let open = |path: PathBuf| unsafe { libloading::Library::new(path) }.ok();
        let mut files = (12..=(driver / 1000).min(13)).rev().map(|cuda| self.file(cuda));
        let found = files.find_map(|file| {
            open(file.clone().into()).or_else(|| installed(&file).into_iter().find_map(open))
        });
        // SAFETY: as above.
        let is_present = found.map(std::mem::forget).is_some_and(|()| unsafe {
            match self {
                Self::Blas => blas::is_culib_present(),
                Self::Solver => solver::is_culib_present(),
                Self::SolverMg => spread::is_culib_present(),
            }
        });
        is_present.then_some(()).ok_or_else(|| {
            let package = if let Self::Blas = self { "cublas" } else { "cusolver" };
            let suffix = if driver < 13_000 { "-cu12" } else { "" };
            Error::Device(format!(
                "{}, which dense work on a GPU needs, was not found in a version that suits the driver; run 'pip install nvidia-{package}{suffix}', or set CUDA_HOME to a CUDA toolkit",
                self.name()
            ))
        })
    }

    /// Turns one of the library's status codes into an error.
    pub fn check(self, status: impl std::fmt::Debug) -> Result<()> {
        match format!("{status:?}") {
            status if status.ends_with("SUCCESS") => Ok(()),
            status if status.ends_with("ALLOC_FAILED") => Err(crate::driver::out_of_memory("")),
            status => Err(Error::Device(format!(
                "{} failed with {status}; run 'gpucheck info' to see whether it suits the driver",
                self.name()
            ))),
        }
    }
}
