//! The tagged elements that a variable is made of.

use std::io::{self, Read};

use super::damaged;
use crate::error::Result;
use crate::raw::{Encoding, Kind, Number, cut_short};

pub(super) const INT8: u32 = 1;
pub(super) const INT32: u32 = 5;
pub(super) const UINT32: u32 = 6;
pub(super) const DOUBLE: u32 = 9;
pub(super) const MATRIX: u32 = 14;
pub(super) const COMPRESSED: u32 = 15;

pub(super) struct Elements<'a> {
    reader: &'a mut dyn Read,
    /// The most bytes that there can be.
    most: u64,
    position: u64,
    is_big_endian: bool,
}

impl Read for Elements<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.reader.read(buffer).inspect(|&bytes| self.position += bytes as u64)
    }
}

impl<'a> Elements<'a> {
    pub fn new(reader: &'a mut dyn Read, most: u64, is_big_endian: bool) -> Self {
        Self { reader, most, position: 0, is_big_endian }
    }

    pub fn position(&self) -> u64 {
        self.position
    }

    pub fn skip_to(&mut self, position: u64) -> Result<()> {
        let gap = position
            .checked_sub(self.position)
            .ok_or_else(|| damaged("a variable is longer than it says"))?;
        match io::copy(&mut self.take(gap), &mut io::sink())? == gap {
            true => Ok(()),
            false => Err(damaged("it is cut short")),
        }
    }

    fn word(&mut self) -> Result<u32> {
        let mut bytes = [0; 4];
        self.read_exact(&mut bytes).map_err(cut_short)?;
        Ok(if self.is_big_endian { u32::from_be_bytes(bytes) } else { u32::from_le_bytes(bytes) })
    }

    /// The type and the bytes of the next element, which starts at a multiple of eight.
    pub fn tag(&mut self) -> Result<(u32, usize)> {
        self.skip_to(self.position.next_multiple_of(8))?;
        let first = self.word()?;
        // Up to four bytes share their word with the type.
        let (kind, bytes) =
            if first >> 16 > 0 { (first & 0xffff, first >> 16) } else { (first, self.word()?) };
        match self.position + u64::from(bytes) <= self.most {
            true => Ok((kind, bytes as usize)),
            false => Err(damaged("it is cut short")),
        }
    }

    /// How the numbers of the next element are stored, and how many there are.
    pub fn start_numbers(&mut self) -> Result<(Encoding, usize)> {
        let (kind, bytes) = self.tag()?;
        let (kind, width) = match kind {
            INT8 => (Kind::Signed, 1),
            2 | 16 => (Kind::Unsigned, 1),
            3 => (Kind::Signed, 2),
            4 => (Kind::Unsigned, 2),
            INT32 => (Kind::Signed, 4),
            UINT32 => (Kind::Unsigned, 4),
            7 => (Kind::Float, 4),
            DOUBLE => (Kind::Float, 8),
            12 => (Kind::Signed, 8),
            13 => (Kind::Unsigned, 8),
            _ => return Err(damaged("an element holds no numbers")),
        };
        Ok((Encoding::new(kind, width, self.is_big_endian).expect("a common type"), bytes / width))
    }

    pub fn numbers<N: Number>(&mut self) -> Result<Vec<N>> {
        let (encoding, count) = self.start_numbers()?;
        encoding.read(self, count)
    }

    pub fn text(&mut self) -> Result<Vec<u8>> {
        let mut text = crate::memory::zeroed(self.tag()?.1)?;
        self.read_exact(&mut text).map_err(cut_short).map(|()| text)
    }
}
