//! The libraries of dense work, all from one release of CUDA. No sparse solve loads them.

use std::path::PathBuf;

use cudarc::{cublas::sys as blas, cusolver::sys as solver};
use sparsum_backend::{Error, Result};

use super::driver::out_of_memory;
use super::library::{Library, call, first_found};
use super::properties::{OLDEST_RELEASE, Target};
use super::search;

/// cuBLAS, and what goes with it.
pub struct Toolkit {
    target: Target,
    release: i32,
    pub blas: Library,
    /// cuBLASLt, which cuBLAS calls.
    pub blas_lt: Option<Library>,
    pub solver: Result<Library>,
}

/// One of the libraries that we call.
#[derive(Clone, Copy)]
pub enum Part {
    Blas,
    Solver,
    SolverMg,
}

impl Part {
    pub fn name(self) -> &'static str {
        ["cuBLAS", "cuSOLVER", "cuSOLVERMg"][self as usize]
    }

    /// The file of a release. cuSOLVER's number lags by one.
    fn file(self, release: i32) -> [String; 1] {
        [match self {
            Self::Blas => format!("libcublas.so.{release}"),
            Self::Solver => format!("libcusolver.so.{}", release - 1),
            Self::SolverMg => format!("libcusolverMg.so.{}", release - 1),
        }]
    }

    /// The outcome of a search, with the remedy if it failed.
    pub fn required<T>(self, found: Result<Option<T>>, target: Target) -> Result<T> {
        let fault = match found {
            Ok(Some(found)) => return Ok(found),
            Ok(None) => "was not found in a version that suits the driver and the card".into(),
            Err(objection) => format!("cannot be used: {objection}"),
        };
        Err(Error::Device(format!(
            "{}, which dense work on a GPU needs, {fault}; run {}, or set CUDA_HOME to a CUDA toolkit",
            self.name(),
            target.pip_install(if let Self::Blas = self { "cublas" } else { "cusolver" })
        )))
    }

    /// Turns one of the library's status codes into an error.
    pub fn check(self, status: u32) -> Result<()> {
        let lacks_memory = match self {
            Self::Blas => blas::cublasStatus_t::CUBLAS_STATUS_ALLOC_FAILED as u32,
            _ => solver::cusolverStatus_t::CUSOLVER_STATUS_ALLOC_FAILED as u32,
        };
        match status {
            0 => Ok(()),
            _ if status == lacks_memory => Err(out_of_memory("")),
            _ => Err(Error::Device(format!(
                "{} failed with status {status}; run 'gpucheck info' to see whether it suits the driver",
                self.name()
            ))),
        }
    }
}

impl Toolkit {
    /// The newest release that suits the target and has cuSOLVER, or else that has cuBLAS.
    pub fn find(target: Target) -> Result<Self> {
        let mut partial = None;
        let whole = |release| {
            let found = Self::of_release(target, release)?;
            if found.as_ref().is_some_and(|toolkit| toolkit.solver.is_ok()) {
                return Ok(found);
            }
            partial = partial.take().or(found);
            Ok(None)
        };
        let found = match first_found((OLDEST_RELEASE..=target.release()).rev().map(whole)) {
            Ok(None) | Err(_) if partial.is_some() => Ok(partial),
            found => found,
        };
        let toolkit = Part::Blas.required(found, target)?;
        [&toolkit.blas].into_iter().chain(&toolkit.solver).for_each(Library::keep_loaded);
        Ok(toolkit)
    }

    fn of_release(target: Target, release: i32) -> Result<Option<Self>> {
        let lt_file = format!("libcublasLt.so.{release}");
        let with_lt = |path: PathBuf| {
            // The loader path would win over the folder of cuBLAS, and may hold another update.
            let early = path.canonicalize().ok().map(|file| Library::companion(&file, &lt_file));
            let Some(blas) = Library::open(&path)? else { return Ok(None) };
            let major = blas_version(&blas)?[0];
            if major != release {
                let path = blas.path.display();
                return Err(Error::Device(format!("{path} is version {major}, not {release}")));
            }
            let blas_lt = early.flatten().or_else(|| Library::companion(&blas.path, &lt_file));
            Ok(Some((blas, blas_lt)))
        };
        let found = first_found(search::candidates(&Part::Blas.file(release)).map(with_lt))?;
        Ok(found.map(|(blas, blas_lt)| {
            let solver =
                sought(Part::Solver, &blas, release, |found| solver_version(found).map(drop));
            Self { target, release, solver: Part::Solver.required(solver, target), blas, blas_lt }
        }))
    }

    pub fn solver(&self) -> Result<&Library> {
        self.solver.as_ref().map_err(Error::clone)
    }

    pub fn solver_mg(&self) -> Result<Library> {
        let beside = self.solver.as_ref().unwrap_or(&self.blas);
        let found = sought(Part::SolverMg, beside, self.release, |_| Ok(()));
        Part::SolverMg.required(found, self.target).inspect(Library::keep_loaded)
    }
}

/// The first library that passes `test`, with a preference for the folder of one that it works with.
fn sought(
    part: Part,
    beside: &Library,
    release: i32,
    test: impl Fn(&Library) -> Result<()>,
) -> Result<Option<Library>> {
    let try_one =
        |path: PathBuf| Library::open(&path)?.map(|found| test(&found).map(|()| found)).transpose();
    first_found(search::candidates_beside(&beside.path, &part.file(release)).map(try_one))
}

macro_rules! version {
    ($library:expr, $sys:ident::$function:ident) => {{
        use $sys::libraryPropertyType::*;
        let mut version = [0; 3];
        for (number, which) in version.iter_mut().zip([MAJOR_VERSION, MINOR_VERSION, PATCH_LEVEL]) {
            // SAFETY: the call fills one integer.
            let status = unsafe { call!($library, $sys::$function(which, number)) }?;
            if status != 0 {
                return Err(Error::Device(format!("{} is a stub", $library.path.display())));
            }
        }
        Ok(version)
    }};
}

pub fn blas_version(library: &Library) -> Result<[i32; 3]> {
    version!(library, blas::cublasGetProperty)
}

pub fn solver_version(library: &Library) -> Result<[i32; 3]> {
    version!(library, solver::cusolverGetProperty)
}
