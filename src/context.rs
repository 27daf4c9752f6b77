//! What a solver may use of its host program's machine.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use sparsum_backend::{Error, Result, host_memory};
use sparsum_gpu::Cuda;
use sparsum_matrix::float_env;
use sparsum_matrix::interrupt::{self, Flag};
use sparsum_matrix::threads::{self, Threads};

use crate::backend::{Backend, Card, Choice, repays_gpu};

/// The threads, the memory and the backend of solvers. Its clones share them.
///
/// The default is the CPU, with as many threads as rayon's global pool has and no budget. Its own
/// threads and a GPU that it has opened are given back with the last clone and the last solver.
#[derive(Clone, Default)]
pub struct Context {
    threads: Option<(Arc<Threads>, NonZeroUsize)>,
    budget: Option<u64>,
    backend: Backend,
    /// It takes the place of the backend.
    card: Option<Arc<Card>>,
    interrupt: Option<Flag>,
}

impl Context {
    /// Lets each call work on up to `count` threads, the caller's own included; zero counts as one.
    ///
    /// A call from a thread of a rayon pool works in that pool instead.
    pub fn with_threads(self, count: usize) -> Self {
        Self {
            threads: Some((Arc::default(), NonZeroUsize::new(count).unwrap_or(NonZeroUsize::MIN))),
            ..self
        }
    }

    /// Limits what each solver allocates on the host, beside the caller's matrix and vectors.
    ///
    /// A factorisation counts its bytes. Any other method is passed over by an estimate of its peak.
    pub fn with_memory_budget(self, bytes: u64) -> Self {
        Self { budget: Some(bytes), ..self }
    }

    /// While another thread has `flag` set, a solver's call soon ends with [`Error::Interrupted`], in a setup too.
    /// The solver stays usable, but sets up anew, and an update may or may not have taken place.
    ///
    /// A call from a thread of a rayon pool is not interrupted, and solvers on MPI ranks refuse the flag.
    pub fn with_interrupt(self, flag: Arc<AtomicBool>) -> Self {
        Self { interrupt: Some(flag), ..self }
    }

    /// Solves on this backend. A [`Cuda`] brings its own memory pool, budget and stream.
    pub fn with_backend(self, backend: Backend) -> Self {
        Self { backend, card: None, ..self }
    }

    /// Solves on the GPU with this number, which is opened when it is first needed.
    pub fn with_gpu(self, device: usize) -> Self {
        Self { card: Some(Card::new(Some(device), true).into()), ..self }
    }

    /// Solves on a GPU, by default the first, where a system repays its start-up. The CPU takes over
    /// if there is none, if it cannot be opened, or if it runs out of memory.
    pub fn with_automatic_backend(self, device: Option<usize>) -> Self {
        Self { card: Some(Card::new(device, false).into()), ..self }
    }

    /// Opens the GPU that a sparse matrix of so many entries would go to, if any. That takes a few
    /// tenths of a second, which another thread can spend while the matrix is being made.
    pub fn open_gpu_for(&self, entries: usize) -> Result<Option<Cuda>> {
        match (&self.card, &self.backend) {
            (Some(card), _) => (card.is_required || repays_gpu(entries, self.threads()))
                .then(|| card.open())
                .transpose(),
            (None, Backend::Cuda(cuda)) => Ok(Some(cuda.clone())),
            (None, Backend::Cpu) => Ok(None),
        }
    }

    /// The seconds that it has spent on opening a GPU and on loading its kernels and libraries.
    pub fn startup_seconds(&self) -> f64 {
        self.card.as_deref().map_or(0.0, Card::seconds)
    }

    /// Runs `work` on the context's threads, such as reading a file or checking a matrix.
    pub fn install<R>(&self, work: impl FnOnce() -> R) -> R {
        self.on_threads(usize::MAX, work)
    }

    fn on_threads<R>(&self, entries: usize, work: impl FnOnce() -> R) -> R {
        match &self.threads {
            Some((threads, count)) => threads.run(Some(count.get()), entries, work),
            None => threads::run(entries, work),
        }
    }

    /// Every call of a solver goes through here.
    #[doc(hidden)]
    pub fn run<V>(&self, entries: usize, work: impl FnOnce() -> Result<V>) -> Result<V> {
        let work = || self.on_threads(entries, || host_memory::guarded(work));
        match &self.interrupt {
            Some(flag) => interrupt::catch(flag, work).unwrap_or(Err(Error::Interrupted)),
            None => work(),
        }
    }

    /// The backend of a solver on these ranks.
    #[cfg(feature = "mpi")]
    pub(crate) fn choose_on_ranks(
        &self,
        world: &sparsum_dist::World,
        is_complex: bool,
    ) -> Result<Choice> {
        world.check_thread()?;
        if self.interrupt.is_some() {
            return Err(Error::not_distributed("an interrupt"));
        }
        let choice =
            <dyn sparsum_backend::Communicator>::agree(world, self.choose(|_| false, is_complex))?;
        let Backend::Cuda(cuda) = &choice.backend else { return Ok(choice) };
        let own = cuda.time_sliced_card();
        let sharers =
            world.each_on_node(own.unwrap_or(0)).iter().filter(|&&card| Some(card) == own).count();
        let warning = (sharers > 1).then(|| {
            format!(
                "{sharers} ranks take turns on one GPU, which slows every exchange; give each a GPU of its \
                 own, or start NVIDIA's Multi-Process Service with 'nvidia-cuda-mps-control -d'"
            )
        });
        Ok(Choice { warning, ..choice })
    }

    /// The most threads that a call works on.
    pub fn threads(&self) -> usize {
        match &self.threads {
            Some((_, count)) if rayon::current_thread_index().is_none() => count.get(),
            _ => rayon::current_num_threads(),
        }
    }

    pub(crate) fn budget(&self) -> u64 {
        self.budget.unwrap_or(u64::MAX)
    }

    /// The card, if the CPU may take its place.
    pub(crate) fn optional_card(&self) -> Option<&Card> {
        self.card.as_deref().filter(|card| !card.is_required)
    }

    pub(crate) fn timed<R>(&self, work: impl FnOnce() -> R) -> R {
        match &self.card {
            Some(card) => card.timed(work),
            None => work(),
        }
    }

    /// The backend for a matrix, given whether that repays a GPU's start-up against so many threads.
    pub(crate) fn choose(
        &self,
        repays: impl FnOnce(usize) -> bool,
        is_complex: bool,
    ) -> Result<Choice> {
        match &self.card {
            Some(card) => {
                float_env::by_default(|_| card.choose(repays(self.threads()), is_complex))
            }
            None => Ok(Choice::of(self.backend.clone())),
        }
    }
}
