//! The queue of work on a card, the memory pool behind it, and recorded graphs.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::ptr::null_mut;
use std::rc::Rc;

use cudarc::driver::sys;
use sparsum_backend::{Error, Result};

use crate::device::Device;
use crate::driver::check;
use crate::shapes::Shapes;
use crate::sources::Unit;

pub struct Stream {
    pub device: RefCell<Device>,
    pub handle: sys::CUstream,
    /// Null on a card without memory pools.
    pub pool: sys::CUmemoryPool,
    pub functions: RefCell<HashMap<(Unit, &'static str), sys::CUfunction>>,
    pub shapes: RefCell<Shapes>,
    pub bytes_in_use: Cell<u64>,
    pub peak_bytes: Cell<u64>,
    /// The first failure of an operation that had no way to return it.
    failure: RefCell<Option<Error>>,
}

impl Stream {
    pub fn new(device: Device) -> Result<Self> {
        device.bind()?;
        let (mut handle, mut pool) = (null_mut(), null_mut());
        // SAFETY: the calls fill one handle each, and the threshold is the 64-bit value expected.
        unsafe {
            check(sys::cuStreamCreate(
                &mut handle,
                sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32,
            ))?;
            if device.has_pools {
                check(sys::cuDeviceGetDefaultMemPool(&mut pool, device.handle()))?;
                // Freed memory stays in the pool; asking the driver again would cost milliseconds.
                let mut threshold = u64::MAX;
                let attribute = sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
                check(sys::cuMemPoolSetAttribute(pool, attribute, (&raw mut threshold).cast()))?;
            }
        }
        let (functions, bytes_in_use, peak_bytes, failure) = Default::default();
        Ok(Self {
            shapes: Shapes::cached(&device).into(),
            device: device.into(),
            handle,
            pool,
            functions,
            bytes_in_use,
            peak_bytes,
            failure,
        })
    }

    /// The stream of a card that has loaded no kernels yet.
    pub fn open(ordinal: usize) -> Result<Rc<Self>> {
        Self::new(Device::open_bare(ordinal)?).map(Rc::new)
    }

    /// The seconds that some work takes on an idle card.
    pub fn time(&self, work: impl FnOnce() -> Result<()>) -> Result<f64> {
        self.synchronize()?;
        let start = std::time::Instant::now();
        work()?;
        self.synchronize().map(|()| start.elapsed().as_secs_f64())
    }

    /// Binds the card to this thread, or reports an earlier failure.
    pub fn enter(&self) -> Result<()> {
        self.failure.borrow().clone().map_or_else(|| self.device.borrow().bind(), Err)
    }

    /// Runs work whose failure must wait for the next [`Stream::enter`].
    pub fn enqueue(&self, work: impl FnOnce() -> Result<()>) {
        if let Err(error) = self.enter().and_then(|()| work()) {
            // Nothing after a skipped step can be trusted, so this is no reason to try again.
            self.failure.replace(Some(Error::Device(error.to_string())));
        }
    }

    pub fn synchronize(&self) -> Result<()> {
        self.enter()?;
        // SAFETY: the stream is alive.
        check(unsafe { sys::cuStreamSynchronize(self.handle) })
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        if self.device.get_mut().bind().is_ok() {
            // SAFETY: every buffer and graph holds the stream, so none is left.
            unsafe {
                sys::cuStreamSynchronize(self.handle);
                sys::cuStreamDestroy_v2(self.handle);
            }
        }
    }
}

/// Work that is run as it is once, which loads its kernels, and from then on as a graph.
#[derive(Default)]
pub struct Recording {
    has_run: bool,
    graph: Option<(sys::CUgraphExec, Rc<Stream>)>,
}

impl Recording {
    pub fn replay(&mut self, stream: &Rc<Stream>, work: impl FnOnce() -> Result<()>) -> Result<()> {
        if !std::mem::replace(&mut self.has_run, true) {
            return work();
        }
        stream.enter()?;
        let graph = match &self.graph {
            Some((graph, _)) => *graph,
            None => self.graph.insert((capture(stream, work)?, stream.clone())).0,
        };
        // SAFETY: by the seam's contract, the recorded work's buffers are still those in use.
        check(unsafe { sys::cuGraphLaunch(graph, stream.handle) })
    }
}

fn capture(stream: &Stream, work: impl FnOnce() -> Result<()>) -> Result<sys::CUgraphExec> {
    let (mut graph, mut executable) = (null_mut(), null_mut());
    // SAFETY: the capture is always ended, and the graph is destroyed after its last use.
    unsafe {
        check(sys::cuStreamBeginCapture_v2(
            stream.handle,
            sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED,
        ))?;
        let recorded = work().and_then(|()| stream.enter());
        let ended = check(sys::cuStreamEndCapture(stream.handle, &mut graph));
        let result = recorded
            .and(ended)
            .and_then(|()| check(sys::cuGraphInstantiateWithFlags(&mut executable, graph, 0)));
        if !graph.is_null() {
            sys::cuGraphDestroy(graph);
        }
        result.map(|()| executable)
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        if let Some((graph, stream)) = self.graph.take() {
            // SAFETY: the driver lets a launch in flight finish first.
            stream.enqueue(|| check(unsafe { sys::cuGraphExecDestroy(graph) }));
        }
    }
}
