//! Where a solver runs, and the choice of that.

use std::sync::{Mutex, OnceLock};
use std::time::Instant;

use sparsum_backend::Result;
use sparsum_gpu::{Cuda, Device};

/// The entries from which a GPU repays its start-up against one thread; see docs/performance.md.
const ENTRIES_FOR_ONE_THREAD: f64 = 2.9e6;
/// The host's speed grows with about this power of its threads.
const THREAD_SCALING: f64 = 0.7;

/// Where a solver runs.
#[derive(Clone, Default)]
#[non_exhaustive]
pub enum Backend {
    /// On the host's threads.
    #[default]
    Cpu,
    /// On one NVIDIA card.
    Cuda(Cuda),
}

/// A card that is opened when a matrix first calls for it.
pub(crate) struct Card {
    /// Absent where any will do.
    pub ordinal: Option<usize>,
    /// Whether every matrix goes there. Otherwise those do that repay its start-up, if it works.
    pub is_required: bool,
    opened: OnceLock<Result<Cuda>>,
    seconds: Mutex<f64>,
}

/// A backend, and why it is the CPU if the caller has reason to expect a GPU.
#[derive(Default)]
pub(crate) struct Choice {
    pub backend: Backend,
    pub why_on_cpu: Option<String>,
    /// What makes it slower than it could be.
    pub warning: Option<String>,
}

impl Choice {
    pub fn of(backend: Backend) -> Self {
        Self { backend, why_on_cpu: None, warning: None }
    }

    pub fn cpu_because(cause: impl std::fmt::Display) -> Self {
        Self {
            backend: Backend::Cpu,
            why_on_cpu: Some(format!("solving on the CPU, because {cause}")),
            warning: None,
        }
    }
}

pub(crate) fn repays_gpu(entries: usize, threads: usize) -> bool {
    entries as f64 >= ENTRIES_FOR_ONE_THREAD * (threads as f64).powf(THREAD_SCALING)
}

impl Card {
    pub fn new(ordinal: Option<usize>, is_required: bool) -> Self {
        Self { ordinal, is_required, opened: OnceLock::new(), seconds: Mutex::new(0.0) }
    }

    pub fn open(&self) -> Result<Cuda> {
        let open = || Device::open(self.ordinal.unwrap_or(0)).and_then(Cuda::new);
        self.opened.get_or_init(|| self.timed(open)).clone()
    }

    /// Counts `work` as part of the start-up.
    pub fn timed<R>(&self, work: impl FnOnce() -> R) -> R {
        let (start, result) = (Instant::now(), work());
        self.seconds
            .lock()
            .into_iter()
            .for_each(|mut seconds| *seconds += start.elapsed().as_secs_f64());
        result
    }

    pub fn seconds(&self) -> f64 {
        self.seconds.lock().map_or(0.0, |seconds| *seconds)
    }

    pub fn choose(&self, repays: bool, is_complex: bool) -> Result<Choice> {
        if !self.is_required && !repays {
            let named = self
                .ordinal
                .map(|_| Choice::cpu_because("the system is too small to repay a GPU's start-up"));
            return Ok(named.unwrap_or_default());
        }
        let ready = self.open().and_then(|cuda| match is_complex {
            true => self.timed(|| cuda.load_complex_kernels()).map(|()| cuda),
            false => Ok(cuda),
        });
        match ready {
            Ok(cuda) => Ok(Choice::of(Backend::Cuda(cuda))),
            Err(error) if self.is_required => Err(error),
            Err(error) if Device::is_absent(&error) && self.ordinal.is_none() => {
                Ok(Choice::default())
            }
            Err(error) => Ok(Choice::cpu_because(error)),
        }
    }
}
