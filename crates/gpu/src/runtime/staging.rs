//! Small rings of pinned memory, through which data passes between host and device.
//!
//! The driver copies ordinary memory at a sixth of the bus's speed, and pinning a whole matrix
//! takes longer still. So all threads fill one slot of a ring while another is on the bus.

use std::ptr::null_mut;
use std::sync::Arc;

use cudarc::driver::sys;
use parking_lot::Mutex;
use sparsum_backend::Result;

use super::context::Context;
use super::driver::{Handle, cu};
use super::mailbox::Mailbox;

const SLOTS: usize = 3;
pub const SLOT_BYTES: usize = 8 << 20;

/// The rings that no transfer is using. A transfer takes one for itself instead of locking a shared
/// one: it waits for the thread pool, whose threads may be waiting to transfer too.
pub struct Staging {
    context: Arc<Context>,
    idle: Mutex<Vec<Ring>>,
}

/// Pinned slots, and for each the event that marks the end of its last transfer.
pub struct Ring {
    context: Arc<Context>,
    memory: Handle<u8>,
    events: Vec<Handle<sys::CUevent_st>>,
    /// The slot that was written last, and how much of it.
    written: usize,
    filled: usize,
    /// For what is too small for a slot.
    pub mailbox: Mailbox,
}

impl Staging {
    pub fn new(context: Arc<Context>) -> Result<Self> {
        Ok(Self { idle: vec![Ring::new(&context)?].into(), context })
    }

    pub fn with_ring(&self, transfer: impl FnOnce(&mut Ring) -> Result<()>) -> Result<()> {
        let idle = self.idle.lock().pop();
        let mut ring = idle.map_or_else(|| Ring::new(&self.context), Ok)?;
        let result = transfer(&mut ring);
        self.idle.lock().push(ring);
        result
    }
}

impl Ring {
    fn new(context: &Arc<Context>) -> Result<Self> {
        let (_current, mut memory, mailbox) =
            (context.enter()?, null_mut(), Mailbox::new(context)?);
        // SAFETY: the call fills one pointer.
        unsafe { cu!(cuMemHostAlloc(&mut memory, SLOTS * SLOT_BYTES, 0)) }?;
        let memory = Handle(memory.cast());
        let mut ring = Self {
            context: context.clone(),
            memory,
            events: Vec::new(),
            written: 0,
            filled: 0,
            mailbox,
        };
        for _ in 0..SLOTS {
            let (mut event, flags) = (null_mut(), sys::CUevent_flags::CU_EVENT_DISABLE_TIMING);
            // SAFETY: the call fills one handle.
            unsafe { cu!(cuEventCreate(&mut event, flags as u32)) }?;
            ring.events.push(Handle(event));
        }
        Ok(ring)
    }

    /// Room to write so many bytes, and the event to record after their transfer. Small pieces share a slot, so
    /// that none of them waits for the card.
    pub fn room(&mut self, bytes: usize) -> Result<(*mut u8, sys::CUevent)> {
        if self.filled + bytes > SLOT_BYTES {
            // SAFETY: the event is alive.
            unsafe { cu!(cuEventSynchronize(self.slot(self.written + 1).1)) }?;
            (self.written, self.filled) = (self.written + 1, 0);
        }
        let ((slot, event), start) = (self.slot(self.written), self.filled);
        self.filled += bytes.next_multiple_of(256);
        Ok((slot.wrapping_add(start), event))
    }

    /// The memory and the event for piece number `piece` of a transfer.
    pub fn slot(&self, piece: usize) -> (*mut u8, sys::CUevent) {
        (self.memory.0.wrapping_add(piece % SLOTS * SLOT_BYTES), self.events[piece % SLOTS].0)
    }
}

impl Drop for Ring {
    fn drop(&mut self) {
        // SAFETY: the memory is freed after the last transfer that used it.
        self.context.release(|| unsafe {
            for event in &self.events {
                _ = cu!(cuEventSynchronize(event.0));
                _ = cu!(cuEventDestroy_v2(event.0));
            }
            cu!(cuMemFreeHost(self.memory.0.cast()))
        });
    }
}
