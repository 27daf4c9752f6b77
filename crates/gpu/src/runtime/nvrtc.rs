//! Finds NVIDIA's run-time compiler and makes machine code with it.
//!
//! The output is CUBIN, not PTX: any driver of the same major version loads that.

use std::ffi::CString;
use std::path::{Path, PathBuf};
use std::ptr::{null, null_mut};

use cudarc::nvrtc::sys;
use sparsum_backend::{Error, Result};

use super::driver::version_name;
use super::library::{Library, call, first_found};
use super::properties::{NEWEST_RELEASE, OLDEST_RELEASE, Target};
use super::search;
use super::sources::Unit;

/// Names one library, or one folder, to be used instead of searching.
const OVERRIDE: &str = "SPARSUM_NVRTC";

pub struct Nvrtc {
    pub library: Library,
    /// NVRTC opens these by name alone, so it gets the right ones only if they are loaded already.
    pub builtins: Option<Library>,
    pub version: i32,
}

/// Calls NVRTC, and fails unless that succeeds.
macro_rules! nvrtc {
    ($library:expr, $name:ident $arguments:tt) => {
        call!($library, sys::$name $arguments).and_then(|status| match status {
            0 => Ok(()),
            _ => Err(Error::Device(format!(
                "{} failed in {} (error {status})",
                $library.path.display(),
                stringify!($name)
            ))),
        })
    };
}

impl Nvrtc {
    /// The first NVRTC that knows the card and is not too new for the driver.
    pub fn find(target: Target) -> Result<Self> {
        // Those that are too new are looked at too, to tell the user why they do not serve.
        let releases = (OLDEST_RELEASE..=NEWEST_RELEASE.max(target.driver / 1000)).rev();
        let files: Vec<_> = releases.map(|release| format!("libnvrtc.so.{release}")).collect();
        let try_one = |path: PathBuf| {
            Library::open(&path)?.map(|library| Self::suiting(library, target)).transpose()
        };
        let found = match search::variable(OVERRIDE) {
            Some(path) if path.is_dir() => {
                first_found(search::within(vec![path], &files).map(try_one))
            }
            Some(path) if path.is_file() => try_one(Path::new(".").join(path)),
            Some(name) => try_one(name),
            None => first_found(search::candidates(&files).map(try_one)),
        };
        let fault = match found {
            Ok(Some(nvrtc)) => return Ok(nvrtc),
            Ok(None) => "NVRTC, which compiles the GPU kernels, was not found".into(),
            Err(objection) => objection.to_string(),
        };
        Err(Error::Device(format!(
            "{fault}; run {}, or set CUDA_HOME to a CUDA toolkit or {OVERRIDE} to the library",
            target.pip_install("cuda-nvrtc")
        )))
    }

    fn suiting(library: Library, Target { driver, architecture }: Target) -> Result<Self> {
        let (mut major, mut minor, mut count) = (0, 0, 0);
        // SAFETY: the call fills two integers.
        unsafe { nvrtc!(library, nvrtcVersion(&mut major, &mut minor)) }?;
        let name = format!("NVRTC {major}.{minor} ({})", library.path.display());
        if major > driver / 1000 {
            let driver = version_name(driver);
            return Err(Error::Device(format!(
                "the NVIDIA driver (CUDA {driver}) is too old for {name}"
            )));
        }
        // SAFETY: the second call fills as many integers as the first one counted.
        let known = unsafe {
            nvrtc!(library, nvrtcGetNumSupportedArchs(&mut count))?;
            let mut known = vec![0; count.max(0) as usize];
            nvrtc!(library, nvrtcGetSupportedArchs(known.as_mut_ptr())).map(|()| known)?
        };
        if !known.contains(&architecture) {
            return Err(Error::Device(format!(
                "{name} cannot compile for this GPU (sm_{architecture})"
            )));
        }
        let builtins = format!("libnvrtc-builtins.so.{major}.{minor}");
        let builtins = Library::companion(&library.path, &builtins);
        Ok(Self { library, builtins, version: 1000 * major + 10 * minor })
    }

    /// The machine code of one unit, and the compiler's warnings.
    pub fn compile(&self, unit: Unit, architecture: i32) -> Result<(Vec<u8>, String)> {
        let text = |text: String| CString::new(text).expect("sources and options hold no NUL");
        let (source, name) = (text(unit.source()), text(unit.name().into()));
        let (source, name) = (source.as_ptr(), name.as_ptr());
        let options =
            [text(format!("--gpu-architecture=sm_{architecture}")), text("--std=c++17".into())];
        let options = options.each_ref().map(|option| option.as_ptr());
        let (library, mut program, mut size) = (&self.library, null_mut(), 0);
        // SAFETY: the strings outlive the program, and each buffer has the size that NVRTC gave.
        let (code, log) = unsafe {
            nvrtc!(library, nvrtcCreateProgram(&mut program, source, name, 0, null(), null()))?;
            let code = nvrtc!(library, nvrtcCompileProgram(program, 2, options.as_ptr()));
            let code = code.and_then(|()| {
                nvrtc!(library, nvrtcGetCUBINSize(program, &mut size))?;
                let mut code = vec![0u8; size];
                nvrtc!(library, nvrtcGetCUBIN(program, code.as_mut_ptr().cast())).map(|()| code)
            });
            let log = nvrtc!(library, nvrtcGetProgramLogSize(program, &mut size)).and_then(|()| {
                let mut log = vec![0u8; size + 1];
                nvrtc!(library, nvrtcGetProgramLog(program, log.as_mut_ptr().cast())).map(|()| log)
            });
            nvrtc!(library, nvrtcDestroyProgram(&mut program))?;
            (code, log?)
        };
        let log = String::from_utf8_lossy(&log).trim_matches(['\0', '\n']).to_owned();
        match code {
            Ok(code) => Ok((code, log)),
            Err(error) => Err(Error::Device(format!(
                "NVRTC {} could not compile {}; reinstall it, or report this: {error}: {log}",
                version_name(self.version),
                unit.name()
            ))),
        }
    }
}

#[cfg(test)]
mod tests {
    use rayon::prelude::*;

    use super::*;

    #[test]
    #[ignore = "needs NVRTC"]
    fn nvrtc_compiles_every_variant_without_warnings() {
        for architecture in [75, 80, 90] {
            let nvrtc = Nvrtc::find(Target { driver: 13_000, architecture }).unwrap();
            [
                Unit::all(false),
                Unit::all(true),
                Unit::ON_DEMAND.to_vec(),
                Unit::of_single_factors(),
            ]
            .concat()
            .into_par_iter()
            .for_each(|unit| {
                let (code, log) = nvrtc
                    .compile(unit, architecture)
                    .unwrap_or_else(|error| panic!("{unit:?}: {error}"));
                assert!(code.starts_with(b"\x7fELF"), "{unit:?}");
                assert!(log.is_empty(), "{unit:?}: {log}");
            });
        }
    }

    #[test]
    #[ignore = "needs NVRTC"]
    fn nvrtc_that_does_not_fit_is_explained() {
        let message = |driver, architecture| {
            Nvrtc::find(Target { driver, architecture }).err().unwrap().to_string()
        };
        assert!(message(11_080, 90).contains("(CUDA 11.8) is too old for NVRTC"));
        assert!(message(13_000, 7).contains("cannot compile for this GPU (sm_7)"));
    }
}
