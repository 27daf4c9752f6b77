//! The flags that every tool has.

use std::fmt::Display;
use std::io::{self, Write};

use crate::progress;
use crate::{CoreSet, Exit, Failure, own_cores, printable, printable_json, status_line, threads};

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
        self.start_pool(rayon::ThreadPoolBuilder::new(), threads::cores())
    }

    /// The same for one of several processes on a machine, given the [`own_cores`] of each. The
    /// calling thread works too, so that a process with one core needs no second thread.
    pub fn start_among(&self, processes: &[CoreSet]) -> Result<(), Failure> {
        let cores = threads::share(&own_cores(), processes, threads::cores());
        self.start_pool(rayon::ThreadPoolBuilder::new().use_current_thread(), cores)
    }

    fn start_pool(&self, pool: rayon::ThreadPoolBuilder, cores: usize) -> Result<(), Failure> {
        let asked = self.threads.map(usize::from).or_else(threads::asked_by_environment);
        let (asked, most) = (asked.unwrap_or(cores), threads::most(cores));
        if asked > most {
            self.warn(format!(
                "using {most} threads, not {asked}, which is far more than there are cores"
            ));
        }
        pool.num_threads(asked.min(most)).build_global().map_err(|error| {
            Failure::machine(format!(
                "cannot start the threads: {error}; ask for fewer with --threads"
            ))
        })
    }

    /// Prints a warning, unless told to be quiet.
    pub fn warn(&self, warning: impl Display) {
        if !self.quiet {
            status_line::aside(|| _ = writeln!(io::stderr(), "warning: {}", printable(warning)));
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
        let json = json.map(|json| printable_json(json) + "\n");
        let report = json.as_deref().unwrap_or(if self.quiet { "" } else { text });
        match stdout_is_taken {
            true => io::stderr().write_all(report.as_bytes())?,
            false => io::stdout().write_all(report.as_bytes())?,
        }
        Ok(Exit::Done)
    }
}
