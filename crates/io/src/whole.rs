//! A file that is at hand as a whole, for the formats that are not read from front to back.

use std::borrow::Cow;
use std::io::{self, BufRead, Cursor, Read, Seek, SeekFrom};
use std::ops::Range;

use rayon::prelude::*;

use crate::error::Result;
use crate::source::{self, Mapping, Source};
use crate::{ReadOptions, memory};

/// The bytes that are gone through between two notes of their use.
const STEP: usize = 1 << 20;

/// A mapped file, or all that a stream had.
pub(crate) struct Whole<'a> {
    bytes: Cow<'a, [u8]>,
    mapping: Option<&'a Mapping>,
    pub options: &'a ReadOptions,
}

impl<'a> Whole<'a> {
    pub fn of(source: Source<'a>, options: &'a ReadOptions) -> Result<Self> {
        Ok(match source {
            Source::Mapped(mapping) => {
                Self { bytes: mapping.bytes().into(), mapping: Some(mapping), options }
            }
            Source::Stream(mut reader) => {
                let (mut all, mut block) = (Vec::new(), vec![0; 1 << 16]);
                while let len @ 1.. = source::fill(&mut reader, &mut block)? {
                    memory::append(&mut all, &block[..len], None)?;
                }
                Self { bytes: all.into(), mapping: None, options }
            }
        })
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn mapping(&self) -> Option<&'a Mapping> {
        self.mapping
    }

    /// Notes progress, and lets go of the pages behind it.
    pub fn used(&self, bytes: usize) {
        if let Some(mapping) = self.mapping {
            mapping.used(bytes);
            self.options.report(bytes);
        }
    }

    pub fn reader(&self, range: Range<usize>) -> Reader<'_> {
        Reader { cursor: Cursor::new(&self.bytes[range]), whole: self }
    }

    /// Every place where `mark` starts.
    pub fn find_all(&self, mark: &[u8]) -> Vec<usize> {
        let finder = memchr::memmem::Finder::new(mark);
        let search = |step: usize| {
            let start = step * STEP;
            let part = &self.bytes[start..self.bytes.len().min(start + STEP + mark.len() - 1)];
            let found: Vec<usize> = finder.find_iter(part).map(|at| start + at).collect();
            self.mapping.inspect(|mapping| mapping.used(part.len()));
            found
        };
        (0..self.bytes.len().div_ceil(STEP)).into_par_iter().flat_map_iter(search).collect()
    }
}

/// Reads a part of a [`Whole`].
#[derive(Clone)]
pub(crate) struct Reader<'a> {
    cursor: Cursor<&'a [u8]>,
    whole: &'a Whole<'a>,
}

impl Read for Reader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = buffer.len().min(STEP);
        self.cursor.read(&mut buffer[..len]).inspect(|&bytes| self.whole.used(bytes))
    }
}

impl BufRead for Reader<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.cursor.fill_buf().map(|rest| &rest[..rest.len().min(STEP)])
    }

    fn consume(&mut self, bytes: usize) {
        self.cursor.consume(bytes);
        self.whole.used(bytes);
    }
}

impl Seek for Reader<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.cursor.seek(to)
    }
}
