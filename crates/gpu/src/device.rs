//! One card: its context and its loaded kernels.

use std::collections::HashMap;
use std::ffi::{CStr, CString};
use std::ptr::null_mut;
use std::sync::Mutex;

use cudarc::driver::sys::{self, CUdevice_attribute as Attribute};
use sparsum_backend::{Error, Result};

use crate::cache::Cache;
use crate::driver::{self, check};
use crate::nvrtc::Nvrtc;
use crate::sources::Unit;
use crate::transfer::Staging;

/// An open GPU. Opening takes a few tenths of a second, so it may be done on another thread.
pub struct Device {
    handle: sys::CUdevice,
    pub(crate) context: sys::CUcontext,
    name: String,
    pub(crate) driver: i32,
    pub(crate) architecture: i32,
    modules: HashMap<Unit, sys::CUmodule>,
    pub(crate) multiprocessors: usize,
    pub(crate) has_pools: bool,
    pub(crate) staging: Staging,
}

// SAFETY: the driver's handles belong to the context, not to a thread.
unsafe impl Send for Device {}

impl Device {
    /// Opens a card by its number, and loads the kernels for real systems.
    pub fn open(ordinal: usize) -> Result<Self> {
        let mut device = Self::open_bare(ordinal)?;
        device.load(Unit::all(false)).map(|()| device)
    }

    /// Opens a card with no kernels; each is loaded when it is first needed.
    pub(crate) fn open_bare(ordinal: usize) -> Result<Self> {
        let (driver, count) = driver::start()?;
        if count == 0 {
            check(sys::CUresult::CUDA_ERROR_NO_DEVICE)?;
        }
        if ordinal >= count {
            return Err(Error::Device(format!(
                "there is no GPU {ordinal}; choose a device from 0 to {}",
                count - 1
            )));
        }
        let (mut handle, mut name) = (0, [0u8; 256]);
        // SAFETY: the calls fill the places given, within their lengths.
        unsafe {
            check(sys::cuDeviceGet(&mut handle, ordinal as i32))?;
            check(sys::cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as i32 - 1, handle))?;
        }
        let attribute = |attribute| {
            let mut value = 0;
            // SAFETY: the call fills one integer.
            check(unsafe { sys::cuDeviceGetAttribute(&mut value, attribute, handle) })
                .map(|()| value)
        };
        let architecture = 10 * attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
            + attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        let mut device = Self {
            handle,
            context: null_mut(),
            name: CStr::from_bytes_until_nul(&name)
                .map(|name| name.to_string_lossy().into())
                .unwrap_or_default(),
            driver,
            architecture,
            modules: HashMap::new(),
            multiprocessors: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?
                as usize,
            has_pools: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)? != 0,
            staging: Staging::default(),
        };
        // SAFETY: the call fills one handle, which `drop` releases.
        check(unsafe { sys::cuDevicePrimaryCtxRetain(&mut device.context, handle) })?;
        device.bind()?;
        device.staging.allocate()?;
        Ok(device)
    }

    /// Whether an error of [`Device::open`] only says that the machine has no GPU.
    #[doc(hidden)]
    pub fn is_absent(error: &Error) -> bool {
        driver::means_no_gpu(error)
    }

    /// The card's product name.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn handle(&self) -> sys::CUdevice {
        self.handle
    }

    /// The name by which NVML knows the card, whose numbers for cards may differ from CUDA's.
    pub(crate) fn uuid(&self) -> Result<String> {
        let mut uuid = sys::CUuuid { bytes: [0; 16] };
        // SAFETY: the call fills one identifier.
        check(unsafe { sys::cuDeviceGetUuid_v2(&mut uuid, self.handle) })?;
        let digits = |(place, byte): (usize, &std::ffi::c_char)| {
            format!("{}{byte:02x}", if matches!(place, 0 | 4 | 6 | 8 | 10) { "-" } else { "" })
        };
        Ok(format!("GPU{}", uuid.bytes.iter().enumerate().map(digits).collect::<String>()))
    }

    /// Makes this card the one that the calling thread talks to.
    pub(crate) fn bind(&self) -> Result<()> {
        // SAFETY: the context lives as long as `self`.
        check(unsafe { sys::cuCtxSetCurrent(self.context) })
    }

    /// Loads units from the cache, compiling those that are not in it.
    pub(crate) fn load(&mut self, mut units: Vec<Unit>) -> Result<()> {
        self.bind()?;
        let cache = Cache::new(self.driver, self.architecture);
        units.retain(|&unit| {
            !self.modules.contains_key(&unit)
                && cache.load(unit).is_none_or(|code| self.load_code(unit, &code).is_err())
        });
        if !units.is_empty() {
            for (unit, code) in
                compile(&Nvrtc::find(self.driver, self.architecture)?, units, self.architecture)?
            {
                self.load_code(unit, &code)?;
                cache.store(unit, &code);
            }
        }
        Ok(())
    }

    pub(crate) fn load_code(&mut self, unit: Unit, code: &[u8]) -> Result<()> {
        let mut module = null_mut();
        // SAFETY: the code is NVRTC's whole output.
        check(unsafe { sys::cuModuleLoadData(&mut module, code.as_ptr().cast()) })?;
        self.modules.insert(unit, module);
        Ok(())
    }

    pub(crate) fn function(&mut self, unit: Unit, name: &str) -> Result<sys::CUfunction> {
        if !self.modules.contains_key(&unit) {
            self.load(vec![unit])?;
        }
        let (name, mut function) = (CString::new(name).expect("a name holds no NUL"), null_mut());
        // SAFETY: the module is loaded, and the call fills one handle.
        check(unsafe {
            sys::cuModuleGetFunction(&mut function, self.modules[&unit], name.as_ptr())
        })?;
        Ok(function)
    }
}

/// Compiles on threads of its own, since the pool may be busy reading the matrix.
fn compile(nvrtc: &Nvrtc, units: Vec<Unit>, architecture: i32) -> Result<Vec<(Unit, Vec<u8>)>> {
    let threads = rayon::current_num_threads().min(units.len());
    let queue = Mutex::new(units.into_iter());
    let next = || queue.lock().ok()?.next();
    let work = || {
        std::iter::from_fn(next)
            .map(|unit| Ok((unit, nvrtc.compile(unit, architecture)?.0)))
            .collect::<Vec<_>>()
    };
    std::thread::scope(|scope| {
        let workers: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
        workers
            .into_iter()
            .flat_map(|worker| worker.join().expect("compiling does not panic"))
            .collect()
    })
}

impl Drop for Device {
    fn drop(&mut self) {
        if !self.context.is_null() && self.bind().is_ok() {
            self.staging.free();
            // SAFETY: nothing uses the modules or the context any more.
            unsafe {
                self.modules.values().for_each(|&module| _ = sys::cuModuleUnload(module));
                sys::cuDevicePrimaryCtxRelease_v2(self.handle);
            }
        }
    }
}
