//! What the interfaces to other languages share: options by name, matrices as callers have them, and reports.

mod assembly;
mod device;
mod outcome;
mod panics;
mod settings;

pub use assembly::{Assembly, Layout, Pattern, Triangle};
pub use device::{DevicePattern, Resident};
pub use outcome::{Outcome, preview_json};
pub use panics::contain;
pub use settings::{Place, Settings};
