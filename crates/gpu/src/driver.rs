//! Loads the CUDA driver, and turns its error codes into advice.

use cudarc::driver::sys::{self, CUresult};
use sparsum_backend::{Error, Result};

/// The oldest driver that is supported, as CUDA numbers it.
const OLDEST_DRIVER: i32 = 12_000;

pub const NO_DRIVER: &str =
    "no NVIDIA driver was found (libcuda.so); install one, or use the CPU backend";
const NO_DEVICE: &str = "the NVIDIA driver sees no GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES, or use the CPU backend";

/// Starts the driver, and returns its CUDA version and the number of devices.
pub fn start() -> Result<(i32, usize)> {
    let (mut version, mut count) = (0, 0);
    // SAFETY: the library is present before any call into it, and the calls fill two integers.
    unsafe {
        if !sys::is_culib_present() {
            return Err(Error::Device(NO_DRIVER.into()));
        }
        check(sys::cuInit(0))?;
        check(sys::cuDriverGetVersion(&mut version))?;
        check(sys::cuDeviceGetCount(&mut count))?;
    }
    if version < OLDEST_DRIVER {
        let version = version_name(version);
        return Err(Error::Device(format!(
            "the NVIDIA driver supports CUDA {version}; update it to one for CUDA 12 or later"
        )));
    }
    Ok((version, count as usize))
}

pub fn version_name(version: i32) -> String {
    format!("{}.{}", version / 1000, version % 1000 / 10)
}

/// Whether the error only says that this machine has no GPU.
pub fn means_no_gpu(error: &Error) -> bool {
    matches!(error, Error::Device(message) if message == NO_DRIVER || message == NO_DEVICE)
}

pub fn check(code: CUresult) -> Result<()> {
    use CUresult::*;
    Err(Error::Device(match code {
        CUDA_SUCCESS => return Ok(()),
        CUDA_ERROR_OUT_OF_MEMORY => return Err(out_of_memory("")),
        CUDA_ERROR_NO_DEVICE => NO_DEVICE.into(),
        CUDA_ERROR_STUB_LIBRARY => NO_DRIVER.into(),
        CUDA_ERROR_UNSUPPORTED_PTX_VERSION
        | CUDA_ERROR_INVALID_IMAGE
        | CUDA_ERROR_NO_BINARY_FOR_GPU => format!(
            "the NVIDIA driver is too old for the kernels that NVRTC made (error {}); update the driver, or install an NVRTC that is no newer than the CUDA version in nvidia-smi",
            code as i32
        ),
        CUDA_ERROR_SYSTEM_DRIVER_MISMATCH | CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE => format!(
            "libcuda does not match the NVIDIA kernel module (error {}); reboot after a driver update, or take the compat folder out of LD_LIBRARY_PATH",
            code as i32
        ),
        CUDA_ERROR_DEVICE_UNAVAILABLE => {
            "the GPU is held by another process; wait for it, or choose another device".into()
        }
        _ => format!(
            "the GPU failed with {code:?} (error {}); check it with nvidia-smi, or use the CPU backend",
            code as i32
        ),
    }))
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
        let message = |code| check(code).unwrap_err().to_string();
        assert!(
            message(CUresult::CUDA_ERROR_UNSUPPORTED_PTX_VERSION)
                .contains("(error 222); update the driver")
        );
        assert!(message(CUresult::CUDA_ERROR_NO_DEVICE).contains("CUDA_VISIBLE_DEVICES"));
        assert!(matches!(check(CUresult::CUDA_ERROR_OUT_OF_MEMORY), Err(Error::OutOfMemory(_))));
        assert!(means_no_gpu(&check(CUresult::CUDA_ERROR_STUB_LIBRARY).unwrap_err()));
        assert!(!means_no_gpu(&check(CUresult::CUDA_ERROR_ILLEGAL_ADDRESS).unwrap_err()));
    }
}
