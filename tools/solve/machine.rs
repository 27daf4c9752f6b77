//! While the matrix is being read, opens a GPU and sends it what has arrived.

use std::ops::Range;
use std::path::Path;
use std::sync::mpsc::{self, Receiver};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use sparsum::{Context, Cuda, Device};

use crate::solve::args::{Args, BackendChoice, Source};
use crate::solve::failure::failure;

/// The driver's files on Linux and under WSL. Where there is one, there is hardly a doubt of a card.
const DEVICE_FILES: [&str; 2] = ["/dev/nvidiactl", "/dev/dxg"];
/// Elsewhere, reading waits this long to hear whether a GPU that is required exists.
const PATIENCE: Duration = Duration::from_millis(500);

pub struct Machine {
    context: Context,
    opening: Option<JoinHandle<Option<Cuda>>>,
    /// Disconnects once a GPU that is required is known to exist.
    searching: Option<Receiver<()>>,
    opened: Option<Cuda>,
}

impl Machine {
    /// Starts to open the GPU if it is wanted, or likely to be from the size of the file.
    pub fn start(args: &Args, source: &Source) -> Self {
        let likely_entries = match source {
            Source::Poisson(size) => size.saturating_pow(3).saturating_mul(7),
            Source::File(path) => path.metadata().map_or(0, |file| file.len() as usize / 16),
        };
        let (ordinal, is_required) =
            (args.device.unwrap_or(0), args.backend == BackendChoice::Cuda);
        let context = match args.backend {
            BackendChoice::Auto => Context::default().with_automatic_backend(args.device),
            BackendChoice::Cuda => Context::default().with_gpu(ordinal),
            BackendChoice::Cpu => Context::default(),
        };
        let ((search, searching), shared) = (mpsc::channel(), context.clone());
        let open = move || {
            // For a card that is missing, the sender lives until the process ends.
            let is_missing = is_required && !Device::count().is_ok_and(|count| ordinal < count);
            let _search = is_missing.then_some(search);
            match shared.open_gpu_for(likely_entries) {
                // The main thread may be waiting for input that never ends.
                Err(error) if is_required => failure(error).leave(),
                opened => opened.ok()?,
            }
        };
        let opening = (args.backend != BackendChoice::Cpu).then(|| thread::spawn(open));
        if is_required && !DEVICE_FILES.iter().any(|file| Path::new(file).exists()) {
            _ = searching.recv_timeout(PATIENCE);
        }
        Self { context, opening, searching: is_required.then_some(searching), opened: None }
    }

    /// Sends a part of the matrix ahead, if a GPU is ready for it. A failure is left for the
    /// solver to meet again and to report.
    pub fn offer(&mut self, array: Range<usize>, part: &[u8]) -> bool {
        if let Some(opening) = self.opening.take_if(|opening| opening.is_finished()) {
            self.opened = opening.join().expect("opening a device does not panic");
        }
        self.opened.as_ref().is_some_and(|cuda| cuda.send_early(array, part).is_ok())
    }

    /// Waits for a GPU that is required, so that only one thread can report its failure.
    pub fn into_context(mut self) -> Context {
        if self.searching.is_some() {
            self.opening.take().map(JoinHandle::join);
        }
        self.context.clone()
    }
}

/// A missing GPU is reported before any fault of the input, however the two threads race.
impl Drop for Machine {
    fn drop(&mut self) {
        self.searching.iter().for_each(|search| _ = search.recv());
    }
}
