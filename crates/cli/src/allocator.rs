//! The system's allocator, with a clear end when memory runs out.

use std::alloc::{GlobalAlloc, Layout, System};
use std::io::{Cursor, Write};
use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use sparsum_matrix::memory::{self, CHECKED_BYTES, Shortage};

use crate::{Exit, os, signals};

/// Ends the tool with a sentence and exit code 3 where Rust would abort. A tool installs it with
/// `#[global_allocator] static ALLOCATOR: Allocator = Allocator;`.
pub struct Allocator;

/// The sizes that the heap serves when it hoards, and that are worth a call to the system.
const HEAP_BLOCKS: Range<usize> = 256 << 10..32 << 20;
/// The heap grows by a few huge pages at a time, and keeps so many bytes that are free.
const HEAP_STEP: usize = 8 << 20;
const HEAP_RESERVE: usize = 128 << 20;

static HOARDS: AtomicBool = AtomicBool::new(false);

impl Allocator {
    /// From now on, freed memory is kept for the next array, in huge pages. The page faults that this
    /// spares are up to a fifth of a solve with 10⁵ to 10⁶ rows. Under a `ulimit` the room matters more.
    pub fn hoard(&self) {
        if sparsum_matrix::os::free_under_ulimits().is_none() {
            HOARDS.store(os::tune_heap(HEAP_BLOCKS.end, HEAP_STEP, HEAP_RESERVE), Relaxed);
        }
    }
}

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
    if HEAP_BLOCKS.contains(&bytes) && HOARDS.load(Relaxed) {
        os::prefer_huge_pages_around(granted as usize, bytes);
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
