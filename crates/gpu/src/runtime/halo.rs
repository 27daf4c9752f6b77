//! The two buffers through which a card's elements reach MPI and come back.
//!
//! Kernels write and read them directly, also in the host's pinned memory: a copy engine would add its own latency.

use std::ptr::{null_mut, with_exposed_provenance_mut};
use std::sync::Arc;

use cudarc::driver::sys;
use sparsum_backend::Result;

use super::driver::{Handle, cu};
use super::stream::Stream;

pub struct HaloBuffers {
    stream: Arc<Stream>,
    /// Of the outgoing buffer, which the incoming one follows. Zero until it is allocated.
    address: u64,
    bytes: usize,
    is_on_device: bool,
    is_packed: Handle<sys::CUevent_st>,
}

impl HaloBuffers {
    pub(crate) fn new(stream: &Arc<Stream>, bytes: usize, is_on_device: bool) -> Result<Self> {
        let (_current, bytes) = (stream.enter()?, bytes.max(1).next_multiple_of(256));
        let (mut event, flags) = (null_mut(), sys::CUevent_flags::CU_EVENT_DISABLE_TIMING);
        // SAFETY: the call fills one handle.
        unsafe { cu!(cuEventCreate(&mut event, flags as u32)) }?;
        let (stream, is_packed, mut on_host) = (stream.clone(), Handle(event), null_mut());
        let mut buffers = Self { stream, address: 0, bytes, is_on_device, is_packed };
        // SAFETY: each call fills one pointer.
        unsafe {
            if is_on_device {
                // MPI cannot show the memory of a pool to another process.
                cu!(cuMemAlloc_v2(&mut buffers.address, 2 * bytes))?;
            } else {
                cu!(cuMemHostAlloc(&mut on_host, 2 * bytes, 0))?;
                buffers.address = on_host.expose_provenance() as u64;
            }
        }
        Ok(buffers)
    }

    /// The addresses of both, for a kernel on `stream` that touches so many bytes.
    pub(crate) fn addresses(&self, stream: &Arc<Stream>, bytes: usize) -> [u64; 2] {
        assert!(bytes <= self.bytes && Arc::ptr_eq(stream, &self.stream));
        [self.address, self.address + self.bytes as u64]
    }

    /// Marks the work so far as what an exchange must wait for.
    pub(crate) fn note_packed(&mut self) {
        let stream = &self.stream;
        // SAFETY: the event and the stream are alive.
        stream.defer(
            stream.enter().and_then(|_current| unsafe {
                cu!(cuEventRecord(self.is_packed.0, stream.handle()))
            }),
        );
    }

    /// The card stays current during `send`, as an MPI that reads its memory expects.
    pub(crate) fn exchange(&mut self, send: &mut dyn FnMut(*const u8, *mut u8)) {
        let current = self.stream.device.context.enter();
        // SAFETY: the event is alive.
        self.stream.defer(unsafe { cu!(cuEventSynchronize(self.is_packed.0)) });
        let [from, to] =
            self.addresses(&self.stream, 0).map(|at| with_exposed_provenance_mut(at as usize));
        send(from, to);
        self.stream.defer(current.map(drop));
    }
}

impl Drop for HaloBuffers {
    fn drop(&mut self) {
        // SAFETY: the memory is freed after the last kernel that used it.
        self.stream.device.context.release(|| unsafe {
            _ = cu!(cuStreamSynchronize(self.stream.handle()));
            _ = cu!(cuEventDestroy_v2(self.is_packed.0));
            match (self.address, self.is_on_device) {
                (0, _) => Ok(()),
                (address, true) => cu!(cuMemFree_v2(address)),
                (address, false) => {
                    cu!(cuMemFreeHost(with_exposed_provenance_mut(address as usize)))
                }
            }
        });
    }
}
