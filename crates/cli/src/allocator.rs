//! The system's allocator, with a clear end when memory runs out.

use std::alloc::{GlobalAlloc, Layout, System};
use std::io::{Cursor, Write};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use sparsum_matrix::memory::{self, CHECKED_BYTES, Shortage};

use crate::{Exit, signals};

/// Ends the tool with a sentence and exit code 3 where Rust would abort. A tool installs it with
/// `#[global_allocator] static ALLOCATOR: Allocator = Allocator;`.
pub struct Allocator;

// SAFETY: every call goes to `System` unchanged, or does not return.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps the same contract.
        granted(layout.size(), || unsafe { System.alloc(layout) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps the same contract.
        granted(layout.size(), || unsafe { System.alloc_zeroed(layout) })
    }

    #[inline]
    unsafe fn realloc(&self, old: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller keeps the same contract.
        granted(size.saturating_sub(layout.size()), || unsafe { System.realloc(old, layout, size) })
    }

    #[inline]
    unsafe fn dealloc(&self, old: *mut u8, layout: Layout) {
        // SAFETY: the caller keeps the same contract.
        unsafe { System.dealloc(old, layout) }
    }
}

#[inline]
fn granted(bytes: usize, allocate: impl FnOnce() -> *mut u8) -> *mut u8 {
    if memory::may_fail() {
        return allocate();
    }
    let is_lacking = || memory::available().is_some_and(|free| free < bytes as u64);
    if bytes >= CHECKED_BYTES && is_lacking() {
        out_of_memory(bytes);
    }
    let granted = allocate();
    if granted.is_null() {
        out_of_memory(bytes);
    }
    granted
}

#[cold]
fn out_of_memory(bytes: usize) -> ! {
    static REPORTED: AtomicBool = AtomicBool::new(false);
    while REPORTED.swap(true, SeqCst) {
        // Another thread is already ending the process.
        std::thread::yield_now();
    }
    let mut text = Cursor::new([0; 160]);
    let _ = writeln!(text, "{}", Shortage { bytes });
    crate::last_words::say(&text.get_ref()[..text.position() as usize]);
    signals::leave(Exit::Machine)
}
