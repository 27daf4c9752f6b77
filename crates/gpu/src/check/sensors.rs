//! Temperature, power, clock and throttling, from NVML.

use std::path::PathBuf;

use nvml_wrapper::Nvml;
use nvml_wrapper::bitmasks::device::ThrottleReasons;
use nvml_wrapper::enum_wrappers::device::{Clock, TemperatureSensor};
use sparsum_backend::{Error, Result};

use crate::libraries::installed;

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

pub fn start_nvml() -> Result<Nvml> {
    let start = |path: PathBuf| Nvml::builder().lib_path(path.as_os_str()).init();
    let elsewhere = || installed(LIBRARY).into_iter().find_map(|path| start(path).ok());
    start(LIBRARY.into()).or_else(|error| elsewhere().ok_or(error)).map_err(|error| {
        Error::Device(match error {
            nvml_wrapper::error::NvmlError::LibloadingError(_) => format!(
                "NVML ({LIBRARY}), which reads the sensors, was not found; it comes with the driver, and a container needs the 'utility' driver capability"
            ),
            error => format!("NVML did not start ({error}); check nvidia-smi"),
        })
    })
}

impl Sensors {
    pub(super) fn of(uuid: String) -> Result<Self> {
        let nvml = start_nvml()?;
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
