//! What the C library offers on every system.

use std::ffi::c_int;

pub use libc::SIGINT;

pub type Handler = extern "C" fn(c_int);

/// The handler must call only functions that are safe in one.
pub fn on_interrupt(handler: Handler) {
    // SAFETY: the call takes no pointer but that to the handler.
    unsafe { libc::signal(SIGINT, handler as libc::sighandler_t) };
}

/// Lets a signal do what it does when nobody handles it.
pub fn raise_unhandled(signal: c_int) {
    // SAFETY: the calls take no pointer.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
}

/// Ends the process without taking any lock.
pub fn exit_at_once(code: c_int) -> ! {
    // SAFETY: the call takes no pointer.
    unsafe { libc::_exit(code) }
}

/// Writes to stderr without a lock.
pub fn write_error(bytes: &[u8]) {
    // SAFETY: the pointer and the length describe `bytes`.
    unsafe { libc::write(2, bytes.as_ptr().cast(), bytes.len() as _) };
}
