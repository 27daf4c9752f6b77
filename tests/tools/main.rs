//! Drives the real binaries in scratch folders.

mod convert;
mod limits;
mod output;
mod solve;
mod support;
mod systems;
mod verdicts;
