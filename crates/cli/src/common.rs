//! The flags that every tool has.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use sparsum_io::{Loaded, ReadOptions, Watcher};

use crate::progress::{self, Progress};
use crate::{Exit, Failure, status_line};

/// `-q` and `--threads`.
#[derive(Debug, Clone, Default, clap::Args)]
pub struct Common {
    /// Print nothing but errors
    #[arg(short, long)]
    pub quiet: bool,

    /// Number of threads [default: the cores that the process may use]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=4096))]
    pub threads: Option<u16>,
}

impl Common {
    /// Starts the threads and allows progress bars. Call it once, before any work.
    pub fn start(&self) -> Result<(), Failure> {
        if !self.quiet {
            progress::enable();
        }
        self.start_pool(rayon::ThreadPoolBuilder::new(), 0)
    }

    /// The same for one of several processes that share the cores. The calling thread works too, so
    /// that a process with one core needs no second thread.
    pub fn start_among(&self, processes: usize) -> Result<(), Failure> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        self.start_pool(
            rayon::ThreadPoolBuilder::new().use_current_thread(),
            (cores / processes).max(1),
        )
    }

    fn start_pool(&self, pool: rayon::ThreadPoolBuilder, default: usize) -> Result<(), Failure> {
        pool.num_threads(self.threads.map_or(default, usize::from)).build_global().map_err(
            |error| {
                Failure::machine(format!(
                    "cannot start the threads: {error}; ask for fewer with --threads"
                ))
            },
        )
    }

    /// Prints a warning, unless told to be quiet.
    pub fn warn(&self, warning: impl Display) {
        if !self.quiet {
            status_line::aside(|| _ = writeln!(io::stderr(), "warning: {warning}"));
        }
    }

    /// Prints the JSON if there is any, or else the text unless told to be quiet. It goes to stderr
    /// if data has taken stdout.
    pub fn report(
        &self,
        json: Option<impl Display>,
        text: &str,
        stdout_is_taken: bool,
    ) -> Result<Exit, Failure> {
        let json = json.map(|json| format!("{json}\n"));
        let report = json.as_deref().unwrap_or(if self.quiet { "" } else { text });
        match stdout_is_taken {
            true => io::stderr().write_all(report.as_bytes())?,
            false => io::stdout().write_all(report.as_bytes())?,
        }
        Ok(Exit::Done)
    }

    /// Reads a matrix with a progress bar, and prints the warnings.
    pub fn read(&self, path: &Path, strict: bool) -> Result<Loaded, Failure> {
        Ok(self.warned(sparsum_io::read(path, &read_options(path, strict))?))
    }

    /// The same, showing `watcher` the parts of the matrix as they arrive.
    pub fn read_watched(
        &self,
        path: &Path,
        strict: bool,
        watcher: &mut Watcher<'_>,
    ) -> Result<Loaded, Failure> {
        Ok(self.warned(sparsum_io::read_watched(path, &read_options(path, strict), watcher)?))
    }

    fn warned(&self, loaded: Loaded) -> Loaded {
        loaded.warnings.iter().for_each(|warning| self.warn(warning));
        loaded
    }
}

/// Options that show progress until they are dropped.
pub(crate) fn read_options(path: &Path, strict: bool) -> ReadOptions {
    let size = path.metadata().ok().filter(|file| file.is_file()).map(|file| file.len());
    let progress = Progress::new(format!("reading {}", sparsum_io::input_name(path)), size)
        .map(|progress| Arc::new(move |bytes| progress.advance(bytes)) as _);
    let mut options = ReadOptions::default();
    (options.strict, options.progress) = (strict, progress);
    options
}
