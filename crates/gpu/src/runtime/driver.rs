//! Loads the CUDA driver, calls it, and turns its error codes into advice.

use std::ffi::CStr;
use std::sync::OnceLock;

use cudarc::driver::sys::{self, CUresult::*};
use sparsum_backend::{Error, Result};

use super::library::{Library, call, first_found};
use super::search;

/// The oldest driver that is supported, as CUDA numbers it.
const OLDEST_DRIVER: i32 = 12_000;

const NO_DRIVER: &str =
    "no NVIDIA driver was found (libcuda.so); install one, or use the CPU backend";
const NO_DEVICE: &str = "the NVIDIA driver sees no GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES, or use the CPU backend";

/// An object of the driver or of a library.
pub struct Handle<T>(pub *mut T);

// SAFETY: such an object belongs to a context and not to a thread, and Rust never reads it.
unsafe impl<T> Send for Handle<T> {}
// SAFETY: the driver may be called from several threads at once. The owners of other handles, and
// of graphs, do not share them.
unsafe impl<T> Sync for Handle<T> {}

/// The status of a call into the driver.
macro_rules! status {
    ($name:ident($($argument:expr),* $(,)?)) => {{
        static ADDRESS: std::sync::OnceLock<sparsum_backend::Result<usize>> = std::sync::OnceLock::new();
        let find = || $crate::runtime::driver::library()?.address(stringify!($name));
        $crate::runtime::library::call!(@at ADDRESS.get_or_init(find).clone(), cudarc::driver::sys, $name($($argument),*))
    }};
}

/// Calls the driver: `cu!(cuInit(0))?`.
macro_rules! cu {
    ($($call:tt)*) => {
        $crate::runtime::driver::status!($($call)*).and_then($crate::runtime::driver::check)
    };
}
pub(crate) use {cu, status};

/// The first driver that is no stub. There is one for the whole process.
pub fn library() -> Result<&'static Library> {
    static DRIVER: OnceLock<Result<Library>> = OnceLock::new();
    let try_one = |path: std::path::PathBuf| {
        // Container images hold empty files in the driver's place.
        let Ok(Some(library)) = Library::open(&path) else { return Ok(None) };
        // SAFETY: the call has no preconditions.
        let status = unsafe { call!(library, sys::cuInit(0)) }?;
        Ok((status != CUDA_ERROR_STUB_LIBRARY as u32).then_some(library))
    };
    let find = || {
        let names = [["libcuda.so.1".to_owned()], ["libcuda.so".to_owned()]];
        let candidates = names.iter().flat_map(|name| search::candidates(name));
        first_found(candidates.map(try_one))?.ok_or_else(|| Error::Device(NO_DRIVER.into()))
    };
    DRIVER.get_or_init(find).as_ref().map_err(Error::clone)
}

/// The newest CUDA that the driver supports, as in 12040 for 12.4.
pub fn version() -> Result<i32> {
    let mut version = 0;
    // SAFETY: the call fills one integer.
    unsafe { cu!(cuDriverGetVersion(&mut version)) }.map(|()| version)
}

/// Starts the driver, and returns the number of devices.
pub fn start() -> Result<usize> {
    // SAFETY: the call has no preconditions.
    unsafe { cu!(cuInit(0)) }?;
    let (version, mut count) = (version()?, 0);
    if version < OLDEST_DRIVER {
        let version = version_name(version);
        return Err(Error::Device(format!(
            "the NVIDIA driver supports CUDA {version}; update it to one for CUDA 12 or later"
        )));
    }
    // SAFETY: the call fills one integer.
    unsafe { cu!(cuDeviceGetCount(&mut count)) }.map(|()| count as usize)
}

pub fn version_name(version: i32) -> String {
    format!("{}.{}", version / 1000, version % 1000 / 10)
}

pub fn no_device() -> Error {
    Error::Device(NO_DEVICE.into())
}

/// Whether the error only says that this machine has no GPU.
pub fn means_no_gpu(error: &Error) -> bool {
    matches!(error, Error::Device(message) if message == NO_DRIVER || message == NO_DEVICE)
}

pub fn check(status: u32) -> Result<()> {
    let is = |codes: &[sys::CUresult]| codes.iter().any(|&code| code as u32 == status);
    Err(if is(&[CUDA_SUCCESS]) {
        return Ok(());
    } else if is(&[CUDA_ERROR_OUT_OF_MEMORY]) {
        out_of_memory("")
    } else if is(&[CUDA_ERROR_NO_DEVICE]) {
        no_device()
    } else if is(&[
        CUDA_ERROR_UNSUPPORTED_PTX_VERSION,
        CUDA_ERROR_INVALID_IMAGE,
        CUDA_ERROR_NO_BINARY_FOR_GPU,
    ]) {
        Error::Device(format!(
            "the NVIDIA driver is too old for the kernels that NVRTC made (error {status}); update the driver, or install an NVRTC that is no newer than the CUDA version in nvidia-smi"
        ))
    } else if is(&[CUDA_ERROR_SYSTEM_DRIVER_MISMATCH, CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE]) {
        Error::Device(format!(
            "libcuda does not match the NVIDIA kernel module (error {status}); reboot after a driver update, or take the compat folder out of LD_LIBRARY_PATH"
        ))
    } else if is(&[CUDA_ERROR_DEVICE_UNAVAILABLE]) {
        Error::Device(
            "the GPU is held by another process; wait for it, or choose another device".into(),
        )
    } else if is(&[CUDA_ERROR_NOT_INITIALIZED]) {
        Error::Device(
            "the NVIDIA driver did not start (error 3); a process that was forked after its parent used a GPU cannot use one".into(),
        )
    } else {
        Error::Device(format!(
            "the GPU failed with {} (error {status}); check it with nvidia-smi, or use the CPU backend",
            name_of(status).unwrap_or_else(|| "an unknown error".into())
        ))
    })
}

fn name_of(status: u32) -> Option<String> {
    // The status may be none of cudarc's enumeration, so the declaration takes a number.
    type GetName = unsafe extern "C" fn(u32, *mut *const std::ffi::c_char) -> u32;
    let (address, mut name) = (library().ok()?.address("cuGetErrorName").ok()?, std::ptr::null());
    // SAFETY: that is the function's type, and it gives a static string or null.
    unsafe {
        std::mem::transmute::<usize, GetName>(address)(status, &mut name);
        (!name.is_null()).then(|| CStr::from_ptr(name).to_string_lossy().into())
    }
}

pub fn out_of_memory(details: &str) -> Error {
    Error::OutOfMemory(format!(
        "the GPU is out of memory{details}; stop other programs on it, choose a larger device, or use the CPU backend"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_common_failure_says_what_to_do() {
        let error = |code: sys::CUresult| check(code as u32).unwrap_err();
        let too_old = error(CUDA_ERROR_UNSUPPORTED_PTX_VERSION).to_string();
        assert!(too_old.contains("(error 222); update the driver"));
        assert!(error(CUDA_ERROR_NO_DEVICE).to_string().contains("CUDA_VISIBLE_DEVICES"));
        assert!(matches!(error(CUDA_ERROR_OUT_OF_MEMORY), Error::OutOfMemory(_)));
        assert!(means_no_gpu(&error(CUDA_ERROR_NO_DEVICE)));
        assert!(!means_no_gpu(&error(CUDA_ERROR_ILLEGAL_ADDRESS)));
        assert!(check(54321).unwrap_err().to_string().contains("an unknown error (error 54321)"));
    }
}
