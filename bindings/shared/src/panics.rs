//! Keeps a panic from reaching the caller, or its terminal.

use std::panic::{self, AssertUnwindSafe};
use std::sync::{Mutex, Once};

/// Where the last panic was.
static PLACE: Mutex<String> = Mutex::new(String::new());

/// Runs `work`. The error is the message for a panic.
pub fn contain<R>(work: impl FnOnce() -> R) -> Result<R, String> {
    // A shared library has its own copy of the hook, so this reaches no other Rust code in the process.
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        panic::set_hook(Box::new(|panic| {
            if let (Ok(mut place), Some(location)) = (PLACE.try_lock(), panic.location()) {
                *place = location.to_string();
            }
        }));
    });
    panic::catch_unwind(AssertUnwindSafe(work)).map_err(|payload| {
        let text = payload
            .downcast_ref::<String>()
            .map(String::as_str)
            .or_else(|| payload.downcast_ref::<&str>().copied());
        let place = PLACE.try_lock().map(|place| place.clone()).unwrap_or_default();
        format!("internal error, please report it: {} ({place})", text.unwrap_or("no details"))
    })
}
