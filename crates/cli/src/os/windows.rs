//! Files, signals and processes on Windows.

use std::fs::{File, Metadata};
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use super::portable::{Handler, on_interrupt};

pub fn id_at(path: &Path) -> Option<[u64; 2]> {
    sparsum_matrix::os::id_of(&File::open(path).ok()?)
}

/// Whether an output is a terminal or the like.
pub fn is_device(output: &Path) -> bool {
    let is_named = |name| output.as_os_str().eq_ignore_ascii_case(name);
    is_named("nul") || is_named("con") || is_named("-") && io::stdout().is_terminal()
}

/// No path names a descriptor here.
pub fn own_descriptor(_: &Path) -> Option<io::Result<File>> {
    None
}

/// A new file takes its rights from its folder.
pub fn use_common_mode(_: &mut tempfile::Builder<'_, '_>) {}

pub fn inherit(file: &File, old: &Metadata) {
    let _ = file.set_permissions(old.permissions());
}

/// A folder cannot be synced here.
pub fn sync_folder(_: &Path) {}

/// Unknown here.
pub fn peak_bytes() -> u64 {
    0
}

/// A handler runs on a thread of its own here, and may do anything.
pub struct RawPath(PathBuf);

impl RawPath {
    pub fn new(path: &Path) -> Option<Self> {
        Some(Self(path.into()))
    }

    pub fn remove(&self) {
        let _ = std::fs::remove_file(&self.0);
    }
}

/// A mapped file cannot be truncated here.
pub fn catch_signals(handler: Handler, _on_lost_mapping: Handler) {
    on_interrupt(handler);
}

/// Without `fork`, `work` may end this process.
pub fn outlive<V>(work: impl FnOnce() -> V) -> io::Result<Option<V>> {
    Ok(Some(work()))
}
