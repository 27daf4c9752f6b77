//! Runs native work without the GIL, while Python's own thread hears signals and runs callbacks.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use pyo3::exceptions::{PyKeyboardInterrupt, PyMemoryError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use sparsum::Error;
use sparsum_bindings::contain;

/// A setup for fewer entries is over long before a second has passed, and not worth a thread.
const FEWEST_TO_WATCH: usize = 1 << 14;
const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);
/// That of a main thread.
const STACK_BYTES: usize = 8 << 20;

/// A line of the history: the column and the attempt from 0, the iteration, the residual, the seconds and the method.
pub type Step = (usize, usize, usize, f64, f64, String);

/// Tells the caller of a step, and hears whether to go on.
pub type Tell<'a> = dyn FnMut(&Step) -> ControlFlow<()> + 'a;

pub fn exception(error: Error) -> PyErr {
    let message = error.to_string().replace("ask for least squares", "ask for least_squares=True");
    match error {
        Error::OutOfMemory(_) => PyMemoryError::new_err(message),
        Error::Device(_) | Error::Breakdown(_) => PyRuntimeError::new_err(message),
        Error::Interrupted => PyKeyboardInterrupt::new_err(()),
        _ => PyValueError::new_err(message),
    }
}

/// Python's side of a call.
struct Host<'a> {
    callback: Option<&'a Py<PyAny>>,
    flag: &'a AtomicBool,
    heard: Instant,
    raised: Option<PyErr>,
}

impl Host<'_> {
    /// A callback's exception ends the solve in good order. That of a signal's handler cannot wait for that.
    fn attend(&mut self, step: Option<&Step>) -> ControlFlow<()> {
        let (callback, mut stops) = (self.callback.zip(step), false);
        if self.raised.is_none() && (callback.is_some() || self.heard.elapsed() >= SIGNAL_INTERVAL)
        {
            self.heard = Instant::now();
            self.raised = Python::attach(|py| {
                py.check_signals().inspect_err(|_| self.flag.store(true, Relaxed))?;
                callback.map_or(Ok(()), |(callback, step)| {
                    callback.call1(py, step.clone())?.is_truthy(py).map(|wish| stops = wish)
                })
            })
            .err();
        }
        if stops || self.raised.is_some() {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    }
}

/// Runs `work` on a matrix of so many entries. A signal's exception sets `flag`, which the work must heed.
pub fn call<V: Send>(
    py: Python,
    (entries, flag): (usize, &AtomicBool),
    callback: Option<&Py<PyAny>>,
    work: impl FnOnce(&mut Tell) -> Result<V, Error> + Send,
) -> PyResult<V> {
    let mut host = Host { callback, flag, heard: Instant::now(), raised: None };
    let result = py.detach(|| match entries < FEWEST_TO_WATCH {
        true => contain(|| work(&mut |step| host.attend(Some(step)))),
        false => watched(&mut host, work),
    });
    flag.store(false, Relaxed);
    host.raised.map_or(Ok(()), Err)?;
    result.map_err(PyRuntimeError::new_err)?.map_err(exception)
}

/// Only the calling thread can run a signal's handler, so another does the work.
fn watched<V: Send>(
    host: &mut Host,
    work: impl FnOnce(&mut Tell) -> Result<V, Error> + Send,
) -> Result<Result<V, Error>, String> {
    let ((ask, questions), (answer, answers)) = (mpsc::channel::<Step>(), mpsc::channel());
    let has_callback = host.callback.is_some();
    let run = move || {
        let mut tell = |step: &Step| match has_callback && ask.send(step.clone()).is_ok() {
            true => answers.recv().unwrap_or(ControlFlow::Break(())),
            false => ControlFlow::Continue(()),
        };
        contain(|| work(&mut tell))
    };
    thread::scope(|scope| {
        let worker = thread::Builder::new()
            .name("sparsum".into())
            .stack_size(STACK_BYTES)
            .spawn_scoped(scope, run);
        let Ok(worker) = worker else {
            return Ok(Err(Error::OutOfMemory("the system refuses another thread".into())));
        };
        loop {
            match questions.recv_timeout(SIGNAL_INTERVAL) {
                Ok(step) => _ = answer.send(host.attend(Some(&step))),
                Err(RecvTimeoutError::Timeout) => _ = host.attend(None),
                Err(RecvTimeoutError::Disconnected) => {
                    return worker.join().expect("a panic has been contained");
                }
            }
        }
    })
}
