//! The system's allocator, which counts its bytes and refuses large requests on demand.

use std::alloc::{GlobalAlloc, Layout, System};
use std::backtrace::Backtrace;
use std::cell::Cell;
use std::collections::BTreeSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

pub struct Watched;

/// Requests from this size up are large.
pub static LARGE: AtomicUsize = AtomicUsize::new(usize::MAX);
/// The large requests so far, and the one to refuse.
pub static COUNT: AtomicUsize = AtomicUsize::new(0);
pub static REFUSED: AtomicUsize = AtomicUsize::new(usize::MAX);
/// The bytes in use, their peak, and the level above which large requests are refused.
pub static IN_USE: AtomicUsize = AtomicUsize::new(0);
pub static PEAK: AtomicUsize = AtomicUsize::new(0);
pub static CEILING: AtomicUsize = AtomicUsize::new(usize::MAX);
/// Where large requests were made whose refusal would have ended the process.
pub static FATAL: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

thread_local! {
    static IS_TRACING: Cell<bool> = const { Cell::new(false) };
}

fn grants(bytes: usize, freed: usize) -> bool {
    if bytes >= LARGE.load(SeqCst) && bytes > freed && !IS_TRACING.get() {
        if !sparsum_matrix::memory::may_fail() {
            IS_TRACING.set(true);
            let trace = Backtrace::force_capture().to_string();
            let ours = trace.lines().filter_map(|line| line.split_once(": ")).map(|line| line.1);
            let ours: Vec<_> = ours.filter(|name| name.contains("sparsum_")).take(2).collect();
            FATAL.lock().unwrap().insert(ours.join(" in "));
            IS_TRACING.set(false);
        } else if COUNT.fetch_add(1, SeqCst) == REFUSED.load(SeqCst)
            || IN_USE.load(SeqCst) + bytes - freed > CEILING.load(SeqCst)
        {
            return false;
        }
    }
    let change = bytes.wrapping_sub(freed);
    PEAK.fetch_max(IN_USE.fetch_add(change, SeqCst).wrapping_add(change), SeqCst);
    true
}

// SAFETY: every call goes to `System` unchanged, or fails.
unsafe impl GlobalAlloc for Watched {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if !grants(layout.size(), 0) {
            return std::ptr::null_mut();
        }
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn realloc(&self, old: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        if !grants(size, layout.size()) {
            return std::ptr::null_mut();
        }
        // SAFETY: the caller keeps the same contract.
        unsafe { System.realloc(old, layout, size) }
    }

    unsafe fn dealloc(&self, old: *mut u8, layout: Layout) {
        IN_USE.fetch_sub(layout.size(), SeqCst);
        // SAFETY: the caller keeps the same contract.
        unsafe { System.dealloc(old, layout) }
    }
}
