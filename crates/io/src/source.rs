//! Where bytes come from: a mapped file, or a stream.

use std::fs::File;
use std::io::{self, Cursor, Read, Seek};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use memmap2::Mmap;
use sparsum_matrix::os;

use crate::error::Result;
use crate::{ReadOptions, memory};

/// How much of a file's start is enough to tell its format.
const HEAD_BYTES: usize = 1024;
/// The most that a pipe of an ordinary user holds.
pub(crate) const PIPE_BYTES: usize = 1 << 20;

/// An opened file, pipe or device.
pub(crate) enum Input {
    Mapped(Mapping),
    Stream(File),
}

/// A regular file in the address space.
pub(crate) struct Mapping {
    pub file: File,
    map: Mmap,
    used_since_release: AtomicUsize,
}

/// Bytes of a format that is still to be read.
pub(crate) enum Source<'a> {
    Mapped(&'a Mapping),
    Stream(Box<dyn Read + 'a>),
}

impl Input {
    /// Opens `path`, or standard input for `-`.
    pub fn open(path: &Path) -> io::Result<Self> {
        let mut file = match path == Path::new("-") {
            true => os::duplicate(io::stdin())?,
            false => File::open(path)?,
        };
        let metadata = file.metadata()?;
        if metadata.is_file() && metadata.len() > 0 && file.stream_position()? == 0 {
            // SAFETY: the mapping is only read. Like any reader of a mapping, we depend on the
            // file not changing meanwhile; `read` documents that.
            if let Ok(map) = unsafe { Mmap::map(&file) } {
                return Ok(Self::Mapped(Mapping { file, map, used_since_release: 0.into() }));
            }
        }
        // The default 64 KiB make writer and reader take turns.
        os::widen_pipe(&file, PIPE_BYTES);
        Ok(Self::Stream(file))
    }

    /// Gives up a mapping that takes address space which the matrix may need under `ulimit -v`.
    pub fn making_room(self) -> Self {
        let crowds = |len: usize| {
            len >= memory::UNCHECKED_BYTES
                && os::free_under_ulimits().is_some_and(|free| free < 2 * len as u64)
        };
        match self {
            Self::Mapped(mapping) if crowds(mapping.map.len()) => Self::Stream(mapping.file),
            input => input,
        }
    }

    pub fn source<'a>(&'a self, options: &'a ReadOptions) -> Source<'a> {
        match self {
            Self::Mapped(mapping) => Source::Mapped(mapping),
            Self::Stream(file) => Source::Stream(Box::new(Reported(file, options))),
        }
    }
}

impl Mapping {
    pub fn bytes(&self) -> &[u8] {
        &self.map
    }

    /// Notes that `bytes` more have been used, and now and then unmaps all touched pages, so that
    /// a pass over a huge file stays small. Pages still in use come back from the page cache.
    pub fn used(&self, bytes: usize) {
        const RELEASE_BYTES: usize = 24 << 20;
        if self.used_since_release.fetch_add(bytes, Relaxed) + bytes >= RELEASE_BYTES {
            self.used_since_release.store(0, Relaxed);
            #[cfg(unix)]
            // SAFETY: a read-only file mapping has the same contents after the advice.
            let _ = unsafe { self.map.unchecked_advise(memmap2::UncheckedAdvice::DontNeed) };
        }
    }
}

impl<'a> Source<'a> {
    /// The first bytes, which stay in the source.
    pub fn peek(self) -> Result<(Vec<u8>, Self)> {
        match self {
            Self::Mapped(mapping) => Ok((head(&mapping.map).to_vec(), self)),
            Self::Stream(mut reader) => {
                let mut head = vec![0; HEAD_BYTES];
                let len = fill(&mut reader, &mut head)?;
                head.truncate(len);
                let start = Cursor::new(head.clone());
                // A terminal would wait for a second end of input.
                let whole: Box<dyn Read> =
                    if len < HEAD_BYTES { Box::new(start) } else { Box::new(start.chain(reader)) };
                Ok((head, Self::Stream(whole)))
            }
        }
    }

    pub fn into_reader(self, options: &'a ReadOptions) -> Box<dyn Read + 'a> {
        match self {
            Self::Mapped(mapping) => Box::new(Reported(&mapping.file, options)),
            Self::Stream(reader) => reader,
        }
    }
}

pub(crate) fn head(bytes: &[u8]) -> &[u8] {
    &bytes[..bytes.len().min(HEAD_BYTES)]
}

/// Tells the progress hook of what is read.
struct Reported<'a>(&'a File, &'a ReadOptions);

impl Read for Reported<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&bytes| self.1.report(bytes))
    }
}

/// Reads until `buffer` is full or the stream ends, and returns the number of bytes read.
pub(crate) fn fill(reader: &mut dyn Read, buffer: &mut [u8]) -> io::Result<usize> {
    let mut filled = 0;
    while filled < buffer.len() {
        match reader.read(&mut buffer[filled..]) {
            Ok(0) => break,
            Ok(bytes) => filled += bytes,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(filled)
}
