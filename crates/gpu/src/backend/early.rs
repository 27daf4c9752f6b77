//! Parts of a matrix that are sent while the rest of it is still being read.
//!
//! An array is looked up by its addresses, but other data may lie there by then. So each piece is
//! sent with a digest, and is sent again unless the uploaded array still has that digest.

use std::hash::{BuildHasher, RandomState};
use std::ops::Range;
use std::sync::Arc;

use bytemuck::Pod;
use rayon::prelude::*;
use sparsum_backend::{Error, Result};
use xxhash_rust::xxh3::xxh3_64_with_seed as digest;

use crate::runtime::buffer::Buffer;
use crate::runtime::stream::Stream;
use crate::runtime::transfer::copy_in_parallel;

/// A piece is still in the cache when it is copied after its digest.
const PIECE_BYTES: usize = 128 << 10;

#[derive(Default)]
pub struct EarlyArrays(Vec<Array>);

/// An array of the host, and those of its bytes that are on the device.
struct Array {
    addresses: Range<usize>,
    buffer: Buffer<u8>,
    seed: u64,
    /// Ranges that do not overlap, each with its digest.
    sent: Vec<(Range<usize>, u64)>,
}

impl EarlyArrays {
    pub fn send(
        &mut self,
        stream: &Arc<Stream>,
        addresses: Range<usize>,
        part: &[u8],
    ) -> Result<()> {
        let start = (part.as_ptr().addr().checked_sub(addresses.start))
            .filter(|start| start + part.len() <= addresses.len())
            .ok_or_else(|| Error::Input("the part lies outside its array".into()))?;
        let known = self.0.iter().position(|array| array.addresses == addresses);
        let index = known.unwrap_or(self.0.len());
        if known.is_none() {
            let (buffer, seed) =
                (Buffer::new(stream, addresses.len())?, RandomState::new().hash_one(0));
            self.0.push(Array { addresses, buffer, seed, sent: Vec::new() });
        }
        let Array { buffer, seed, sent, .. } = &mut self.0[index];
        sent.retain(|(old, _)| old.end <= start || start + part.len() <= old.start);
        let (mut pieces, mut done) = (Vec::new(), start);
        buffer.write_bytes(start, part, &mut |from, to| {
            for (from, to) in from.chunks(PIECE_BYTES).zip(to.chunks_mut(PIECE_BYTES)) {
                pieces.push((done..done + from.len(), digest(from, *seed)));
                to.copy_from_slice(from);
                done += from.len();
            }
        })?;
        sent.append(&mut pieces);
        Ok(())
    }

    /// The values on the device. Only what has not gone ahead is sent.
    pub fn complete<T: Pod>(&mut self, stream: &Arc<Stream>, values: &[T]) -> Result<Buffer<T>> {
        let bytes: &[u8] = bytemuck::cast_slice(values);
        let addresses = bytes.as_ptr().addr()..bytes.as_ptr().addr() + bytes.len();
        let Some(index) = self.0.iter().position(|array| array.addresses == addresses) else {
            return Buffer::from_host(stream, values);
        };
        let Array { buffer, seed, sent, .. } = self.0.swap_remove(index);
        let unchanged = |(piece, old): (Range<usize>, u64)| {
            (digest(&bytes[piece.clone()], seed) == old).then_some(piece)
        };
        let mut pieces: Vec<_> = sent.into_par_iter().filter_map(unchanged).collect();
        pieces.sort_by_key(|piece| piece.start);
        pieces.push(bytes.len()..bytes.len());
        let mut done = 0;
        for piece in pieces {
            if done < piece.start {
                buffer.write_bytes(done, &bytes[done..piece.start], &mut copy_in_parallel)?;
            }
            done = piece.end;
        }
        Ok(buffer.cast())
    }
}
