//! Ctrl-C: a tool may say where it was, and may ask for the time to stop in good order.
//!
//! The tool dies of the signal either way, which tells a shell to stop its script too.

use std::ffi::{CStr, CString, c_char};
use std::ptr::null_mut;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant};

use crate::last_words::say;
use crate::printable;

/// `timeout` and others send one interruption twice: to the process, and to its group.
const ECHO: Duration = Duration::from_millis(100);

/// Never freed, since a handler may be reading it.
static LAST_WORDS: AtomicPtr<c_char> = AtomicPtr::new(null_mut());
static IS_DEFERRED: AtomicBool = AtomicBool::new(false);
static EPOCH: OnceLock<Instant> = OnceLock::new();
/// The nanoseconds from the epoch to the first Ctrl-C, or zero before it.
static PRESSED: AtomicU64 = AtomicU64::new(0);

/// Names the activity, such as `reading the input`, for the message after a Ctrl-C that ends the
/// tool at once. Each call leaks its text, so it is for phases and not for iterations.
pub fn note_activity(activity: &str) {
    let words = CString::new(format!("interrupted while {}\n", printable(activity)));
    LAST_WORDS.store(words.map_or(null_mut(), CString::into_raw), SeqCst);
}

/// While deferred, the first Ctrl-C only makes [`is_pending`] true. A second ends the tool at once.
pub fn defer(is_deferred: bool) {
    EPOCH.get_or_init(Instant::now);
    IS_DEFERRED.store(is_deferred, SeqCst);
}

/// Whether the tool should wind up, because of a deferred Ctrl-C.
pub fn is_pending() -> bool {
    PRESSED.load(SeqCst) != 0
}

static WAS_NOTED: AtomicBool = AtomicBool::new(false);

/// For a tool whose normal end is Ctrl-C: from now on that only makes [`was_noted`] true.
pub fn only_note() {
    extern "C" fn note(_: std::ffi::c_int) {
        WAS_NOTED.store(true, SeqCst);
    }
    crate::os::on_interrupt(note);
}

/// Whether Ctrl-C has been pressed since [`only_note`].
pub fn was_noted() -> bool {
    WAS_NOTED.load(SeqCst)
}

/// Answers a Ctrl-C from inside the handler, and tells whether the tool may go on for now.
pub(crate) fn is_put_off() -> bool {
    let now = EPOCH.get().map_or(0, |epoch| epoch.elapsed().as_nanos() as u64).max(1);
    if IS_DEFERRED.load(SeqCst) && PRESSED.compare_exchange(0, now, SeqCst, SeqCst).is_ok() {
        say(b"stopping after this step; Ctrl-C again stops at once\n");
        return true;
    }
    if is_pending() && Duration::from_nanos(now.saturating_sub(PRESSED.load(SeqCst))) < ECHO {
        return true;
    }
    let words = LAST_WORDS.load(SeqCst);
    if !words.is_null() {
        // SAFETY: the pointer is to a C string that is never freed.
        say(unsafe { CStr::from_ptr(words) }.to_bytes());
    }
    false
}
