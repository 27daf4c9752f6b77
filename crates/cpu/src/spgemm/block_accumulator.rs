//! A row of dense blocks that is being summed. Each line of a block fills a cache line, so that it is
//! loaded and stored whole.

use sparsum_matrix::{Scalar, memory};

use crate::rows::block_row::Block;
use crate::rows::buffer::RowBuffer;
use crate::simd::LINE;
#[cfg(target_arch = "x86_64")]
use crate::simd::avx2::Avx2;
#[cfg(target_arch = "x86_64")]
use crate::simd::avx512::Avx512;

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Padded<T, const H: usize>(Block<T, H, LINE>);

/// `H` rows as a list of blocks that are `W` columns wide.
pub struct BlockSum<T, const H: usize, const W: usize> {
    /// Where each block stands, counted in blocks.
    columns: Vec<u32>,
    blocks: Vec<Padded<T, H>>,
    /// One more than the place of each column in the list, or zero.
    places: Vec<u32>,
    #[cfg(target_arch = "x86_64")]
    lanes: (Option<Avx512<T>>, Option<Avx2<T>>),
}

impl<T: Scalar, const H: usize, const W: usize> BlockSum<T, H, W> {
    pub fn new(cols: usize) -> Self {
        Self {
            columns: Vec::new(),
            blocks: Vec::new(),
            places: memory::zeroed(cols.div_ceil(W)),
            #[cfg(target_arch = "x86_64")]
            lanes: (Avx512::detect(), Avx2::detect()),
        }
    }

    #[inline(always)]
    pub fn clear(&mut self) {
        self.columns.drain(..).for_each(|column| self.places[column as usize] = 0);
        self.blocks.clear();
    }

    /// Adds `left * right` to the block at a column.
    #[inline(always)]
    pub fn add_product<const G: usize>(
        &mut self,
        column: u32,
        left: &Block<T, H, G>,
        right: [&[T; W]; G],
    ) {
        let place = &mut self.places[column as usize];
        if *place == 0 {
            self.columns.push(column);
            self.blocks.push(Padded([[T::ZERO; LINE]; H]));
            *place = self.columns.len() as u32;
        }
        let block = &mut self.blocks[*place as usize - 1].0;
        #[cfg(target_arch = "x86_64")]
        match self.lanes {
            (Some(lanes), _) => return lanes.add_product(left, right, block),
            (_, Some(lanes)) if W == 6 => return lanes.add_product(left, right, block),
            _ => {}
        }
        for (line, left) in block.iter_mut().zip(left) {
            let sums: &mut [T; W] = line.first_chunk_mut().expect("a block fits its lines");
            *sums = (0..G)
                .fold(*sums, |sums, k| std::array::from_fn(|j| sums[j] + left[k] * right[k][j]));
        }
    }

    /// Appends the rows, each with every column of every block.
    #[inline(always)]
    pub fn store_rows(&self, out: &mut RowBuffer<T>) {
        for i in 0..H {
            let runs = self.columns.iter().zip(&self.blocks);
            out.push_runs(runs.map(|(&column, block)| (W as u32 * column, Self::line(block, i))));
        }
    }

    /// Appends one row of blocks.
    #[inline(always)]
    pub fn store_blocks(&self, out: &mut RowBuffer<Block<T, H, W>>) {
        let len = self.columns.len();
        // SAFETY: there is room for that many, and every line of each is written.
        unsafe {
            out.push_written(
                len,
                #[inline(always)]
                |columns, blocks| {
                    columns.copy_from_nonoverlapping(self.columns.as_ptr(), len);
                    for (place, block) in self.blocks.iter().enumerate() {
                        for i in 0..H {
                            blocks
                                .add(place)
                                .cast::<[T; W]>()
                                .add(i)
                                .copy_from_nonoverlapping(Self::line(block, i), 1);
                        }
                    }
                    len
                },
            );
        }
    }

    #[inline(always)]
    fn line(block: &Padded<T, H>, i: usize) -> &[T; W] {
        block.0[i].first_chunk().expect("a block fits its lines")
    }
}
