//! Passes the events of a solve on to `-v`, the progress line, the history and Ctrl-C.

use std::io::{self, Write};
use std::ops::ControlFlow;
use std::sync::{Arc, Mutex, MutexGuard};

use sparsum::{Event, Level};
use sparsum_cli::{StatusLine, interrupt};

use crate::solve::args::{Args, Request};
use crate::solve::history::History;
use crate::solve::progress::Progress;
use crate::solve::system::System;

pub struct Tracker {
    is_verbose: bool,
    is_first_run: bool,
    may_cancel: bool,
    history: History,
    progress: Arc<Mutex<Progress>>,
    /// `-v` would scroll it away.
    _line: Option<StatusLine>,
}

impl Tracker {
    /// Starts as the analysis does.
    pub fn start<T, A>(args: &Args, request: &Request, system: &System<T, A>) -> Self {
        // A bad tolerance is for the solver to refuse.
        let tolerance = request.parameters.limits().map_or(0.0, |limits| limits.tolerance);
        let progress = Arc::new(Mutex::new(Progress::new(tolerance)));
        let shown = progress.clone();
        let describe = move |width| lock(&shown).line(width);
        interrupt::note_activity(&lock(&progress).activity());
        Self {
            is_verbose: args.verbose,
            is_first_run: true,
            may_cancel: false,
            history: History::new(system.guesses.is_none()),
            progress,
            _line: (!args.verbose).then(|| StatusLine::start(describe)),
        }
    }

    /// Lets Ctrl-C cancel the solve once there is an iterate to save, in place of ending the tool.
    pub fn cancelling(self) -> Self {
        Self { may_cancel: true, ..self }
    }

    pub fn begin_column(&mut self, column: usize, columns: usize) {
        lock(&self.progress).begin_column(column, columns);
        if self.is_first_run {
            self.history.begin_column();
        }
    }

    /// From here on the work is a repetition, which is neither printed nor recorded.
    pub fn repeat(&mut self) {
        self.is_first_run = false;
        lock(&self.progress).repeat();
    }

    pub fn note(&mut self, event: Event<'_>) -> ControlFlow<()> {
        let mut progress = lock(&self.progress);
        progress.note(event);
        match event {
            Event::Iteration(number, residual) => {
                interrupt::defer(self.may_cancel);
                if self.is_first_run {
                    self.history.record(number, residual);
                }
            }
            _ => interrupt::note_activity(&progress.activity()),
        }
        if self.is_verbose && self.is_first_run {
            let _ = io::stderr().write_all(describe(event).as_bytes());
        }
        if interrupt::is_pending() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    /// Takes the progress line away.
    pub fn finish(self) -> History {
        interrupt::defer(false);
        self.history
    }
}

fn lock(progress: &Mutex<Progress>) -> MutexGuard<'_, Progress> {
    progress.lock().expect("a panic ends the tool")
}

/// What `-v` prints about an event.
fn describe(event: Event<'_>) -> String {
    match event {
        Event::Setup(method) => format!("setting up {method}\n"),
        Event::Levels([]) => String::new(),
        Event::Levels(levels) => {
            let row = |(number, level): (usize, &Level)| {
                format!("{number:>5} {:>12} {:>14}\n", level.rows, level.entries)
            };
            let complexity = levels.iter().map(|level| level.entries).sum::<usize>() as f64
                / levels[0].entries as f64;
            let table: String = levels.iter().enumerate().map(row).collect();
            format!(
                "level         rows       nonzeros\n{table}operator complexity {complexity:.2}\n"
            )
        }
        Event::Iteration(number, residual) => format!("{number:>5} {residual:.3e}\n"),
        _ => String::new(),
    }
}
