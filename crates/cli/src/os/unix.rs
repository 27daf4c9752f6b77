//! Files, signals and processes on Unix.

use std::ffi::CString;
use std::fs::{File, Metadata, Permissions};
use std::io::{self, Read, Write};
use std::os::fd::{BorrowedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt};
use std::path::Path;

use super::portable::Handler;
use super::{FileId, duplicate};
use crate::place::folder_of;

pub fn id_at(path: &Path) -> Option<FileId> {
    path.metadata().ok().map(|file| [file.dev(), file.ino()])
}

/// Whether an output is a terminal or the like.
pub fn is_device(output: &Path) -> bool {
    let path = if output == Path::new("-") { Path::new("/dev/stdout") } else { output };
    path.metadata().is_ok_and(|file| file.file_type().is_char_device())
}

/// The descriptor that `/dev/fd/N` names. Opening it anew would lose the position of a `>>`.
pub fn own_descriptor(path: &Path) -> Option<io::Result<File>> {
    let number: RawFd = path.file_name()?.to_str()?.parse().ok()?;
    let is_own =
        folder_of(path).canonicalize().ok()? == Path::new("/dev/fd").canonicalize().ok()?;
    // SAFETY: the descriptor was just seen to be open, and is only borrowed to be copied.
    let copy = || duplicate(unsafe { BorrowedFd::borrow_raw(number) });
    (is_own && path.symlink_metadata().is_ok()).then(copy)
}

/// Gives temporary files the mode of any new file.
pub fn use_common_mode(builder: &mut tempfile::Builder<'_, '_>) {
    builder.permissions(Permissions::from_mode(0o666));
}

/// As far as it goes: not every user may give a file away, and not every file system has modes.
pub fn inherit(file: &File, old: &Metadata) {
    let _ = std::os::unix::fs::fchown(file, Some(old.uid()), Some(old.gid()));
    let _ = file.set_permissions(old.permissions());
}

/// Makes a new name survive a crash, where the folder can be read and synced.
pub fn sync_folder(folder: &Path) {
    let _ = File::open(folder).and_then(|folder| folder.sync_all());
}

pub fn peak_bytes() -> u64 {
    let unit = if cfg!(target_vendor = "apple") { 1 } else { 1024 };
    // SAFETY: zeros are a valid `rusage`, which the call fills.
    unsafe {
        let mut usage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_SELF, &mut usage);
        unit * usage.ru_maxrss as u64
    }
}

/// A path in the form that a signal handler can use.
pub struct RawPath(CString);

impl RawPath {
    pub fn new(path: &Path) -> Option<Self> {
        CString::new(path.as_os_str().as_bytes()).ok().map(Self)
    }

    pub fn remove(&self) {
        // SAFETY: the pointer is to a C string.
        unsafe { libc::unlink(self.0.as_ptr()) };
    }
}

/// Both handlers must call only functions that are safe in a signal handler.
pub fn catch_signals(on_interrupt: Handler, on_lost_mapping: Handler) {
    // SAFETY: the calls take no pointer but those to the handlers.
    unsafe {
        for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGQUIT] {
            // `nohup` and background jobs rely on ignored signals staying so.
            if libc::signal(signal, on_interrupt as libc::sighandler_t) == libc::SIG_IGN {
                libc::signal(signal, libc::SIG_IGN);
            }
        }
        libc::signal(libc::SIGBUS, on_lost_mapping as libc::sighandler_t);
        // Passing `ulimit -f` then fails the write instead of killing the process.
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
    }
}

/// Runs `work`, which may end the process, and returns `None` if it did. The process must have only
/// one thread. It goes on as a child of itself, and the parent then ends as the child does.
pub fn outlive<V>(work: impl FnOnce() -> V) -> io::Result<Option<V>> {
    let (mut reader, mut writer) = io::pipe()?;
    // SAFETY: the call takes no pointer. An inherited `SIG_IGN` would discard the exit code.
    unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };
    // SAFETY: with one thread, the child finds no lock taken.
    let child = unsafe { libc::fork() };
    if child < 0 {
        return Err(io::Error::last_os_error());
    } else if child == 0 {
        super::end_with_parent();
        let value = work();
        return writer.write_all(&[1]).map(|()| Some(value));
    }
    drop(writer);
    let (has_returned, mut status) = (reader.read_exact(&mut [0]).is_ok(), 0);
    // SAFETY: the pointer is to a number that outlives the call.
    if unsafe { libc::waitpid(child, &mut status, 0) } < 0 {
        return Err(io::Error::last_os_error());
    } else if !has_returned {
        return Ok(None);
    } else if libc::WIFSIGNALED(status) {
        crate::signals::die_of(libc::WTERMSIG(status));
        std::process::exit(128 + libc::WTERMSIG(status));
    }
    std::process::exit(libc::WEXITSTATUS(status))
}
