//! Messages that a signal handler or an allocator may write.

use std::sync::OnceLock;

use crate::{os, progress};

pub(crate) static TOOL: OnceLock<String> = OnceLock::new();

/// Writes to stderr, after the tool's name.
pub(crate) fn say(message: &[u8]) {
    let erase_progress = if progress::is_enabled() { "\r\x1b[2K" } else { "" };
    let tool = TOOL.get().map_or("sparsum", String::as_str);
    [erase_progress.as_bytes(), tool.as_bytes(), b": ", message]
        .into_iter()
        .for_each(os::write_error);
}
