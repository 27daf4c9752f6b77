//! What can be wrong with a file, and where.

use std::{fmt, io};

/// Whose fault an [`Error`] is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The file could not be opened, read or decompressed.
    Unreadable,
    /// The contents are damaged, ambiguous or not what was asked for.
    Invalid,
    /// The matrix does not fit in the memory available.
    OutOfMemory,
}

/// Why a file was refused. It displays as `FILE:LINE: cause`.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{remark}")]
pub struct Error {
    kind: ErrorKind,
    remark: Remark,
}

/// A guess that reading had to make. It displays as `FILE:LINE: cause`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Warning(Remark);

#[derive(Debug, Clone, PartialEq, Eq)]
struct Remark {
    /// Empty until the remark passes the code that knows the name.
    file: String,
    line: Option<u64>,
    cause: String,
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// Whose fault it is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The line at fault, from 1, where one line is.
    pub fn line(&self) -> Option<u64> {
        self.remark.line
    }

    #[doc(hidden)]
    pub fn new(kind: ErrorKind, line: Option<u64>, cause: impl Into<String>) -> Self {
        Self { kind, remark: Remark { file: String::new(), line, cause: cause.into() } }
    }

    pub(crate) fn invalid(cause: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, None, cause)
    }

    pub(crate) fn at(line: u64, cause: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, Some(line), cause)
    }

    /// The same in a text that `lines` others come before.
    pub(crate) fn after_lines(mut self, lines: impl FnOnce() -> u64) -> Self {
        self.remark.line = self.remark.line.map(|line| line + lines());
        self
    }

    /// Adds advice to a fault of the contents.
    pub(crate) fn advising(mut self, advice: &str) -> Self {
        if self.kind == ErrorKind::Invalid {
            self.remark.cause = format!("{}; {advice}", self.remark.cause);
        }
        self
    }

    pub(crate) fn in_file(mut self, file: &str) -> Self {
        self.remark.name(file);
        self
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        let kind = match error.kind() {
            io::ErrorKind::OutOfMemory => ErrorKind::OutOfMemory,
            _ => ErrorKind::Unreadable,
        };
        Self::new(kind, None, error.to_string())
    }
}

/// For the writers, whose own faults are a lack of memory.
impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        Self::new(io::ErrorKind::OutOfMemory, error.remark.cause)
    }
}

impl Warning {
    pub(crate) fn new(line: Option<u64>, cause: impl Into<String>) -> Self {
        Self(Remark { file: String::new(), line, cause: cause.into() })
    }

    pub(crate) fn after_lines(&mut self, lines: impl FnOnce() -> u64) {
        self.0.line = self.0.line.map(|line| line + lines());
    }

    pub(crate) fn advise(&mut self, advice: &str) {
        self.0.cause = format!("{}; {advice}", self.0.cause);
    }

    pub(crate) fn name_file(&mut self, file: &str) {
        self.0.name(file);
    }

    /// The error that strict reading makes of this warning.
    pub(crate) fn refusal(mut self) -> Error {
        self.0.cause.push_str(" (refused, as reading is strict)");
        Error { kind: ErrorKind::Invalid, remark: self.0 }
    }

    /// An error in a part that the matrix can do without.
    pub(crate) fn excusing(mut error: Error, consequence: &str) -> Self {
        error.remark.cause = format!("{}; {consequence}", error.remark.cause);
        Self(error.remark)
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Remark {
    fn name(&mut self, file: &str) {
        if self.file.is_empty() {
            self.file = file.to_owned();
        }
    }
}

impl fmt::Display for Remark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line}: {}", self.file, self.cause),
            None => write!(f, "{}: {}", self.file, self.cause),
        }
    }
}

/// A piece of the input, made short and safe to print.
pub(crate) fn quoted(bytes: &[u8]) -> String {
    const SHOWN: usize = 40;
    let ellipsis = if bytes.len() > SHOWN { "..." } else { "" };
    format!("`{}{ellipsis}`", bytes[..bytes.len().min(SHOWN)].escape_ascii())
}

/// A count with the right form of its noun.
pub(crate) fn counted(count: usize, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}
