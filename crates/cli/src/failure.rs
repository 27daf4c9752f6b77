//! How a tool ends.

use std::io::{self, Write};
use std::panic::{self, PanicHookInfo};

use sparsum_matrix::{float_env, memory};

use crate::exit::Exit;
use crate::{interrupt, printable, signals};

/// Why a tool stops early.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Failure {
    /// The exit code.
    pub exit: Exit,
    /// What goes to stderr, as one line; nothing if it is empty.
    pub message: String,
}

impl Failure {
    /// A missed tolerance or a failed check.
    pub fn missed(message: impl ToString) -> Self {
        Self { exit: Exit::Missed, message: message.to_string() }
    }

    /// Bad usage or bad input.
    pub fn bad_input(message: impl ToString) -> Self {
        Self { exit: Exit::BadInput, message: message.to_string() }
    }

    /// Something that the machine cannot do.
    pub fn machine(message: impl ToString) -> Self {
        Self { exit: Exit::Machine, message: message.to_string() }
    }

    /// Prints the message and ends the process from any thread, leaving no temporary file.
    pub fn leave(&self) -> ! {
        self.print();
        signals::leave(self.exit)
    }

    /// Writes the message to stderr.
    pub fn print(&self) {
        if !self.message.is_empty() {
            let _ = writeln!(io::stderr(), "{}", printable(&self.message));
        }
    }

    /// What is left of a failed write where the exit code is a verdict, which no closed pipe changes.
    pub fn unless_closed_pipe(self) -> Result<(), Self> {
        if self.exit == Exit::Done { Ok(()) } else { Err(self) }
    }

    /// Both failures, with the exit code of the graver one.
    pub fn and(self, other: Self) -> Self {
        let message = format!("{}. Also: {}", self.message, other.message);
        Self { exit: self.exit.max(other.exit), message }
    }
}

/// For errors in writing. A closed pipe is no fault: the reader has all that it wants.
impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self { exit: Exit::Done, message: String::new() },
            _ => Self::machine(error),
        }
    }
}

/// Runs a tool's `main`: prints its failure, and turns signals and panics into clean ends. Gives the exit code.
pub fn run(tool: &str, main: impl FnOnce() -> Result<Exit, Failure>) -> u8 {
    // A preloaded library or a wrapper may have turned traps on. Every later thread inherits this.
    float_env::enter();
    signals::install(tool);
    let name = tool.to_owned();
    panic::set_hook(Box::new(move |panic| {
        let failure = explain_panic(&name, panic);
        failure.print();
        signals::leave(failure.exit);
    }));
    let result = memory::catch(main).unwrap_or_else(|lack| Err(Failure::machine(lack)));
    let exit = result.unwrap_or_else(|failure| {
        failure.print();
        failure.exit
    });
    if interrupt::is_pending() {
        signals::die_of(crate::os::SIGINT);
    }
    exit as u8
}

fn explain_panic(tool: &str, panic: &PanicHookInfo) -> Failure {
    let payload = panic.payload();
    let text = (payload.downcast_ref::<String>().map(String::as_str))
        .or_else(|| payload.downcast_ref::<&str>().copied())
        .unwrap_or("no details");
    let place = panic.location().map(|place| format!(" ({place})")).unwrap_or_default();
    Failure::machine(format!("{tool}: internal error, please report it: {text}{place}"))
}
