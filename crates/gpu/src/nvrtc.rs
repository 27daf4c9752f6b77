//! Finds NVIDIA's run-time compiler and makes machine code with it.
//!
//! The library is loaded here rather than by cudarc, which looks on the loader path alone. The
//! output is CUBIN, not PTX: any driver of the same major version loads that.

use std::ffi::{CString, c_char, c_int, c_void};
use std::path::{Path, PathBuf};
use std::ptr::null;

use libloading::Library;
use sparsum_backend::{Error, Result};

use crate::driver::version_name;
use crate::libraries::{installed, matching, variable};
use crate::sources::Unit;

/// Names one library, or one folder, to be used instead of searching.
const OVERRIDE: &str = "SPARSUM_NVRTC";

type Program = *mut c_void;

pub struct Nvrtc {
    library: Library,
    _builtins: Vec<Library>,
}

/// Calls an NVRTC function. The argument types must be those of its C declaration.
macro_rules! call {
    ($nvrtc:expr, $name:literal, $($argument:expr => $type:ty),*) => {
        match $nvrtc.library.get::<unsafe extern "C" fn($($type),*) -> c_int>($name) {
            Ok(function) => function($($argument),*) == 0,
            Err(_) => false,
        }
    };
}

impl Nvrtc {
    /// The first NVRTC that knows the architecture and is not too new for the driver.
    pub fn find(driver: i32, architecture: i32) -> Result<Self> {
        let mut rejected = None;
        for (path, nvrtc) in
            candidates().into_iter().filter_map(|path| Self::load(&path).map(|found| (path, found)))
        {
            let (version, path) = (nvrtc.version(), path.display());
            let fault = if version / 1000 > driver / 1000 {
                format!(
                    "the NVIDIA driver (CUDA {}) is too old for NVRTC {} ({path}); update the driver, or",
                    version_name(driver),
                    version_name(version)
                )
            } else if !nvrtc.architectures().contains(&architecture) {
                format!(
                    "NVRTC {} ({path}) cannot compile for this GPU (sm_{architecture}); for one that can,",
                    version_name(version)
                )
            } else {
                return Ok(nvrtc);
            };
            rejected.get_or_insert(fault);
        }
        let missing = "NVRTC, which compiles the GPU kernels, was not found;";
        let package = if driver < 13_000 || architecture < 75 {
            "nvidia-cuda-nvrtc-cu12"
        } else {
            "nvidia-cuda-nvrtc"
        };
        Err(Error::Device(format!(
            "{} run 'pip install {package}', or set CUDA_HOME to a CUDA toolkit or {OVERRIDE} to the library",
            rejected.as_deref().unwrap_or(missing)
        )))
    }

    fn load(path: &Path) -> Option<Self> {
        // NVRTC opens its built-ins by name alone, which works only if they are loaded already.
        let folder = path.parent().filter(|_| path.is_absolute() || path.exists());
        let builtins =
            folder.map(|folder| matching(folder, "libnvrtc-builtins.so.*")).unwrap_or_default();
        // SAFETY: NVIDIA's libraries have no initialisers with preconditions.
        unsafe {
            let _builtins = builtins.iter().filter_map(|path| Library::new(path).ok()).collect();
            Some(Self { library: Library::new(path).ok()?, _builtins })
        }
    }

    /// The first NVRTC that loads, whatever it can compile for.
    pub fn any() -> Option<Self> {
        candidates().iter().find_map(|path| Self::load(path))
    }

    pub fn version(&self) -> i32 {
        let (mut major, mut minor) = (0, 0);
        // SAFETY: the call fills two integers.
        unsafe { call!(self, "nvrtcVersion", &mut major => *mut c_int, &mut minor => *mut c_int) };
        1000 * major + 10 * minor
    }

    fn architectures(&self) -> Vec<i32> {
        let mut count = 0;
        // SAFETY: the second call fills as many integers as the first one counted.
        unsafe {
            call!(self, "nvrtcGetNumSupportedArchs", &mut count => *mut c_int);
            let mut architectures = vec![0; count as usize];
            call!(self, "nvrtcGetSupportedArchs", architectures.as_mut_ptr() => *mut c_int);
            architectures
        }
    }

    /// The machine code of one unit, and the compiler's warnings.
    pub fn compile(&self, unit: Unit, architecture: i32) -> Result<(Vec<u8>, String)> {
        let text = |text: String| CString::new(text).expect("sources and options hold no NUL");
        let (source, name) = (text(unit.source()), text(unit.name().into()));
        let options =
            [text(format!("--gpu-architecture=sm_{architecture}")), text("--std=c++17".into())];
        let options = options.each_ref().map(|option| option.as_ptr());
        let mut program: Program = std::ptr::null_mut();
        let (mut log_size, mut code_size) = (0, 0);
        // SAFETY: the strings outlive the program, and each buffer has the size that NVRTC gave.
        let (compiled, log, code) = unsafe {
            let compiled = call!(self, "nvrtcCreateProgram", &mut program => *mut Program, source.as_ptr() => *const c_char,
                name.as_ptr() => *const c_char, 0 => c_int, null() => *const c_void, null() => *const c_void)
                && call!(self, "nvrtcCompileProgram", program => Program, 2 => c_int, options.as_ptr() => *const *const c_char)
                && call!(self, "nvrtcGetCUBINSize", program => Program, &mut code_size => *mut usize);
            call!(self, "nvrtcGetProgramLogSize", program => Program, &mut log_size => *mut usize);
            let (mut log, mut code) = (vec![0u8; log_size + 1], vec![0u8; code_size]);
            call!(self, "nvrtcGetProgramLog", program => Program, log.as_mut_ptr() => *mut u8);
            let compiled = compiled
                && call!(self, "nvrtcGetCUBIN", program => Program, code.as_mut_ptr() => *mut u8);
            call!(self, "nvrtcDestroyProgram", &mut program => *mut Program);
            (compiled, log, code)
        };
        let log = String::from_utf8_lossy(&log).trim_matches(['\0', '\n']).to_owned();
        if !compiled {
            let (name, version) = (unit.name(), version_name(self.version()));
            return Err(Error::Device(format!(
                "NVRTC {version} could not compile {name}; reinstall it, or report this:\n{log}"
            )));
        }
        Ok((code, log))
    }
}

/// The loader path, toolkits, and then conda and pip environments.
fn candidates() -> Vec<PathBuf> {
    const LIBRARY: &str = "libnvrtc.so.[0-9][0-9]";
    if let Some(path) = variable(OVERRIDE) {
        return if path.is_dir() { matching(&path, LIBRARY) } else { vec![path] };
    }
    let by_name = ["libnvrtc.so.13", "libnvrtc.so.12"].map(PathBuf::from);
    by_name.into_iter().chain(installed(LIBRARY)).collect()
}

#[cfg(test)]
mod tests {
    use rayon::prelude::*;

    use super::*;

    #[test]
    #[ignore = "needs NVRTC"]
    fn nvrtc_compiles_every_variant_without_warnings() {
        for architecture in [75, 90] {
            let nvrtc = Nvrtc::find(i32::MAX, architecture).unwrap();
            [Unit::all(false), Unit::all(true), Unit::ON_DEMAND.to_vec()]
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
        let message =
            |driver, architecture| Nvrtc::find(driver, architecture).err().unwrap().to_string();
        assert!(message(11_080, 90).contains("(CUDA 11.8) is too old for NVRTC"));
        assert!(message(i32::MAX, 7).contains("cannot compile for this GPU (sm_7)"));
    }
}
