//! One card: its context and its loaded kernels.

use std::sync::Arc;

use parking_lot::Mutex;
use sparsum_backend::{Error, Result};
use sparsum_matrix::float_env;

use super::context::Context;
use super::driver;
use super::modules::Modules;
use super::properties::Properties;
use super::sources::Unit;
use super::staging::Staging;

/// An open GPU. Opening takes a few tenths of a second, so it may be done on another thread.
pub struct Device {
    pub(crate) properties: Properties,
    pub(crate) context: Arc<Context>,
    pub(crate) modules: Mutex<Modules>,
    pub(crate) staging: Staging,
}

impl Device {
    /// Opens a card by its number, and loads the kernels for real systems.
    pub fn open(ordinal: usize) -> Result<Self> {
        // The driver's and the compiler's threads inherit this.
        float_env::by_default(|_| {
            let mut device = Self::open_bare(ordinal)?;
            device.modules.get_mut().load(Unit::all(false)).map(|()| device)
        })
    }

    /// Opens a card with no kernels; each is loaded when it is first needed.
    pub(crate) fn open_bare(ordinal: usize) -> Result<Self> {
        let properties = Properties::of(ordinal)?;
        let context = Arc::new(Context::retain(properties.handle)?);
        Ok(Self {
            modules: Modules::new(context.clone(), properties.target).into(),
            staging: Staging::new(context.clone())?,
            properties,
            context,
        })
    }

    /// The number of cards, which starts the driver but opens none. Having none is an error that
    /// says why.
    pub fn count() -> Result<usize> {
        Some(float_env::by_default(|_| driver::start())?)
            .filter(|&count| count > 0)
            .ok_or_else(driver::no_device)
    }

    /// Whether an error of [`Device::open`] only says that the machine has no GPU.
    #[doc(hidden)]
    pub fn is_absent(error: &Error) -> bool {
        driver::means_no_gpu(error)
    }

    /// The card's product name.
    pub fn name(&self) -> &str {
        &self.properties.name
    }
}
