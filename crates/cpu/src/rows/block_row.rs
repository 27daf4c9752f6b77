//! One row of dense blocks: the form in which the rows of a node are worked on together.

use sparsum_matrix::{Scalar, memory};

use super::buffer::Rows;
use crate::simd::prefetch::prefetch;

/// The side of the blocks that the solve formats know: a solid's unknowns at a node.
pub const SIDE: usize = 3;

pub type Block<T, const H: usize, const W: usize> = [[T; W]; H];

/// `H` rows as a list of blocks that are `W` columns wide.
pub struct BlockRow<T, const H: usize, const W: usize> {
    /// Where each block stands, counted in blocks.
    pub columns: Vec<u32>,
    pub blocks: Vec<Block<T, H, W>>,
    places: Vec<u32>,
}

/// The columns of a node's rows, if all have the same and those fill whole blocks.
#[inline(always)]
pub fn shared_pattern<'a, T, const H: usize, const W: usize>(
    a: Rows<'a, T>,
    node: usize,
) -> Option<&'a [[u32; W]]> {
    let ends = &a.offsets[H * node..=H * (node + 1)];
    let (all, len) = (&a.columns[ends[0]..ends[H]], ends[1] - ends[0]);
    let (runs, rest) = all[..len].as_chunks::<W>();
    let is_run = |run: &[u32; W]| {
        let first = run[0] - run[0] % W as u32;
        (0..W).fold(true, |same, j| same & (run[j] == first + j as u32))
    };
    let is_shared = rest.is_empty()
        && ends.windows(2).all(|row| row[1] - row[0] == len)
        && all[len..] == all[..all.len() - len]
        && runs.iter().fold(true, |all, run| all & is_run(run));
    is_shared.then_some(runs)
}

impl<T: Scalar, const H: usize, const W: usize> BlockRow<T, H, W> {
    pub fn new(cols: usize) -> Self {
        Self { columns: Vec::new(), blocks: Vec::new(), places: memory::zeroed(cols.div_ceil(W)) }
    }

    /// The block at a column, which starts as zeros.
    #[inline(always)]
    fn block(&mut self, column: u32) -> &mut Block<T, H, W> {
        let mut place = self.places[column as usize] as usize;
        // What an earlier row left in `places` is found out by looking back into the list.
        if self.columns.get(place) != Some(&column) {
            place = self.columns.len();
            self.places[column as usize] = place as u32;
            self.columns.push(column);
            self.blocks.push([[T::ZERO; W]; H]);
        }
        &mut self.blocks[place]
    }

    /// Becomes the rows of one node of `a`.
    #[inline(always)]
    pub fn load(&mut self, a: Rows<'_, T>, node: usize) {
        self.columns.clear();
        let entries = |i: usize| a.offsets[H * node + i]..a.offsets[H * node + i + 1];
        if let Some(runs) = shared_pattern::<T, H, W>(a, node) {
            // The next node arrives while this one is worked on.
            let next = (entries(H - 1).end..).take(H * entries(0).len());
            next.clone().step_by(16).for_each(|entry| prefetch(a.columns, entry));
            next.step_by(8).for_each(|entry| prefetch(a.values, entry));
            let rows: [&[[T; W]]; H] = std::array::from_fn(|i| a.values[entries(i)].as_chunks().0);
            self.columns.extend(runs.iter().map(|run| run[0] / W as u32));
            self.blocks.resize(runs.len(), [[T::ZERO; W]; H]);
            for (i, row) in rows.into_iter().enumerate() {
                self.blocks.iter_mut().zip(row).for_each(|(block, run)| block[i] = *run);
            }
            return;
        }
        self.blocks.clear();
        for i in 0..H {
            for (&column, &value) in a.columns[entries(i)].iter().zip(&a.values[entries(i)]) {
                self.block(column / W as u32)[i][column as usize % W] = value;
            }
        }
    }
}
