//! Text as single lines, or as chunks of whole lines. LF, CRLF and CR each end a line.

use std::io::Read;
use std::ops::Range;

use crate::ReadOptions;
use crate::error::{Error, Result};
use crate::source::{self, Mapping, PIPE_BYTES, Source};

/// Keeps an endless line from filling the memory.
const LONGEST_LINE: usize = 16 << 20;
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// Whole lines, in a mapping or in a buffer that is reused.
#[derive(Default)]
pub(crate) struct Chunk<'a> {
    mapped: Option<&'a [u8]>,
    buffer: Vec<u8>,
    range: Range<usize>,
}

impl Chunk<'_> {
    pub fn bytes(&self) -> &[u8] {
        &self.mapped.unwrap_or(&self.buffer)[self.range.clone()]
    }
}

pub(crate) struct Text<'a> {
    feed: Feed<'a>,
    /// What is left of the chunk that single lines are taken from.
    current: Chunk<'a>,
    line: u64,
}

struct Feed<'a> {
    source: Source<'a>,
    options: &'a ReadOptions,
    position: usize,
    /// The start of a line that the last read of a stream cut in two.
    carry: Vec<u8>,
    ended: bool,
}

impl<'a> Text<'a> {
    pub fn new(source: Source<'a>, options: &'a ReadOptions) -> Self {
        let feed = Feed { source, options, position: 0, carry: Vec::new(), ended: false };
        Self { feed, current: Chunk::default(), line: 1 }
    }

    /// The number, from 1, of the line that [`Text::peek_line`] gives.
    pub fn line_number(&self) -> u64 {
        self.line
    }

    /// The size of the whole text, if it is known.
    pub fn size(&self) -> Option<usize> {
        match self.feed.source {
            Source::Mapped(mapping) => Some(mapping.bytes().len()),
            Source::Stream(_) => None,
        }
    }

    pub fn peek_line(&mut self) -> Result<Option<&[u8]>> {
        if self.current.range.is_empty() && !self.feed.next(&mut self.current)? {
            return Ok(None);
        }
        let (line, _) = split_line(self.current.bytes());
        check_length(line).map_err(|cause| Error::at(self.line, cause))?;
        Ok(Some(line))
    }

    /// Moves past the line that was peeked at.
    pub fn skip_line(&mut self) {
        self.current.range.start += split_line(self.current.bytes()).1;
        self.line += 1;
    }

    /// Puts the next lines in `chunk`, or gives `false` at the end. They are not counted.
    pub fn next_chunk(&mut self, chunk: &mut Chunk<'a>) -> Result<bool> {
        if self.current.range.is_empty() {
            return self.feed.next(chunk);
        }
        *chunk = std::mem::take(&mut self.current);
        Ok(true)
    }
}

impl<'a> Feed<'a> {
    fn next(&mut self, chunk: &mut Chunk<'a>) -> Result<bool> {
        // Emptying a whole pipe at once wakes its writer less often.
        let usual = if let Source::Stream(_) = self.source { PIPE_BYTES } else { 256 << 10 };
        let mut wanted = self.options.chunk_bytes.unwrap_or(usual).clamp(1, LONGEST_LINE);
        chunk.range = 0..0;
        while chunk.range.is_empty() && !self.ended {
            let (window, is_last) = match &mut self.source {
                Source::Mapped(mapping) => map_window(mapping, self.position, wanted, chunk),
                Source::Stream(reader) => read_window(reader, &self.carry, wanted, chunk)?,
            };
            let whole_lines = after_last_line(window);
            // An overlong line goes out unfinished, to be refused where its number is known.
            self.ended = is_last || (whole_lines == 0 && window.len() > LONGEST_LINE + 1);
            let len = if self.ended { window.len() } else { whole_lines };
            match self.source {
                Source::Mapped(mapping) => {
                    mapping.used(len);
                    self.options.report(len);
                }
                Source::Stream(_) => window[len..].clone_into(&mut self.carry),
            }
            let marked = self.position == 0 && window[..len].starts_with(BYTE_ORDER_MARK);
            chunk.range = if marked { BYTE_ORDER_MARK.len() } else { 0 }..len;
            self.position += len;
            wanted *= 2;
        }
        Ok(!chunk.range.is_empty())
    }
}

fn map_window<'a>(
    mapping: &'a Mapping,
    position: usize,
    wanted: usize,
    chunk: &mut Chunk<'a>,
) -> (&'a [u8], bool) {
    let rest = &mapping.bytes()[position..];
    chunk.mapped = Some(rest);
    (&rest[..wanted.min(rest.len())], rest.len() <= wanted)
}

fn read_window<'c>(
    reader: &mut dyn Read,
    carry: &[u8],
    wanted: usize,
    chunk: &'c mut Chunk,
) -> Result<(&'c [u8], bool)> {
    let size = wanted.max(2 * carry.len());
    if chunk.buffer.len() < size {
        chunk.buffer = vec![0; size];
    }
    chunk.buffer[..carry.len()].copy_from_slice(carry);
    let len = carry.len() + source::fill(reader, &mut chunk.buffer[carry.len()..size])?;
    Ok((&chunk.buffer[..len], len < size))
}

/// Where the last line that surely is whole ends. A final CR may be half of a CRLF.
fn after_last_line(window: &[u8]) -> usize {
    let sure = window.strip_suffix(b"\r").unwrap_or(window);
    memchr::memrchr2(b'\n', b'\r', sure).map_or(0, |end| end + 1)
}

/// The first line without its ending, and the offset of the next.
pub(crate) fn split_line(bytes: &[u8]) -> (&[u8], usize) {
    match memchr::memchr2(b'\n', b'\r', bytes) {
        Some(end) => (&bytes[..end], end + 1 + usize::from(bytes[end..].starts_with(b"\r\n"))),
        None => (bytes, bytes.len()),
    }
}

pub(crate) fn lines(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let (line, next) = split_line(bytes);
        bytes = &bytes[next..];
        (next > 0).then_some(line)
    })
}

pub(crate) fn check_length(line: &[u8]) -> Result<(), String> {
    match line.len() > LONGEST_LINE {
        true => Err(format!("the line is longer than the limit of {} MiB", LONGEST_LINE >> 20)),
        false => Ok(()),
    }
}

/// The words of a line, up to a `%` or `#` comment.
pub(crate) fn fields(line: &[u8]) -> impl Iterator<Item = &[u8]> + Clone {
    // Ctrl-Z ends files that passed through DOS.
    let words = line.split(|byte| byte.is_ascii_whitespace() || *byte == 0x1a);
    words.filter(|word| !word.is_empty()).take_while(|word| !matches!(word[0], b'%' | b'#'))
}
