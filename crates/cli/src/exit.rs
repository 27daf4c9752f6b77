//! The exit codes.

/// The exit codes of every tool.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    /// 0: done.
    Done = 0,
    /// 1: ran, but missed the tolerance or failed a check.
    Missed = 1,
    /// 2: bad usage or bad input.
    BadInput = 2,
    /// 3: the machine cannot do it: no GPU, out of memory, a failed write.
    Machine = 3,
}
