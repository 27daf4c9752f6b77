//! The queue of work on a card, with the memory behind it.
//!
//! Several threads may queue work at once. Their steps interleave, and run one after another.

use std::ptr::null_mut;
use std::sync::{Arc, OnceLock};

use cudarc::driver::sys;
use parking_lot::Mutex;
use sparsum_backend::{Error, Result};

use super::context::Current;
use super::device::Device;
use super::driver::{Handle, cu};
use super::pool::Pool;
use super::shapes::Shapes;
use super::tape::{self, Owner, Step};

/// The handle that means a different stream on each thread.
const PER_THREAD: usize = 2;

pub struct Stream {
    handle: Handle<sys::CUstream_st>,
    is_borrowed: bool,
    pub pool: Pool,
    pub device: Device,
    pub shapes: Mutex<Shapes>,
    /// Held while queueing a graph, or steps that no graph may come between.
    pub turn: Mutex<()>,
    pub retired: Mutex<Option<Handle<sys::CUgraphExec_st>>>,
    /// The first failure of an operation that had no way to return it.
    failure: OnceLock<Error>,
}

impl Stream {
    pub fn new(device: Device, budget: Option<u64>) -> Result<Arc<Self>> {
        let (_current, mut handle) = (device.context.enter()?, null_mut());
        let pool = Pool::new(&device.context, &device.properties, budget)?;
        let flags = sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
        // SAFETY: the call fills one handle.
        unsafe { cu!(cuStreamCreate(&mut handle, flags)) }?;
        Ok(Self::of(device, pool, handle, false))
    }

    /// # Safety
    ///
    /// The handle must be a stream, and stay one until the result has been dropped.
    pub unsafe fn borrow(
        device: Device,
        handle: sys::CUstream,
        budget: Option<u64>,
    ) -> Result<Arc<Self>> {
        let refuse = |why: &str| Err(Error::Input(format!("the CUDA stream {why}")));
        if handle.addr() == PER_THREAD {
            return refuse("is the per-thread default, but a solver may move between threads");
        }
        let pool = {
            let (_current, mut context) = (device.context.enter()?, null_mut());
            // SAFETY: the caller vouches for the stream, and the call fills one handle.
            unsafe { cu!(cuStreamGetCtx(handle, &mut context)) }?;
            if context != device.context.handle.0 {
                return refuse("does not belong to the primary context of this GPU");
            }
            Pool::new(&device.context, &device.properties, budget)?
        };
        Ok(Self::of(device, pool, handle, true))
    }

    fn of(device: Device, pool: Pool, handle: sys::CUstream, is_borrowed: bool) -> Arc<Self> {
        let (shapes, (turn, retired, failure)) =
            (Shapes::cached(&device.properties).into(), Default::default());
        Arc::new(Self {
            handle: Handle(handle),
            is_borrowed,
            pool,
            device,
            shapes,
            turn,
            retired,
            failure,
        })
    }

    /// The stream of a card that has loaded no kernels yet.
    pub fn open(ordinal: usize) -> Result<Arc<Self>> {
        Self::new(Device::open_bare(ordinal)?, None)
    }

    pub fn handle(&self) -> sys::CUstream {
        self.handle.0
    }

    /// What tells this stream from any other that is alive.
    pub fn id(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    /// The seconds that some work takes on an idle card.
    pub fn time(&self, work: impl FnOnce() -> Result<()>) -> Result<f64> {
        self.synchronize()?;
        let start = std::time::Instant::now();
        work()?;
        self.synchronize().map(|()| start.elapsed().as_secs_f64())
    }

    /// Makes the card current for work that is no [`Step`], or reports an earlier failure.
    pub fn enter(&self) -> Result<Current> {
        tape::spoil();
        self.check()?;
        self.device.context.enter()
    }

    pub fn check(&self) -> Result<()> {
        self.failure.get().cloned().map_or(Ok(()), Err)
    }

    /// Keeps a failure for the next call that can return it.
    pub fn defer(&self, result: Result<()>) {
        if let Err(error) = result {
            // Nothing after a skipped step can be trusted, so this is no reason to try again.
            _ = self.failure.set(Error::Device(error.to_string()));
        }
    }

    /// Queues a step, and notes it with the owners of its memory if a tape is running.
    ///
    /// # Safety
    ///
    /// The step must touch only memory that is allocated on this stream.
    pub unsafe fn queue(&self, step: Step, owners: Vec<Owner>) {
        let queue = || {
            self.check()?;
            let (_current, stream) = (self.device.context.enter()?, self.handle());
            match &step {
                Step::Launch(launch) => {
                    let ([blocks, threads, shared], mut places) =
                        (launch.sizes(), launch.parameters());
                    // SAFETY: the driver copies the arguments during the call.
                    #[rustfmt::skip]
                    let result = unsafe { cu!(cuLaunchKernel(
                        launch.function, blocks, 1, 1, threads, 1, 1, shared, stream, places.as_mut_ptr(), null_mut(),
                    )) };
                    result
                }
                // SAFETY: the caller vouches for the range.
                &Step::Clear { pointer, bytes } => unsafe {
                    cu!(cuMemsetD8Async(pointer, 0, bytes, stream))
                },
            }
        };
        self.defer(queue());
        tape::note(self.id(), step, owners);
    }

    pub fn synchronize(&self) -> Result<()> {
        let _current = self.enter()?;
        // SAFETY: the stream is alive.
        unsafe { cu!(cuStreamSynchronize(self.handle())) }
    }

    pub fn room(&self) -> Result<u64> {
        self.enter().and_then(|_current| self.pool.room())
    }

    pub fn check_room(&self, bytes: u64) -> Result<()> {
        self.enter().and_then(|_current| self.pool.check_room(bytes))
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.retire(None);
        // SAFETY: every buffer and graph holds the stream, so none is left.
        self.device.context.release(|| unsafe {
            _ = self.pool.trim(self.handle());
            if self.is_borrowed { Ok(()) } else { cu!(cuStreamDestroy_v2(self.handle())) }
        });
    }
}
