//! The handle to the backend.

use std::ffi::c_void;
use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;
use sparsum_backend::Result;
use sparsum_matrix::float_env;

use super::early::EarlyArrays;
use super::registers::Registers;
use crate::runtime::buffer::Buffer;
use crate::runtime::cache::digest;
use crate::runtime::device::Device;
use crate::runtime::grid::{Grid, MOST_BLOCKS};
use crate::runtime::sources::Unit;
use crate::runtime::stream::Stream;

/// The CUDA backend: a handle to one stream and one memory pool on one card.
///
/// Its clones share both, and may be used on several threads at once. The memory goes back to the
/// driver when the last clone and the last solver are dropped. A call leaves the thread's current
/// CUDA context as it was.
#[derive(Clone)]
pub struct Cuda {
    pub(crate) stream: Arc<Stream>,
    pub(super) registers: Arc<Registers>,
    pub(super) multiprocessors: usize,
    pub(super) early: Arc<Mutex<EarlyArrays>>,
}

impl Cuda {
    /// Takes over an open card.
    pub fn new(device: Device) -> Result<Self> {
        Self::with_budget(device, None)
    }

    /// The same, but with at most `budget` bytes in arrays at one time. Work that needs more fails
    /// with [`Error::OutOfMemory`](sparsum_backend::Error::OutOfMemory).
    pub fn with_budget(device: Device, budget: Option<u64>) -> Result<Self> {
        float_env::by_default(|_| Self::on(Stream::new(device, budget)?))
    }

    /// The same, but all work is queued on the caller's `CUstream` or `cudaStream_t`, behind what
    /// the caller has queued there. Null is the legacy default stream.
    ///
    /// # Safety
    ///
    /// `stream` must be a stream, and must not be destroyed or captured while this backend, a clone
    /// of it, or anything made with it exists.
    pub unsafe fn on_stream(
        device: Device,
        stream: *mut c_void,
        budget: Option<u64>,
    ) -> Result<Self> {
        float_env::by_default(|_| {
            // SAFETY: whatever uses the stream holds the result.
            Self::on(unsafe { Stream::borrow(device, stream.cast(), budget) }?)
        })
    }

    fn on(stream: Arc<Stream>) -> Result<Self> {
        Ok(Self {
            registers: Arc::new(Registers::new(&stream)?),
            multiprocessors: stream.device.properties.multiprocessors,
            early: Arc::default(),
            stream,
        })
    }

    /// Loads the kernels for complex systems all at once; otherwise each is loaded when needed.
    pub fn load_complex_kernels(&self) -> Result<()> {
        float_env::by_default(|_| self.stream.device.modules.lock().load(Unit::all(true)))
    }

    /// Waits until the work that has been queued on a `CUstream` or `cudaStream_t` is done. Null is the legacy
    /// default stream.
    ///
    /// # Safety
    ///
    /// `stream` must be a stream that is not being captured.
    pub unsafe fn wait_for(&self, stream: *mut c_void) -> Result<()> {
        let _current = self.stream.enter()?;
        // SAFETY: the caller's promise.
        unsafe { crate::runtime::driver::cu!(cuStreamSynchronize(stream.cast())) }
    }

    /// Leaves the card current on this thread until the process ends, as an MPI that has mapped its memory expects.
    #[doc(hidden)]
    pub fn stay_current(&self) -> Result<()> {
        self.stream
            .enter()
            .map(|current| std::mem::forget((current, self.stream.device.context.clone())))
    }

    /// A number that tells this card from others, if processes that share it take turns.
    #[doc(hidden)]
    pub fn time_sliced_card(&self) -> Option<u64> {
        let card = &self.stream.device.properties;
        card.is_time_sliced()?.then(|| card.uuids().ok().map(|names| digest(names.own)))?
    }

    /// The card's product name.
    pub fn name(&self) -> String {
        self.stream.device.name().into()
    }

    /// The most device memory that was allocated at one time, in bytes.
    pub fn peak_bytes(&self) -> u64 {
        self.stream.pool.peak()
    }

    /// The device memory that is allocated now, in bytes.
    pub fn bytes_in_use(&self) -> u64 {
        self.stream.pool.in_use()
    }

    /// Waits for all work, and gives the driver the memory that the pool keeps for later solves.
    pub fn release_idle_memory(&self) -> Result<()> {
        self.stream.enter().and_then(|_current| self.stream.pool.trim(self.stream.handle()))
    }

    /// Sends a part of the array at `addresses`, on this thread alone. It spares the next upload
    /// that part, if that is of the same array and finds the part unchanged.
    #[doc(hidden)]
    pub fn send_early(&self, addresses: Range<usize>, part: &[u8]) -> Result<()> {
        self.early.lock().send(&self.stream, addresses, part)
    }

    pub(super) fn buffer<T>(&self, len: usize) -> Result<Buffer<T>> {
        Buffer::new(&self.stream, len)
    }

    pub(super) fn zeroed<T>(&self, len: usize) -> Result<Buffer<T>> {
        Buffer::zeroed(&self.stream, len)
    }

    /// A grid that fills the card, for a kernel that loops over `count` items.
    pub(super) fn looping(&self, count: usize) -> Grid {
        let grid = Grid::threads(count);
        // A multiple of every number of blocks that a multiprocessor commonly holds at once.
        Grid { blocks: grid.blocks.clamp(1, (24 * self.multiprocessors).min(MOST_BLOCKS)), ..grid }
    }
}
