//! Compression on all threads: each block becomes a gzip member or a zstd frame of its own, and
//! every decoder reads those as one stream.

use std::io::{self, Write};
use std::path::Path;

use rayon::prelude::*;

/// Fixed, so that the output is the same at any thread count.
const BLOCK: usize = 1 << 20;
const MOST_BLOCKS: usize = 16;

pub(crate) struct Compressor {
    encode: fn(&[u8]) -> io::Result<Vec<u8>>,
    pending: Vec<u8>,
}

impl Compressor {
    /// The compressor that a file's name asks for.
    pub fn for_name(path: &Path) -> Option<Self> {
        let encode = match path.extension()?.to_str()? {
            "gz" => gzip,
            "zst" => zstd,
            _ => return None,
        };
        Some(Self { encode, pending: Vec::new() })
    }

    /// Takes some of `bytes`, and says how many.
    pub fn write(&mut self, bytes: &[u8], out: &mut impl Write) -> io::Result<usize> {
        let batch = BLOCK * MOST_BLOCKS.min(4 * rayon::current_num_threads());
        if self.pending.len() >= batch {
            self.drain(out)?;
        }
        let taken = bytes.len().min(batch - self.pending.len());
        self.pending.extend_from_slice(&bytes[..taken]);
        Ok(taken)
    }

    pub fn drain(&mut self, out: &mut impl Write) -> io::Result<()> {
        let blocks: io::Result<Vec<_>> = self.pending.par_chunks(BLOCK).map(self.encode).collect();
        self.pending.clear();
        blocks?.iter().try_for_each(|block| out.write_all(block))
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
