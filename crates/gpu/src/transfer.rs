//! Copies between host and device through a small ring of pinned memory.
//!
//! The driver copies ordinary memory at a sixth of the bus's speed, and pinning a whole matrix
//! takes longer still. So all threads fill one slot of the ring while another is on the bus.

use std::cell::Cell;
use std::ptr::null_mut;
use std::rc::Rc;

use bytemuck::Pod;
use cudarc::driver::sys;
use rayon::prelude::*;
use sparsum_backend::Result;

use crate::driver::check;
use crate::memory::Buffer;
use crate::stream::Stream;

const SLOTS: usize = 3;
const SLOT_BYTES: usize = 8 << 20;

/// The ring, and for each slot the event that marks the end of its last transfer.
#[derive(Default)]
pub struct Staging {
    ring: Option<(*mut u8, [sys::CUevent; SLOTS])>,
    /// The pieces that have been written.
    written: Cell<usize>,
}

impl Staging {
    pub fn allocate(&mut self) -> Result<()> {
        let (mut memory, mut events) = (null_mut(), [null_mut(); SLOTS]);
        // SAFETY: the calls fill one handle each.
        unsafe {
            check(sys::cuMemHostAlloc(&mut memory, SLOTS * SLOT_BYTES, 0))?;
            for event in &mut events {
                check(sys::cuEventCreate(
                    event,
                    sys::CUevent_flags::CU_EVENT_DISABLE_TIMING as u32,
                ))?;
            }
        }
        self.ring = Some((memory.cast(), events));
        Ok(())
    }

    pub fn free(&mut self) {
        if let Some((memory, events)) = self.ring.take() {
            // SAFETY: the stream that used them has finished.
            unsafe {
                events.into_iter().for_each(|event| _ = sys::cuEventDestroy_v2(event));
                sys::cuMemFreeHost(memory.cast());
            }
        }
    }

    /// The slot that was written the longest ago.
    fn next_slot(&self) -> (*mut u8, sys::CUevent) {
        self.slot(self.written.replace(self.written.get() + 1))
    }

    /// The memory and the event for piece number `piece` of a transfer.
    fn slot(&self, piece: usize) -> (*mut u8, sys::CUevent) {
        let (memory, events) = self.ring.expect("an open device has its ring");
        (memory.wrapping_add(piece % SLOTS * SLOT_BYTES), events[piece % SLOTS])
    }
}

pub(crate) fn copy_in_parallel(from: &[u8], to: &mut [u8]) {
    const SHARE: usize = 256 << 10;
    if from.len() <= SHARE {
        return to.copy_from_slice(from);
    }
    to.par_chunks_mut(SHARE)
        .zip(from.par_chunks(SHARE))
        .for_each(|(to, from)| to.copy_from_slice(from));
}

impl<T: Pod> Buffer<T> {
    pub(crate) fn from_host(stream: &Rc<Stream>, values: &[T]) -> Result<Self> {
        let buffer = Self::new(stream, values.len())?;
        buffer.write(values).map(|()| buffer)
    }

    pub(crate) fn write(&self, values: &[T]) -> Result<()> {
        assert_eq!(values.len(), self.len());
        self.write_bytes(0, bytemuck::cast_slice(values), copy_in_parallel)
    }

    /// Overwrites the bytes from `start` on. `copy` fills a slot of the ring.
    pub(crate) fn write_bytes(
        &self,
        start: usize,
        bytes: &[u8],
        copy: fn(&[u8], &mut [u8]),
    ) -> Result<()> {
        assert!(start + bytes.len() <= self.len() * size_of::<T>());
        self.stream.enter()?;
        let (device, stream) = (self.stream.device.borrow(), self.stream.handle);
        for (piece, bytes) in bytes.chunks(SLOT_BYTES).enumerate() {
            let ((slot, event), to) =
                (device.staging.next_slot(), self.pointer + (start + piece * SLOT_BYTES) as u64);
            // SAFETY: once its event has passed, the slot is ours; the piece fits it and the buffer.
            unsafe {
                check(sys::cuEventSynchronize(event))?;
                copy(bytes, std::slice::from_raw_parts_mut(slot, bytes.len()));
                check(sys::cuMemcpyHtoDAsync_v2(to, slot.cast(), bytes.len(), stream))?;
                check(sys::cuEventRecord(event, stream))?;
            }
        }
        Ok(())
    }

    /// Copies the elements from `start` on, after all earlier work.
    pub(crate) fn read(&self, start: usize, values: &mut [T]) -> Result<()> {
        assert!(start + values.len() <= self.len());
        self.stream.enter()?;
        let (device, stream) = (self.stream.device.borrow(), self.stream.handle);
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(values);
        let total = bytes.len();
        let request = |piece: usize| {
            let ((slot, event), done) = (device.staging.slot(piece), piece * SLOT_BYTES);
            if done >= total {
                return Ok(());
            }
            // SAFETY: the stream orders this after the slot's last transfer, and the host has
            // emptied it; the piece fits it and the buffer.
            unsafe {
                check(sys::cuMemcpyDtoHAsync_v2(
                    slot.cast(),
                    self.at(start) + done as u64,
                    SLOT_BYTES.min(total - done),
                    stream,
                ))?;
                check(sys::cuEventRecord(event, stream))
            }
        };
        request(0)?;
        for (piece, bytes) in bytes.chunks_mut(SLOT_BYTES).enumerate() {
            request(piece + 1)?;
            let (slot, event) = device.staging.slot(piece);
            // SAFETY: once its event has passed, the slot holds the piece.
            unsafe {
                check(sys::cuEventSynchronize(event))?;
                copy_in_parallel(std::slice::from_raw_parts(slot, bytes.len()), bytes);
            }
        }
        Ok(())
    }

    pub(crate) fn element(&self, index: usize) -> Result<T> {
        let mut value = [T::zeroed()];
        self.read(index, &mut value).map(|()| value[0])
    }

    pub(crate) fn to_host(&self) -> Result<Vec<T>> {
        let mut values = sparsum_matrix::memory::zeroed(self.len());
        self.read(0, &mut values).map(|()| values)
    }
}
