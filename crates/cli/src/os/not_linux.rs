//! The answers of systems that lack what only Linux offers.

use std::fs::File;
use std::io;
use std::path::Path;

use crate::CoreSet;

pub fn create_nameless(_: &Path) -> Option<File> {
    None
}

pub fn link(_: &File, _: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn affinity() -> Option<CoreSet> {
    None
}

#[cfg(unix)]
pub fn end_with_parent() {}

pub fn has_mpi_ancestor(_: &str) -> bool {
    false
}

pub fn tune_heap(_: usize, _: usize, _: usize) -> bool {
    false
}

pub fn prefer_huge_pages_around(_: usize, _: usize) {}
