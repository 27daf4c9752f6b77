//! A card's primary context, which we share with the CUDA runtime and so with the rest of the
//! process. It is current only for the length of a call.

use std::ptr::null_mut;

use cudarc::driver::sys;
use sparsum_backend::Result;

use super::driver::{Handle, cu};

pub struct Context {
    device: sys::CUdevice,
    pub handle: Handle<sys::CUctx_st>,
}

/// While this lives, the thread talks to the card. It then gets back the context that it had.
#[must_use]
pub struct Current {
    previous: sys::CUcontext,
}

impl Context {
    pub fn retain(device: sys::CUdevice) -> Result<Self> {
        let mut handle = null_mut();
        // SAFETY: the call fills one handle, which `drop` releases.
        unsafe { cu!(cuDevicePrimaryCtxRetain(&mut handle, device)) }?;
        Ok(Self { device, handle: Handle(handle) })
    }

    pub fn enter(&self) -> Result<Current> {
        let mut previous = null_mut();
        // SAFETY: the first call fills one handle, and the context lives as long as `self`.
        unsafe {
            cu!(cuCtxGetCurrent(&mut previous))?;
            cu!(cuCtxSetCurrent(self.handle.0))?;
        }
        Ok(Current { previous })
    }

    /// Gives something back to the driver. Nobody could act on a failure of that.
    pub fn release(&self, work: impl FnOnce() -> Result<()>) {
        _ = self.enter().and_then(|_current| work());
    }
}

impl Drop for Current {
    fn drop(&mut self) {
        // SAFETY: the context was current on this thread, or is null.
        _ = unsafe { cu!(cuCtxSetCurrent(self.previous)) };
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: whatever was made in the context holds it, and so is gone.
        _ = unsafe { cu!(cuDevicePrimaryCtxRelease_v2(self.device)) };
    }
}
