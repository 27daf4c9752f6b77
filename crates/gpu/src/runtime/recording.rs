//! Work that is repeated as a CUDA graph, which spares the host a launch for each kernel.

use std::ptr::null_mut;
use std::sync::{Arc, Weak};

use cudarc::driver::sys;
use sparsum_backend::Result;

use super::driver::{self, Handle, cu};
use super::stream::Stream;
use super::tape::{self, Owner, Step, Tape};

/// Work that is run as it is twice, the second time onto a tape, and from then on as a graph. If
/// any memory that the graph uses has been freed, the work is run and recorded again.
#[derive(Default)]
pub struct Recording {
    has_run: bool,
    graph: Option<Graph>,
}

impl Recording {
    pub(crate) fn replay(
        &mut self,
        stream: &Arc<Stream>,
        work: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        // Within other work that is being recorded, the steps belong on that tape.
        if !std::mem::replace(&mut self.has_run, true) || tape::is_running() {
            return work();
        }
        let graph = self.graph.as_mut().filter(|graph| Arc::ptr_eq(&graph.stream, stream));
        if let Some(launched) = graph.and_then(Graph::launch) {
            return launched;
        }
        self.graph = None;
        let (result, tape) = tape::record(stream.id(), work);
        result?;
        // The card runs the work while the graph is built.
        self.graph = tape.map_or(Ok(None), |tape| Graph::new(stream, tape))?;
        stream.check()
    }
}

struct Graph {
    handle: Handle<sys::CUgraphExec_st>,
    owners: Vec<Owner>,
    stream: Arc<Stream>,
}

/// Keeps the memory of all owners from being freed, unless some of it has been.
fn hold(owners: &[Owner]) -> Option<Vec<Arc<dyn Send + Sync>>> {
    owners.iter().map(Weak::upgrade).collect()
}

impl Graph {
    fn new(stream: &Arc<Stream>, Tape { steps, mut owners, .. }: Tape) -> Result<Option<Self>> {
        owners.sort_by_key(|owner| owner.as_ptr().addr());
        owners.dedup_by_key(|owner| owner.as_ptr().addr());
        let Some(_held) = hold(&owners) else { return Ok(None) };
        let (_current, mut graph, mut handle) = (stream.enter()?, null_mut(), null_mut());
        let context = stream.device.context.handle.0;
        // SAFETY: the steps have just been queued as they are, and their memory is held. The
        // executable graph does not need the one that it was made from.
        unsafe {
            cu!(cuGraphCreate(&mut graph, 0))?;
            let can_overlap = stream.device.properties.target.overlaps_kernels();
            let add = |last: Option<sys::CUgraphNode>, (index, step): (usize, &Step)| {
                let pair = (&steps[index.saturating_sub(1)], step);
                let overlaps = can_overlap
                    && matches!(pair, (Step::Launch(_), Step::Launch(next)) if next.awaits);
                let node = add_node(graph, last.filter(|_| !overlaps), step, context)?;
                last.filter(|_| overlaps)
                    .map_or(Ok(()), |last| overlap(graph, last, node))
                    .map(|()| Some(node))
            };
            let result = (steps.iter().enumerate().try_fold(None, add))
                .and_then(|_| cu!(cuGraphInstantiateWithFlags(&mut handle, graph, 0)));
            _ = cu!(cuGraphDestroy(graph));
            result?;
        }
        Ok(Some(Self { handle: Handle(handle), owners, stream: stream.clone() }))
    }

    /// Gives `None` if some of the graph's memory has been freed.
    fn launch(&mut self) -> Option<Result<()>> {
        let (_held, stream) = (hold(&self.owners)?, &self.stream);
        let _turn = stream.turn.lock();
        // SAFETY: the memory is held now, and any freeing of it will be queued after this.
        let launch = |_current| unsafe { cu!(cuGraphLaunch(self.handle.0, stream.handle())) };
        let launched = stream.enter().and_then(launch);
        stream.retire(None);
        Some(launched)
    }
}

/// Lets one kernel start as soon as another admits it.
///
/// # Safety
///
/// Both are nodes of the graph, and the second awaits the first.
unsafe fn overlap(graph: sys::CUgraph, from: sys::CUgraphNode, to: sys::CUgraphNode) -> Result<()> {
    // The call is newer than cudarc's declarations. An edge is a port at each end, a type, and five zeros.
    type Node = sys::CUgraphNode;
    type Add = unsafe extern "C" fn(sys::CUgraph, &Node, &Node, &[u8; 8], usize) -> u32;
    const PROGRAMMATIC: [u8; 8] = [1, 0, 1, 0, 0, 0, 0, 0];
    let address = driver::library()?.address("cuGraphAddDependencies_v2")?;
    // SAFETY: that is the function's type.
    driver::check(unsafe {
        std::mem::transmute::<usize, Add>(address)(graph, &from, &to, &PROGRAMMATIC, 1)
    })
}

/// Adds a step that runs after the `last` one.
///
/// # Safety
///
/// The graph, the node and the step's memory must exist in this context.
unsafe fn add_node(
    graph: sys::CUgraph,
    last: Option<sys::CUgraphNode>,
    step: &Step,
    context: sys::CUcontext,
) -> Result<sys::CUgraphNode> {
    let (mut node, after, count) = (null_mut(), last.as_slice().as_ptr(), last.iter().len());
    let after = if count == 0 { std::ptr::null() } else { after };
    match step {
        Step::Launch(launch) => {
            let ([blocks, threads, shared], mut places) = (launch.sizes(), launch.parameters());
            let kernel = sys::CUDA_KERNEL_NODE_PARAMS {
                func: launch.function,
                gridDimX: blocks,
                gridDimY: 1,
                gridDimZ: 1,
                blockDimX: threads,
                blockDimY: 1,
                blockDimZ: 1,
                sharedMemBytes: shared,
                kernelParams: places.as_mut_ptr(),
                extra: null_mut(),
                kern: null_mut(),
                ctx: null_mut(),
            };
            // SAFETY: the driver copies the arguments during the call.
            unsafe { cu!(cuGraphAddKernelNode_v2(&mut node, graph, after, count, &kernel)) }
        }
        &Step::Clear { pointer: dst, bytes: width } => {
            let zeros = sys::CUDA_MEMSET_NODE_PARAMS {
                dst,
                pitch: 0,
                value: 0,
                elementSize: 1,
                width,
                height: 1,
            };
            // SAFETY: the caller vouches for the range.
            unsafe { cu!(cuGraphAddMemsetNode(&mut node, graph, after, count, &zeros, context)) }
        }
    }
    .map(|()| node)
}

impl Drop for Graph {
    fn drop(&mut self) {
        self.stream.retire(Some(Handle(self.handle.0)));
    }
}

impl Stream {
    /// Destroys the graph that was retired last, and keeps this one in its place. That takes as long as a small
    /// iteration, so it waits until the card is busy.
    pub fn retire(&self, graph: Option<Handle<sys::CUgraphExec_st>>) {
        if let Some(last) = std::mem::replace(&mut *self.retired.lock(), graph) {
            // SAFETY: nothing launches it again, and the driver lets a launch in flight finish first.
            self.device.context.release(|| unsafe { cu!(cuGraphExecDestroy(last.0)) });
        }
    }
}
