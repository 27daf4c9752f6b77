//! Chooses the backend. While the matrix is being read, it opens a GPU and sends it what has arrived.

use std::ops::Range;
use std::path::Path;
use std::sync::mpsc::{self, Receiver};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use sparsum::{Backend, Cuda, Device, Error};
use sparsum_cli::Failure;

use crate::args::{Args, BackendChoice, Source};
use crate::failure;

/// The entries from which a GPU repays its start-up against one thread; see docs/performance.md.
const ENTRIES_FOR_ONE_THREAD: f64 = 2.9e6;
/// The host's speed grows with about this power of its threads.
const THREAD_SCALING: f64 = 0.7;
/// The driver's files on Linux and under WSL. Where there is one, there is hardly a doubt of a card.
const DEVICE_FILES: [&str; 2] = ["/dev/nvidiactl", "/dev/dxg"];
/// Elsewhere, reading waits this long to hear whether a GPU that is required exists.
const PATIENCE: Duration = Duration::from_millis(500);

pub struct Machine<'a> {
    args: &'a Args,
    opening: Option<JoinHandle<(Result<Device, Error>, f64)>>,
    /// Disconnects once a GPU that is required is known to exist.
    searching: Option<Receiver<()>>,
    /// The backend once the opening has ended, and the seconds that it took.
    opened: Option<(Result<Cuda, Error>, f64)>,
}

fn gpu_pays(entries: usize) -> bool {
    entries as f64
        >= ENTRIES_FOR_ONE_THREAD * (rayon::current_num_threads() as f64).powf(THREAD_SCALING)
}

impl<'a> Machine<'a> {
    /// Starts to open the GPU if it is wanted, or likely to be from the size of the file.
    pub fn start(args: &'a Args, source: &Source) -> Self {
        let likely_entries = match source {
            Source::Poisson(size) => size.saturating_pow(3).saturating_mul(7),
            Source::File(path) => path.metadata().map_or(0, |file| file.len() as usize / 16),
        };
        let mut machine = Self { args, opening: None, searching: None, opened: None };
        machine.open_if_wanted(likely_entries);
        if !DEVICE_FILES.iter().any(|file| Path::new(file).exists()) {
            machine.searching.iter().for_each(|search| _ = search.recv_timeout(PATIENCE));
        }
        machine
    }

    fn open_if_wanted(&mut self, entries: usize) -> bool {
        let wanted = match self.args.backend {
            BackendChoice::Auto => gpu_pays(entries),
            choice => choice == BackendChoice::Cuda,
        };
        if wanted && self.opening.is_none() && self.opened.is_none() {
            let ordinal = self.args.device.unwrap_or(0);
            let (search, searching) = mpsc::channel();
            let is_required = self.args.backend == BackendChoice::Cuda;
            self.searching = is_required.then_some(searching);
            self.opening = Some(thread::spawn(move || {
                let start = Instant::now();
                // For a card that is missing, the sender lives until the process ends.
                let search =
                    (!Device::count().is_ok_and(|count| ordinal < count)).then_some(search);
                let device = Device::open(ordinal);
                if let (Err(error), true) = (&device, is_required) {
                    // The main thread may be waiting for input that never ends.
                    failure(error.clone()).leave();
                }
                drop(search);
                (device, start.elapsed().as_secs_f64())
            }));
        }
        wanted
    }

    fn finish_opening(&mut self) {
        if let Some(opening) = self.opening.take() {
            let ((device, seconds), start) =
                (opening.join().expect("opening a device does not panic"), Instant::now());
            self.opened =
                Some((device.and_then(Cuda::new), seconds + start.elapsed().as_secs_f64()));
        }
    }

    /// Sends a part of the matrix ahead, if a GPU is ready for it. A failure is left for the
    /// solver to meet again and to report.
    pub fn offer(&mut self, array: Range<usize>, part: &[u8]) -> bool {
        if self.opening.as_ref().is_some_and(JoinHandle::is_finished) {
            self.finish_opening();
        }
        matches!(&self.opened, Some((Ok(cuda), _)) if cuda.send_early(array, part).is_ok())
    }

    /// The backend for a matrix, and the seconds that it took to get ready.
    pub fn backend(mut self, entries: usize, is_complex: bool) -> Result<(Backend, f64), Failure> {
        let wanted = self.open_if_wanted(entries);
        if !wanted && self.args.device.is_some() {
            self.args
                .common
                .warn("solving on the CPU, as the system is too small to repay a GPU's start-up");
        }
        if !wanted {
            return Ok((Backend::Cpu, 0.0));
        }
        self.finish_opening();
        let ((cuda, seconds), start) =
            (self.opened.take().expect("it was just opened"), Instant::now());
        let cuda = cuda.and_then(|cuda| match is_complex {
            true => cuda.load_complex_kernels().map(|()| cuda),
            false => Ok(cuda),
        });
        let seconds = seconds + start.elapsed().as_secs_f64();
        match cuda {
            Ok(cuda) => Ok((Backend::Cuda(cuda), seconds)),
            Err(error) if self.args.backend == BackendChoice::Cuda => Err(failure(error)),
            Err(error) => {
                if !Device::is_absent(&error) || self.args.device.is_some() {
                    self.args.common.warn(format!("solving on the CPU, because {error}"));
                }
                Ok((Backend::Cpu, seconds))
            }
        }
    }
}

/// A missing GPU is reported before any fault of the input, however the two threads race.
impl Drop for Machine<'_> {
    fn drop(&mut self) {
        self.searching.iter().for_each(|search| _ = search.recv());
    }
}
