//! Ends a call into the library halfway, at another thread's word.
//!
//! The call unwinds from its next checkpoint, as it does from an allocation that fails. Every allocation
//! through [`memory`](crate::memory) and every item of a [`parallel`](crate::parallel) loop is one.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Set to end the calls that heed it.
pub type Flag = Arc<AtomicBool>;

/// A call was ended by its flag.
#[derive(Debug)]
pub struct Interrupted;

thread_local! {
    static HEEDED: RefCell<Option<Flag>> = const { RefCell::new(None) };
}

pub(crate) fn heeded() -> Option<Flag> {
    HEEDED.with_borrow(Clone::clone)
}

pub(crate) fn heed(flag: Option<Flag>) -> Option<Flag> {
    HEEDED.replace(flag)
}

/// Runs `work`, whose own pool of threads heeds `flag` too. A worker of the caller's pool does not,
/// since it may take up other jobs meanwhile.
pub fn catch<R>(flag: &Flag, work: impl FnOnce() -> R) -> Result<R, Interrupted> {
    let before = rayon::current_thread_index().is_none().then(|| heed(Some(flag.clone())));
    let result = catch_unwind(AssertUnwindSafe(work));
    before.map(heed);
    result.map_err(|payload| *payload.downcast().unwrap_or_else(|panic| resume_unwind(panic)))
}

/// Unwinds if the call is to end.
#[inline]
pub fn checkpoint() {
    let is_set = |flag: &RefCell<Option<Flag>>| {
        flag.borrow().as_ref().is_some_and(|flag| flag.load(Relaxed))
    };
    if HEEDED.try_with(is_set) == Ok(true) && !std::thread::panicking() {
        resume_unwind(Box::new(Interrupted));
    }
}
