//! One line on a terminal that says what is going on, also while the work itself is silent.

use std::io::stderr;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use terminal_size::terminal_size_of;

use crate::{printable, progress};

const REFRESH: Duration = Duration::from_millis(125);
/// The spinner, and the space after it.
const MARGIN: usize = 2;

static SHOWN: Mutex<Option<ProgressBar>> = Mutex::new(None);

/// The line disappears when this is dropped.
pub struct StatusLine(Option<(Sender<()>, JoinHandle<()>)>);

impl StatusLine {
    /// Where progress is to be shown, and once the work has taken a while, keeps showing what
    /// `describe` says for a width of so many columns.
    pub fn start(describe: impl Fn(usize) -> String + Send + 'static) -> Self {
        let (stop, stopped) = mpsc::channel();
        let draw = move || {
            let mut wait = progress::DELAY;
            while stopped.recv_timeout(wait) == Err(RecvTimeoutError::Timeout) {
                let width = terminal_size_of(stderr()).map_or(80, |(width, _)| width.0.into());
                let mut shown = shown();
                let bar = shown.get_or_insert_with(new_bar);
                bar.set_message(printable(describe(usize::saturating_sub(width, MARGIN))));
                bar.tick();
                wait = REFRESH;
            }
            shown().take().inspect(ProgressBar::finish_and_clear);
        };
        let thread = progress::is_enabled().then(|| thread::Builder::new().spawn(draw).ok());
        Self(thread.flatten().map(|thread| (stop, thread)))
    }
}

impl Drop for StatusLine {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}

/// Takes the line away while `print` writes to stderr.
pub(crate) fn aside(print: impl FnOnce()) {
    match &*shown() {
        Some(bar) => bar.suspend(print),
        None => print(),
    }
}

fn shown() -> MutexGuard<'static, Option<ProgressBar>> {
    SHOWN.lock().unwrap_or_else(PoisonError::into_inner)
}

fn new_bar() -> ProgressBar {
    let style =
        ProgressStyle::with_template("{spinner:.cyan} {wide_msg}").expect("a valid template");
    ProgressBar::no_length().with_style(style.tick_chars("|/-\\ "))
}
