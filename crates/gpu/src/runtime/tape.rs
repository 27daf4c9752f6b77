//! Notes the steps that one thread queues, so that a graph can be built from them.
//!
//! The driver's own stream capture would also take in what other threads queue meanwhile, cannot
//! be used on the default stream, and does not tell which memory the graph refers to.

use std::cell::RefCell;
use std::ffi::c_void;
use std::sync::Weak;

use cudarc::driver::sys;

use super::grid::Grid;

/// Something that keeps device memory from being used for anything else.
pub type Owner = Weak<dyn Send + Sync>;

/// Work that a graph can repeat.
pub enum Step {
    Launch(Launch),
    Clear { pointer: u64, bytes: usize },
}

pub struct Launch {
    pub function: sys::CUfunction,
    pub grid: Grid,
    pub words: Vec<u64>,
    /// The first word of each parameter.
    pub starts: Vec<usize>,
    /// Whether it waits for the kernel before it by itself.
    pub awaits: bool,
}

impl Launch {
    /// The addresses of the parameters, which the driver only reads.
    pub fn parameters(&self) -> Vec<*mut c_void> {
        let words = self.words.as_ptr().cast_mut();
        self.starts.iter().map(|&start| words.wrapping_add(start).cast()).collect()
    }

    /// The blocks, their threads, and their bytes of shared memory.
    pub fn sizes(&self) -> [u32; 3] {
        [self.grid.blocks, self.grid.threads, self.grid.shared_bytes].map(|size| size as u32)
    }
}

pub struct Tape {
    /// The address of the stream that it listens to.
    stream: usize,
    pub steps: Vec<Step>,
    pub owners: Vec<Owner>,
}

thread_local! {
    static TAPE: RefCell<Option<Tape>> = const { RefCell::new(None) };
}

/// Runs `work`, and returns its steps on `stream` unless it did anything else on a card.
pub fn record<R>(stream: usize, work: impl FnOnce() -> R) -> (R, Option<Tape>) {
    struct StopsOnPanic;
    impl Drop for StopsOnPanic {
        fn drop(&mut self) {
            spoil();
        }
    }
    TAPE.set(Some(Tape { stream, steps: Vec::new(), owners: Vec::new() }));
    let _guard = StopsOnPanic;
    (work(), TAPE.take())
}

pub fn is_running() -> bool {
    TAPE.try_with(|tape| tape.borrow().is_some()).unwrap_or(false)
}

/// Gives up the tape, for work that a graph cannot repeat.
pub fn spoil() {
    _ = TAPE.try_with(RefCell::take);
}

pub fn note(stream: usize, step: Step, owners: Vec<Owner>) {
    _ = TAPE.try_with(|tape| match &mut *tape.borrow_mut() {
        Some(tape) if tape.stream == stream => {
            tape.steps.push(step);
            tape.owners.extend(owners);
        }
        other => *other = None,
    });
}
