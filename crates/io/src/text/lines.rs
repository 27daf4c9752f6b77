//! Text as single lines, or as chunks of whole lines. LF, CRLF and CR each end a line.

use std::io::Read;
use std::ops::Range;

use crate::ReadOptions;
use crate::error::{Error, Result, Warning};
use crate::source::{self, Mapping, PIPE_BYTES, Source};
use crate::whole::Whole;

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
    /// What follows it, after a look ahead.
    stashed: Chunk<'a>,
    line: u64,
}

enum Origin<'a> {
    /// With the file that they lie in, if any.
    Bytes(&'a [u8], Option<&'a Mapping>),
    Stream(Box<dyn Read + 'a>),
}

struct Feed<'a> {
    source: Origin<'a>,
    options: &'a ReadOptions,
    position: usize,
    /// The start of a line that the last read of a stream cut in two.
    carry: Vec<u8>,
    ended: bool,
}

impl<'a> Text<'a> {
    pub fn new(source: Source<'a>, options: &'a ReadOptions) -> Self {
        match source {
            Source::Mapped(mapping) => {
                Self::of(Origin::Bytes(mapping.bytes(), Some(mapping)), options)
            }
            Source::Stream(reader) => Self::of(Origin::Stream(reader), options),
        }
    }

    fn of(source: Origin<'a>, options: &'a ReadOptions) -> Self {
        let feed = Feed { source, options, position: 0, carry: Vec::new(), ended: false };
        Self { feed, current: Chunk::default(), stashed: Chunk::default(), line: 1 }
    }

    /// Lets `read` have some lines of a file. Its messages get the file's line numbers.
    pub fn within<V>(
        whole: &'a Whole<'a>,
        range: Range<usize>,
        warnings: &mut Vec<Warning>,
        read: impl FnOnce(Self, &mut Vec<Warning>) -> Result<V>,
    ) -> Result<V> {
        let before = || lines(&whole.bytes()[..range.start]).count() as u64;
        let (origin, old) =
            (Origin::Bytes(&whole.bytes()[range.clone()], whole.mapping()), warnings.len());
        let result = read(Self::of(origin, whole.options), warnings);
        warnings[old..].iter_mut().for_each(|warning| warning.after_lines(before));
        result.map_err(|error| error.after_lines(before))
    }

    /// The next lines, which stay unread: `most` of them, or fewer if they are long.
    pub fn look_ahead(&mut self, most: usize) -> Result<Vec<Vec<u8>>> {
        debug_assert!(self.stashed.range.is_empty(), "there is only one look ahead");
        let (first, mut seen, mut buffer) = (self.line, Vec::new(), Vec::new());
        while seen.len() < most && (seen.len() < 4 || buffer.len() < PIPE_BYTES) {
            let Some(line) = self.peek_line()?.map(<[u8]>::to_vec) else { break };
            buffer.extend(line.iter().chain(b"\n"));
            seen.push(line);
            self.skip_line();
        }
        let again = Chunk { mapped: None, range: 0..buffer.len(), buffer };
        (self.stashed, self.line) = (std::mem::replace(&mut self.current, again), first);
        Ok(seen)
    }

    /// A little more than the number of lines, to make room by, if the text's size is known.
    pub fn likely_lines(&self) -> Option<usize> {
        const SAMPLE: usize = 1 << 14;
        let Origin::Bytes(bytes, _) = self.feed.source else { return None };
        let samples = (0..8).map(|part| &bytes[bytes.len() / 8 * part..]);
        let densest = samples.map(|rest| lines(&rest[..rest.len().min(SAMPLE)]).count()).max()?;
        Some(densest * bytes.len().div_ceil(SAMPLE))
    }

    /// The number, from 1, of the line that [`Text::peek_line`] gives.
    pub fn line_number(&self) -> u64 {
        self.line
    }

    /// The size of the whole text, if it is known.
    pub fn size(&self) -> Option<usize> {
        match self.feed.source {
            Origin::Bytes(bytes, _) => Some(bytes.len()),
            Origin::Stream(_) => None,
        }
    }

    pub fn peek_line(&mut self) -> Result<Option<&[u8]>> {
        self.unstash();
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
        self.unstash();
        if self.current.range.is_empty() {
            return self.feed.next(chunk);
        }
        *chunk = std::mem::take(&mut self.current);
        Ok(true)
    }

    fn unstash(&mut self) {
        if self.current.range.is_empty() && !self.stashed.range.is_empty() {
            self.current = std::mem::take(&mut self.stashed);
        }
    }
}

impl<'a> Feed<'a> {
    fn next(&mut self, chunk: &mut Chunk<'a>) -> Result<bool> {
        // Emptying a whole pipe at once wakes its writer less often.
        let usual = if let Origin::Stream(_) = self.source { PIPE_BYTES } else { 256 << 10 };
        let mut wanted = self.options.chunk_bytes.unwrap_or(usual).clamp(1, LONGEST_LINE);
        chunk.range = 0..0;
        while chunk.range.is_empty() && !self.ended {
            let (window, is_last) = match &mut self.source {
                Origin::Bytes(bytes, _) => map_window(&bytes[self.position..], wanted, chunk),
                Origin::Stream(reader) => read_window(reader, &self.carry, wanted, chunk)?,
            };
            let whole_lines = after_last_line(window);
            // An overlong line goes out unfinished, to be refused where its number is known.
            self.ended = is_last || (whole_lines == 0 && window.len() > LONGEST_LINE + 1);
            let len = if self.ended { window.len() } else { whole_lines };
            match self.source {
                Origin::Bytes(_, None) => {}
                Origin::Bytes(_, Some(mapping)) => {
                    mapping.used(len);
                    self.options.report(len);
                }
                Origin::Stream(_) => window[len..].clone_into(&mut self.carry),
            }
            let marked = self.position == 0 && window[..len].starts_with(BYTE_ORDER_MARK);
            chunk.range = if marked { BYTE_ORDER_MARK.len() } else { 0 }..len;
            self.position += len;
            wanted *= 2;
        }
        Ok(!chunk.range.is_empty())
    }
}

fn map_window<'a>(rest: &'a [u8], wanted: usize, chunk: &mut Chunk<'a>) -> (&'a [u8], bool) {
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
    chunk.mapped = None;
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
    words.filter(|word| !word.is_empty()).take_while(|word| !is_comment(word))
}

/// Whether the text starts with a comment, and not with what a spreadsheet leaves of a failed formula.
pub(crate) fn is_comment(text: &[u8]) -> bool {
    const FAILURES: &str = "DIV/0! N/A VALUE! REF! NAME? NUM! NULL! SPILL! CALC! ERROR! \
        NV WERT! BEZUG! ZAHL! VALEUR! NOM? NOMBRE! N/D VALOR! ¡DIV/0! ¡VALOR! ¡REF! ¡NUM!";
    let is_failure = |rest: &[u8]| {
        let mut afters =
            FAILURES.split(' ').filter_map(|failure| rest.strip_prefix(failure.as_bytes()));
        afters.any(|after| !after.first().is_some_and(u8::is_ascii_alphanumeric))
    };
    match text {
        [b'#', rest @ ..] => !is_failure(rest),
        _ => text.starts_with(b"%"),
    }
}
