//! Compression on all threads: each block becomes a gzip member or a zstd frame of its own, and
//! every decoder reads those as one stream.

use std::io::{self, Write};
use std::path::Path;

use rayon::prelude::*;

/// Fixed, so that the output is the same at any thread count.
const BLOCK: usize = 1 << 20;
const MOST_BLOCKS: usize = 16;

type Encode = fn(&[u8]) -> io::Result<Vec<u8>>;

/// Packs what is written to it, if the file's name asks for that. It must be flushed.
pub struct Compressor<W> {
    out: W,
    encode: Option<Encode>,
    pending: Vec<u8>,
}

fn encoder(path: &Path) -> Option<Encode> {
    match path.extension()?.to_str()? {
        "gz" => Some(gzip),
        "zst" => Some(zstd),
        _ => None,
    }
}

/// The ending of a name that tells what is in the file, before any for compression.
pub fn inner_ending(path: &Path) -> Option<&str> {
    let plain = if encoder(path).is_some() { path.file_stem()?.as_ref() } else { path };
    plain.extension()?.to_str()
}

impl<W: Write> Compressor<W> {
    /// `out` is the file at `path`.
    pub fn new(out: W, path: &Path) -> Self {
        Self { out, encode: encoder(path), pending: Vec::new() }
    }

    /// Whether the bytes reach the file as they are.
    pub fn is_plain(&self) -> bool {
        self.encode.is_none()
    }

    /// The file.
    pub fn get_ref(&self) -> &W {
        &self.out
    }

    /// Writes what is left, and gives up the file.
    pub fn finish(mut self) -> io::Result<W> {
        self.drain().map(|()| self.out)
    }

    fn drain(&mut self) -> io::Result<()> {
        let Some(encode) = self.encode else { return Ok(()) };
        let blocks: io::Result<Vec<_>> = self.pending.par_chunks(BLOCK).map(encode).collect();
        self.pending.clear();
        blocks?.iter().try_for_each(|block| self.out.write_all(block))
    }
}

impl<W: Write> Write for Compressor<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.encode.is_none() {
            return self.out.write(bytes);
        }
        let batch = BLOCK * MOST_BLOCKS.min(4 * rayon::current_num_threads());
        if self.pending.len() >= batch {
            self.drain()?;
        }
        let taken = bytes.len().min(batch - self.pending.len());
        self.pending.extend_from_slice(&bytes[..taken]);
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.drain().and_then(|()| self.out.flush())
    }
}

fn gzip(block: &[u8]) -> io::Result<Vec<u8>> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(block)?;
    encoder.finish()
}

fn zstd(block: &[u8]) -> io::Result<Vec<u8>> {
    let mut encoder = zstd::bulk::Compressor::new(zstd::DEFAULT_COMPRESSION_LEVEL)?;
    encoder.include_checksum(true)?;
    encoder.compress(block)
}
