//! What the driver tells of a card without opening it.

use std::ffi::{CStr, c_char};

use cudarc::driver::sys::{self, CUdevice_attribute::*};
use sparsum_backend::{Error, Result};

use super::driver::{self, cu};

/// The major versions of CUDA whose libraries are known.
pub const OLDEST_RELEASE: i32 = 12;
pub const NEWEST_RELEASE: i32 = 13;
/// CUDA 13 dropped every card before Turing.
const OLDEST_CARD_OF_13: i32 = 75;

pub struct Properties {
    pub handle: sys::CUdevice,
    pub ordinal: usize,
    pub name: String,
    pub target: Target,
    pub multiprocessors: usize,
    /// How many times faster single precision is than double: 2 on an H100, 64 on an RTX 4070.
    pub precision_ratio: usize,
    /// The peak of its memory, in bytes a second.
    pub bandwidth: f64,
    pub has_pools: bool,
}

/// The driver and the card that libraries and compiled kernels must suit.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Target {
    /// As in 12040 for CUDA 12.4.
    pub driver: i32,
    /// The compute capability, times ten.
    pub architecture: i32,
}

impl Target {
    /// The newest major version of CUDA that suits both.
    pub fn release(self) -> i32 {
        match self.architecture < OLDEST_CARD_OF_13 {
            true => OLDEST_RELEASE,
            false => (self.driver / 1000).clamp(OLDEST_RELEASE, NEWEST_RELEASE),
        }
    }

    /// Whether a graph can start a kernel before the last has ended.
    pub fn overlaps_kernels(self) -> bool {
        self.architecture >= 90 && self.driver >= 12_030
    }

    /// The command that installs a library of that version.
    pub fn pip_install(self, library: &str) -> String {
        let suffix = if self.release() == OLDEST_RELEASE { "-cu12" } else { "" };
        format!("'pip install nvidia-{library}{suffix}'")
    }
}

impl Properties {
    pub fn of(ordinal: usize) -> Result<Self> {
        let last = driver::start()?.checked_sub(1).ok_or_else(driver::no_device)?;
        if ordinal > last {
            return Err(Error::Device(format!(
                "there is no GPU {ordinal}; choose a device from 0 to {last}"
            )));
        }
        let (mut handle, mut name) = (0, [0u8; 256]);
        // SAFETY: the calls fill the places given, within their lengths.
        unsafe {
            cu!(cuDeviceGet(&mut handle, ordinal as i32))?;
            cu!(cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as i32 - 1, handle))?;
        }
        let attribute = |attribute| {
            let mut value = 0;
            // SAFETY: the call fills one integer.
            unsafe { cu!(cuDeviceGetAttribute(&mut value, attribute, handle)) }.map(|()| value)
        };
        let count = |which| attribute(which).map(|value| value.max(1) as usize);
        let architecture = 10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
            + attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        Ok(Self {
            handle,
            ordinal,
            name: CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into(),
            target: Target { driver: driver::version()?, architecture },
            multiprocessors: count(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            precision_ratio: count(CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO)?,
            // Kilohertz and bits, with two transfers a cycle.
            bandwidth: 250.0
                * (count(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE)?
                    * count(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH)?) as f64,
            has_pools: attribute(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)? != 0,
        })
    }

    pub fn has_tensor_cores(&self) -> bool {
        self.target.architecture >= 70
    }

    /// Whether processes that share the card take turns, as they do without the Multi-Process Service. Drivers before 12.3 do not tell.
    pub fn is_time_sliced(&self) -> Option<bool> {
        // The attribute is newer than cudarc's enumeration, so the declaration takes a number.
        type Get = unsafe extern "C" fn(&mut i32, u32, sys::CUdevice) -> u32;
        const MPS_ENABLED: u32 = 133;
        let (address, mut value) =
            (driver::library().ok()?.address("cuDeviceGetAttribute").ok()?, 0);
        // SAFETY: that is the function's type.
        let status = unsafe {
            std::mem::transmute::<usize, Get>(address)(&mut value, MPS_ENABLED, self.handle)
        };
        driver::check(status).ok().map(|()| value == 0)
    }

    /// The names by which NVML knows the device, whose numbers for cards may differ from CUDA's.
    pub fn uuids(&self) -> Result<Uuids> {
        let [mut own, mut whole] = [sys::CUuuid { bytes: [0; 16] }; 2];
        // SAFETY: each call fills one identifier. Only the newer one knows of MIG.
        let whole = unsafe {
            cu!(cuDeviceGetUuid_v2(&mut own, self.handle))?;
            cu!(cuDeviceGetUuid(&mut whole, self.handle)).ok().map(|()| whole.bytes)
        };
        let parent = whole.filter(|&whole| whole != own.bytes && whole != [0; 16]);
        let is_instance = parent.is_some() || self.name.split(' ').any(|word| word == "MIG");
        Ok(Uuids {
            own: uuid_name(if is_instance { "MIG" } else { "GPU" }, own.bytes),
            parent: parent.map(|parent| uuid_name("GPU", parent)),
        })
    }
}

pub struct Uuids {
    pub own: String,
    /// That of the whole card, if this is a MIG instance of it.
    pub parent: Option<String>,
}

fn uuid_name(kind: &str, bytes: [c_char; 16]) -> String {
    let digits = |(place, byte): (usize, &c_char)| {
        format!("{}{byte:02x}", if matches!(place, 0 | 4 | 6 | 8 | 10) { "-" } else { "" })
    };
    format!("{kind}{}", bytes.iter().enumerate().map(digits).collect::<String>())
}
