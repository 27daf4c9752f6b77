//! Lines of any grammar, read on all threads and handed over in their order.

use super::lines::{Chunk, Text};
use crate::error::{Error, Result};
use crate::pipeline;

#[derive(Default)]
struct Job<'a, B> {
    chunk: Chunk<'a>,
    batch: B,
    lines: u64,
    fault: Option<String>,
}

/// `read_line` adds the first line of a text to a batch and gives the rest, or the cause of a fault.
/// `drain` empties a batch, whose first line it is told.
pub(crate) fn scan<B: Default + Send>(
    mut text: Text,
    read_line: impl for<'t> Fn(&'t [u8], &mut B) -> Result<&'t [u8], String> + Sync,
    mut drain: impl FnMut(&mut B, u64) -> Result<()>,
) -> Result<()> {
    let mut line = text.line_number();
    pipeline::run(
        |job: &mut Job<B>| text.next_chunk(&mut job.chunk),
        |job| {
            let (mut rest, mut lines) = (job.chunk.bytes(), 0);
            while !rest.is_empty() && job.fault.is_none() {
                match read_line(rest, &mut job.batch) {
                    Ok(next) => (rest, lines) = (next, lines + 1),
                    Err(cause) => job.fault = Some(cause),
                }
            }
            job.lines = lines;
        },
        |job| {
            drain(&mut job.batch, line)?;
            line += job.lines;
            job.fault.take().map_or(Ok(()), |cause| Err(Error::at(line, cause)))
        },
    )
}

/// The text after its leading spaces and tabs.
#[inline(always)]
pub(crate) fn after_blanks(mut text: &[u8]) -> &[u8] {
    while let [b' ' | b'\t', rest @ ..] = text {
        text = rest;
    }
    text
}

/// The text after the line's end that it starts with.
#[inline(always)]
pub(crate) fn after_ending(text: &[u8]) -> Option<&[u8]> {
    match text {
        [b'\r', b'\n', next @ ..] | [b'\n' | b'\r', next @ ..] => Some(next),
        _ => None,
    }
}
