//! Temperature, power, clock and throttling, from NVML.

use std::path::{Path, PathBuf};

use nvml_wrapper::Nvml;
use nvml_wrapper::bitmasks::device::ThrottleReasons;
use nvml_wrapper::enum_wrappers::device::{Clock, TemperatureSensor};
use sparsum_backend::{Error, Result};

use crate::runtime::library::{Library, first_found};
use crate::runtime::properties::Uuids;
use crate::runtime::search;

const LIBRARY: &str = "libnvidia-ml.so.1";

/// The sensors of one card.
pub struct Sensors {
    nvml: Nvml,
    uuid: String,
}

/// What the sensors show; a card may lack any of them.
#[derive(Debug, Clone, Default)]
pub struct Reading {
    /// The temperature of the chip.
    pub celsius: Option<u32>,
    /// The power drawn.
    pub watts: Option<f64>,
    /// The clock of the multiprocessors.
    pub megahertz: Option<u32>,
    /// Why that is held down.
    pub throttle: Option<Vec<&'static str>>,
}

/// The first NVML that starts, and its file.
pub fn start_nvml() -> Result<(Nvml, PathBuf)> {
    let start = |candidate: &Path| {
        let Some(library) = Library::open(candidate)? else { return Ok(None) };
        // The wrapper would panic without this one.
        library.address("nvmlShutdown")?;
        match Nvml::builder().lib_path(candidate.as_os_str()).init() {
            Ok(nvml) => Ok(Some((nvml, library.path))),
            Err(error) => {
                Err(Error::Device(format!("NVML did not start ({error}); check nvidia-smi")))
            }
        }
    };
    first_found(search::candidates(&[LIBRARY.into()]).map(|path| start(&path)))?.ok_or_else(|| {
        Error::Device(format!(
            "NVML ({LIBRARY}), which reads the sensors, was not found; it comes with the driver, and a container needs the 'utility' driver capability"
        ))
    })
}

impl Sensors {
    /// A MIG instance has no sensors of its own, so it gets those of its card.
    pub(super) fn of(Uuids { own, parent }: Uuids) -> Result<Self> {
        let (nvml, _) = start_nvml()?;
        let uuid = parent.filter(|uuid| nvml.device_by_uuid(uuid.as_str()).is_ok()).unwrap_or(own);
        if let Err(error) = nvml.device_by_uuid(uuid.as_str()) {
            return Err(Error::Device(format!("NVML does not know {uuid} ({error})")));
        }
        Ok(Self { nvml, uuid })
    }

    /// Reads them now.
    pub fn read(&self) -> Reading {
        let Ok(card) = self.nvml.device_by_uuid(self.uuid.as_str()) else {
            return Reading::default();
        };
        let names = [
            (ThrottleReasons::SW_POWER_CAP, "power cap"),
            (ThrottleReasons::HW_POWER_BRAKE_SLOWDOWN, "power brake"),
            (ThrottleReasons::SW_THERMAL_SLOWDOWN | ThrottleReasons::HW_THERMAL_SLOWDOWN, "heat"),
            (ThrottleReasons::HW_SLOWDOWN, "hardware slowdown"),
            (ThrottleReasons::APPLICATIONS_CLOCKS_SETTING, "clock setting"),
            (ThrottleReasons::DISPLAY_CLOCK_SETTING, "display clock"),
            (ThrottleReasons::SYNC_BOOST, "sync boost"),
        ];
        let name = |reasons: ThrottleReasons| {
            names.iter().filter(|name| reasons.intersects(name.0)).map(|name| name.1).collect()
        };
        Reading {
            celsius: card.temperature(TemperatureSensor::Gpu).ok(),
            watts: card.power_usage().ok().map(|milliwatts| f64::from(milliwatts) / 1e3),
            megahertz: card.clock_info(Clock::SM).ok(),
            throttle: card.current_throttle_reasons().ok().map(name),
        }
    }
}
