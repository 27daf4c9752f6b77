//! Files on Unix.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::{FileExt, MetadataExt};

/// Stdin or stdout as a file.
pub fn duplicate(stream: impl AsFd) -> io::Result<File> {
    Ok(stream.as_fd().try_clone_to_owned()?.into())
}

/// The device and the number that a file has under all its names.
pub fn id_of(file: &File) -> Option<[u64; 2]> {
    file.metadata().ok().map(|file| [file.dev(), file.ino()])
}

/// Fills `bytes` from a place in a file, which other threads may be reading elsewhere.
pub fn read_exact_at(file: &File, bytes: &mut [u8], at: u64) -> io::Result<()> {
    file.read_exact_at(bytes, at)
}
