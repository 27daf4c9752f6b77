//! What Sparsum's tools share: exit codes, messages, progress, and output that is never half there.

mod allocator;
mod common;
mod compress;
mod convert;
mod destination;
mod failure;
pub mod interrupt;
mod launcher;
mod output;
mod progress;
mod sheet;
mod signals;
mod status_line;
mod usage;

pub use allocator::Allocator;
pub use common::Common;
pub use convert::Conversion;
pub use failure::{Exit, Failure, run};
pub use launcher::launched_rank;
pub use output::Output;
pub use sheet::Sheet;
pub use status_line::StatusLine;
pub use usage::parse;
