//! The lists by which each block of threads finds its front. Those of many launches go up together.

use std::sync::Arc;

use sparsum_backend::{Error, Result};
use sparsum_matrix::memory::Grow;

use crate::runtime::buffer::Buffer;
use crate::runtime::grid::Grid;
use crate::runtime::launch::{Argument, Words, fields};
use crate::runtime::stream::Stream;

/// The fronts of one launch.
#[derive(Clone, Copy)]
pub struct Batch {
    first: usize,
    count: usize,
    items: usize,
}

impl Batch {
    /// So many blocks of so many threads for each item.
    pub fn grid(self, blocks: usize, threads: usize) -> Grid {
        Grid { blocks: blocks * self.items, threads, shared_bytes: 0 }
    }

    pub fn of(self, words: &Buffer<u32>) -> impl Argument {
        Listed(self, words)
    }
}

struct Listed<'a>(Batch, &'a Buffer<u32>);

impl Argument for Listed<'_> {
    fn push(&self, words: &mut Words) {
        fields![self.1, self.0.first, self.0.count].push(words);
    }
}

#[derive(Default)]
pub struct Batches {
    words: Vec<u32>,
    numbers: Vec<u32>,
    most_items: usize,
}

impl Batches {
    /// Lists those of some fronts that have any items of work.
    pub fn add(&mut self, numbers: &[u32], items: impl Fn(usize) -> usize) -> Batch {
        let mut batch = Batch { first: self.words.len(), count: 0, items: 0 };
        for &number in numbers {
            let own = items(number as usize);
            if own > 0 {
                self.words.append_one(batch.items as u32);
                self.numbers.append_one(number);
                (batch.count, batch.items) = (batch.count + 1, batch.items + own);
            }
        }
        self.words.append_all(self.numbers.drain(..));
        self.most_items = self.most_items.max(batch.items);
        batch
    }

    pub fn upload(self, stream: &Arc<Stream>) -> Result<Buffer<u32>> {
        if self.most_items >= 1 << 29 {
            return Err(Error::OutOfMemory(
                "a level of the factorisation is too large for the GPU".into(),
            ));
        }
        Buffer::from_host(stream, &self.words)
    }
}
