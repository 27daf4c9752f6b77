//! Copies between host and device.

use std::sync::Arc;

use bytemuck::Pod;
use rayon::prelude::*;
use sparsum_backend::Result;

use super::buffer::Buffer;
use super::driver::cu;
use super::mailbox;
use super::staging::SLOT_BYTES;
use super::stream::Stream;

pub fn copy_in_parallel(from: &[u8], to: &mut [u8]) {
    const SHARE: usize = 256 << 10;
    if from.len() <= SHARE {
        return to.copy_from_slice(from);
    }
    to.par_chunks_mut(SHARE)
        .zip(from.par_chunks(SHARE))
        .for_each(|(to, from)| to.copy_from_slice(from));
}

impl<T: Pod> Buffer<T> {
    pub(crate) fn from_host(stream: &Arc<Stream>, values: &[T]) -> Result<Self> {
        let buffer = Self::new(stream, values.len())?;
        buffer.write(values).map(|()| buffer)
    }

    pub(crate) fn write(&self, values: &[T]) -> Result<()> {
        assert_eq!(values.len(), self.len());
        self.write_at(0, values)
    }

    /// Overwrites the elements from `start` on.
    pub(crate) fn write_at(&self, start: usize, values: &[T]) -> Result<()> {
        self.write_bytes(
            start * size_of::<T>(),
            bytemuck::cast_slice(values),
            &mut copy_in_parallel,
        )
    }

    /// Overwrites the bytes from `start` on. `copy` fills a slot of the ring.
    pub(crate) fn write_bytes(
        &self,
        start: usize,
        bytes: &[u8],
        copy: &mut dyn FnMut(&[u8], &mut [u8]),
    ) -> Result<()> {
        assert!(start + bytes.len() <= self.bytes());
        let (_current, stream) = (self.stream().enter()?, self.stream().handle());
        self.stream().device.staging.with_ring(|ring| {
            for (piece, bytes) in bytes.chunks(SLOT_BYTES).enumerate() {
                let ((slot, event), to) =
                    (ring.room(bytes.len())?, self.pointer + (start + piece * SLOT_BYTES) as u64);
                // SAFETY: no transfer uses that room, and the piece fits it and the buffer.
                unsafe {
                    copy(bytes, std::slice::from_raw_parts_mut(slot, bytes.len()));
                    cu!(cuMemcpyHtoDAsync_v2(to, slot.cast(), bytes.len(), stream))?;
                    cu!(cuEventRecord(event, stream))?;
                }
            }
            Ok(())
        })
    }

    /// Copies the elements from `start` on, after all earlier work.
    pub(crate) fn read(&self, start: usize, values: &mut [T]) -> Result<()> {
        self.read_before(start, values, &mut || Ok(()))
    }

    /// The same, and then runs `next`, which need not wait for a few elements to arrive.
    pub(crate) fn read_before(
        &self,
        start: usize,
        values: &mut [T],
        next: &mut dyn FnMut() -> Result<()>,
    ) -> Result<()> {
        assert!(start + values.len() <= self.len());
        if !size_of::<T>().is_multiple_of(4) || size_of_val(values) > 4 * mailbox::WORDS {
            return self.read_in_pieces(start, values).and_then(|()| next());
        }
        let (_current, bytes) = (self.stream().enter()?, bytemuck::cast_slice_mut(values));
        // SAFETY: the range lies inside this buffer.
        self.stream().device.staging.with_ring(|ring| unsafe {
            ring.mailbox.fetch(self.stream(), self.at(start), bytes, next)
        })
    }

    fn read_in_pieces(&self, start: usize, values: &mut [T]) -> Result<()> {
        let (_current, stream) = (self.stream().enter()?, self.stream().handle());
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(values);
        let total = bytes.len();
        self.stream().device.staging.with_ring(|ring| {
            let request = |piece: usize| {
                let ((slot, event), done) = (ring.slot(piece), piece * SLOT_BYTES);
                if done >= total {
                    return Ok(());
                }
                let (from, length) = (self.at(start) + done as u64, SLOT_BYTES.min(total - done));
                // SAFETY: the stream orders this after the slot's last transfer, and the host has
                // emptied it; the piece fits it and the buffer.
                unsafe {
                    cu!(cuMemcpyDtoHAsync_v2(slot.cast(), from, length, stream))?;
                    cu!(cuEventRecord(event, stream))
                }
            };
            request(0)?;
            for (piece, bytes) in bytes.chunks_mut(SLOT_BYTES).enumerate() {
                request(piece + 1)?;
                let (slot, event) = ring.slot(piece);
                // SAFETY: once its event has passed, the slot holds the piece.
                unsafe {
                    cu!(cuEventSynchronize(event))?;
                    copy_in_parallel(std::slice::from_raw_parts(slot, bytes.len()), bytes);
                }
            }
            Ok(())
        })
    }

    pub(crate) fn element(&self, index: usize) -> Result<T> {
        self.elements(index).map(|[value]| value)
    }

    pub(crate) fn elements<const N: usize>(&self, start: usize) -> Result<[T; N]> {
        let mut values = [T::zeroed(); N];
        self.read(start, &mut values).map(|()| values)
    }

    pub(crate) fn to_host(&self) -> Result<Vec<T>> {
        let mut values = sparsum_matrix::memory::zeroed(self.len());
        self.read(0, &mut values).map(|()| values)
    }
}
