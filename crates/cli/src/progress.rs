//! Progress in bytes, shown on a terminal once the work has taken a while.

use std::io::{IsTerminal, stderr};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

pub(crate) const DELAY: Duration = Duration::from_millis(500);
static ENABLED: AtomicBool = AtomicBool::new(false);

/// The bar disappears when this is dropped.
pub(crate) struct Progress {
    label: String,
    total: Option<u64>,
    done: AtomicU64,
    started: OnceLock<Instant>,
    bar: OnceLock<ProgressBar>,
}

pub(crate) fn enable() {
    let is_dumb = std::env::var_os("TERM").is_some_and(|name| name == "dumb");
    ENABLED.store(stderr().is_terminal() && !is_dumb, Relaxed);
}

pub(crate) fn is_enabled() -> bool {
    ENABLED.load(Relaxed)
}

impl Progress {
    /// `None` where no progress is to be shown.
    pub fn new(label: String, total: Option<u64>) -> Option<Self> {
        let (done, started, bar) = Default::default();
        is_enabled().then_some(Self { label, total, done, started, bar })
    }

    pub fn advance(&self, bytes: u64) {
        let done = self.done.fetch_add(bytes, Relaxed) + bytes;
        if self.started.get_or_init(Instant::now).elapsed() >= DELAY {
            self.bar.get_or_init(|| self.new_bar()).set_position(done);
        }
    }

    fn new_bar(&self) -> ProgressBar {
        // The label comes last, where a narrow window cuts it short.
        let (bar, template) = match self.total {
            Some(total) => (ProgressBar::new(total), "{bar:10} {percent:>3}% {wide_msg}"),
            None => (ProgressBar::no_length(), "{spinner} {bytes} {wide_msg}"),
        };
        bar.with_style(ProgressStyle::with_template(template).expect("a valid template"))
            .with_message(crate::printable(&self.label))
            .with_finish(ProgressFinish::AndClear)
    }
}
