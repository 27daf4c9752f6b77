//! Sudden ends: signals, failed allocations and panics. None may leave a temporary file behind.
//!
//! Everything here that runs at such an end is safe in a signal handler: no locks, no allocation.

use std::ffi::c_int;
use std::path::Path;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering::SeqCst};

use crate::last_words::{TOOL, say};
use crate::os::{self, RawPath};
use crate::{Exit, interrupt};

/// The names of temporary files. They are never freed, since a handler may be reading them.
static TEMPORARY: [AtomicPtr<RawPath>; 8] = [const { AtomicPtr::new(null_mut()) }; 8];

/// While this lives, a sudden end removes the file that it was made for.
pub(crate) struct Watched(Option<&'static AtomicPtr<RawPath>>);

impl Watched {
    pub fn new(path: &Path) -> Self {
        let name = RawPath::new(path).map_or(null_mut(), |name| Box::into_raw(name.into()));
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
    os::catch_signals(on_interrupt, on_lost_mapping);
}

extern "C" fn on_interrupt(signal: c_int) {
    if signal != os::SIGINT || !interrupt::is_put_off() {
        die_of(signal);
    }
}

pub(crate) fn die_of(signal: c_int) {
    remove_temporary_files();
    os::raise_unhandled(signal);
}

extern "C" fn on_lost_mapping(_: c_int) {
    say(b"an input file shrank or became unreadable while it was being read\n");
    leave(Exit::BadInput);
}

fn remove_temporary_files() {
    // SAFETY: a pointer is null, or to a path that is never freed.
    TEMPORARY
        .iter()
        .flat_map(|slot| unsafe { slot.load(SeqCst).as_ref() })
        .for_each(RawPath::remove);
}

/// Ends the process at once.
pub(crate) fn leave(exit: Exit) -> ! {
    remove_temporary_files();
    os::exit_at_once(exit as c_int)
}
