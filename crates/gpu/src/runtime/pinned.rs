//! Memory of the host that kernels read over the bus.

use std::ptr::null_mut;
use std::sync::Arc;

use sparsum_backend::Result;

use super::buffer::Buffer;
use super::driver::cu;
use super::stream::Stream;

pub struct Pinned {
    address: u64,
    stream: Arc<Stream>,
}

impl Pinned {
    /// The copy is made in the order of the stream.
    pub fn copy_of(buffer: &Buffer<u8>) -> Result<Self> {
        let (stream, mut memory) = (buffer.stream(), null_mut());
        let _current = stream.enter()?;
        // SAFETY: the call fills one pointer.
        unsafe { cu!(cuMemHostAlloc(&mut memory, buffer.bytes().max(1), 0)) }?;
        let pinned = Self { address: memory.expose_provenance() as u64, stream: stream.clone() };
        // SAFETY: both have so many bytes, and are freed only after the stream has passed.
        unsafe {
            cu!(cuMemcpyDtoHAsync_v2(memory, buffer.pointer, buffer.bytes(), stream.handle()))
        }?;
        Ok(pinned)
    }

    /// It is the same on the card as on the host.
    pub fn address(&self) -> u64 {
        self.address
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        // SAFETY: the memory is freed after the last kernel that read it.
        self.stream.device.context.release(|| unsafe {
            _ = cu!(cuStreamSynchronize(self.stream.handle()));
            cu!(cuMemFreeHost(std::ptr::with_exposed_provenance_mut(self.address as usize)))
        });
    }
}
