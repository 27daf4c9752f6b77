//! What Sparsum's tools share: exit codes, messages, progress, and output that is never half there.

mod allocator;
mod common;
mod convert;
mod destination;
mod exit;
mod failure;
pub mod interrupt;
mod last_words;
mod launcher;
mod os;
mod output;
mod place;
mod progress;
mod reading;
mod sheet;
mod signals;
mod status_line;
mod text;
mod threads;
mod usage;

pub use allocator::Allocator;
pub use common::Common;
pub use convert::Conversion;
pub use destination::sync;
pub use exit::Exit;
pub use failure::{Failure, run};
pub use launcher::Launch;
pub use output::Output;
pub use reading::{Reading, choice};
pub use sheet::Sheet;
pub use status_line::StatusLine;
pub use text::{printable, printable_json};
pub use threads::{CoreSet, own_cores};
pub use usage::{Answer, parse, set_arguments, try_parse};

/// The most memory that this process has had in use.
pub fn peak_bytes() -> u64 {
    os::peak_bytes()
}
