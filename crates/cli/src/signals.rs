//! Sudden ends: signals, failed allocations and panics. None may leave a temporary file behind.
//!
//! Everything here that runs at such an end is safe in a signal handler: no locks, no allocation.

use std::ffi::{CString, c_char, c_int};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr::null_mut;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, Ordering::SeqCst};

use crate::{Exit, interrupt, progress};

static TOOL: OnceLock<String> = OnceLock::new();
/// The names of temporary files. They are never freed, since a handler may be reading them.
static TEMPORARY: [AtomicPtr<c_char>; 8] = [const { AtomicPtr::new(null_mut()) }; 8];

/// While this lives, a sudden end removes the file that it was made for.
pub(crate) struct Watched(Option<&'static AtomicPtr<c_char>>);

impl Watched {
    pub fn new(path: &Path) -> Self {
        let name = CString::new(path.as_os_str().as_bytes()).map_or(null_mut(), CString::into_raw);
        let claim =
            |slot: &&AtomicPtr<_>| slot.compare_exchange(null_mut(), name, SeqCst, SeqCst).is_ok();
        Self(TEMPORARY.iter().find(claim))
    }
}

impl Drop for Watched {
    fn drop(&mut self) {
        self.0.inspect(|slot| slot.store(null_mut(), SeqCst));
    }
}

pub(crate) fn install(tool: &str) {
    TOOL.get_or_init(|| tool.to_owned());
    let address = |handler: extern "C" fn(c_int)| handler as libc::sighandler_t;
    // SAFETY: the handlers call only functions that are safe in a signal handler.
    unsafe {
        for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGQUIT] {
            // `nohup` and background jobs rely on ignored signals staying so.
            if libc::signal(signal, address(on_interrupt)) == libc::SIG_IGN {
                libc::signal(signal, libc::SIG_IGN);
            }
        }
        libc::signal(libc::SIGBUS, address(on_lost_mapping));
        // Passing `ulimit -f` then fails the write instead of killing the process.
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
    }
}

extern "C" fn on_interrupt(signal: c_int) {
    if signal != libc::SIGINT || !interrupt::is_put_off() {
        die_of(signal);
    }
}

pub(crate) fn die_of(signal: c_int) {
    remove_temporary_files();
    // SAFETY: both calls are allowed in a handler. Dying of the signal tells the shell to stop too.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
}

extern "C" fn on_lost_mapping(_: c_int) {
    say(b"an input file shrank or became unreadable while it was being read\n");
    leave(Exit::BadInput);
}

fn remove_temporary_files() {
    for name in TEMPORARY.iter().map(|slot| slot.load(SeqCst)).filter(|name| !name.is_null()) {
        // SAFETY: the pointer is to a C string that is never freed.
        unsafe { libc::unlink(name) };
    }
}

/// Writes to stderr, after the tool's name.
pub(crate) fn say(message: &[u8]) {
    let erase_progress = if progress::is_enabled() { "\r\x1b[2K" } else { "" };
    let tool = TOOL.get().map_or("sparsum", String::as_str);
    for part in [erase_progress.as_bytes(), tool.as_bytes(), b": ", message] {
        // SAFETY: the pointer and the length describe `part`.
        unsafe { libc::write(libc::STDERR_FILENO, part.as_ptr().cast(), part.len()) };
    }
}

/// Ends the process at once.
pub(crate) fn leave(exit: Exit) -> ! {
    remove_temporary_files();
    // SAFETY: `_exit` runs no code of ours.
    unsafe { libc::_exit(exit as c_int) }
}
