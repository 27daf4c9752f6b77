//! Products with an interpolation made of dense blocks, as near-null-space vectors give it. The
//! index work is done once for a block, not for each of its entries.

use std::ops::Range;

use rayon::prelude::*;
use sparsum_matrix::{Csr, Scalar};

use super::block_accumulator::BlockSum;
use crate::parallel::{rows_per_piece, vectorized};
use crate::rows::block_row::{Block, BlockRow, shared_pattern};
use crate::rows::buffer::{RowBuffer, Rows};
use crate::rows::builder::build;
use crate::simd::prefetch::{prefetch, prefetch_whole};

/// Returns `$function::<T, G, W>(...)` from the caller if `$p` is made of real `G` by `W` blocks:
/// those of a solid in three or two dimensions, on the finest level or below it.
macro_rules! return_if_blocked {
    ($p:expr, $function:ident $arguments:tt) => {
        return_if_blocked!($p, $function $arguments, (6, 6), (3, 6), (3, 3), (2, 3))
    };
    ($p:expr, $function:ident $arguments:tt, $(($height:literal, $width:literal)),*) => {
        $(if const { !T::IS_COMPLEX } && $crate::spgemm::block_product::is_blocked::<T, $height, $width>($p) {
            return $function::<T, $height, $width> $arguments;
        })*
    };
}
pub(crate) use return_if_blocked;

pub fn is_blocked<T: Scalar, const G: usize, const W: usize>(p: &Csr<T>) -> bool {
    let nodes = (0..p.rows() / G).into_par_iter().with_min_len(rows_per_piece(p));
    p.rows().is_multiple_of(G)
        && p.cols().is_multiple_of(W)
        && nodes.all(|node| shared_pattern::<T, G, W>(p.into(), node).is_some())
}

/// Scratch for `H` rows of a product whose right factor is made of `G` by `W` blocks.
pub struct NodeProduct<T, const H: usize, const G: usize, const W: usize> {
    left: BlockRow<T, H, G>,
    sum: BlockSum<T, H, W>,
}

impl<T: Scalar, const H: usize, const G: usize, const W: usize> NodeProduct<T, H, G, W> {
    pub fn new(middle: usize, cols: usize) -> Self {
        Self { left: BlockRow::new(middle), sum: BlockSum::new(cols) }
    }

    /// Appends some rows of `a b` as rows of blocks.
    pub fn times_rows(
        &mut self,
        a: &Csr<T>,
        rows: Range<usize>,
        b: &Csr<T>,
        out: &mut RowBuffer<Block<T, H, W>>,
    ) {
        vectorized(
            #[inline(always)]
            || {
                for node in rows.start / H..rows.end / H {
                    self.left.load(a.into(), node);
                    self.sum_rows(b.into());
                    self.sum.store_blocks(out);
                }
            },
        )
    }

    /// Appends some rows of `a` times the matrix whose rows of blocks `find` gives.
    pub fn times_blocks<'a>(
        &mut self,
        a: &Csr<T>,
        rows: Range<usize>,
        find: impl Fn(usize) -> (&'a Rows<'a, Block<T, G, W>>, usize),
        out: &mut RowBuffer<T>,
    ) {
        let row_of = |middle: u32| {
            let (chunk, place) = find(middle as usize);
            chunk.slices(place)
        };
        vectorized(
            #[inline(always)]
            || {
                for node in rows.start / H..rows.end / H {
                    let Self { left, sum } = self;
                    left.load(a.into(), node);
                    sum.clear();
                    for (place, (&middle, own)) in left.columns.iter().zip(&left.blocks).enumerate()
                    {
                        if let Some(&later) = left.columns.get(place + 2) {
                            let (columns, blocks) = row_of(later);
                            prefetch(columns, 0);
                            (0..blocks.len()).for_each(|block| prefetch_whole(blocks, block));
                        }
                        let (columns, blocks) = row_of(middle);
                        for (&column, block) in columns.iter().zip(blocks) {
                            sum.add_product(column, own, block.each_ref());
                        }
                    }
                    sum.store_rows(out);
                }
            },
        )
    }

    /// Sums the loaded rows times `b`.
    #[inline(always)]
    fn sum_rows(&mut self, b: Rows<'_, T>) {
        self.sum.clear();
        for (&middle, left) in self.left.columns.iter().zip(&self.left.blocks) {
            let span = b.span(G * middle as usize);
            let (start, len) = (span.start, span.len());
            // The next node of a mesh mostly needs the rows behind these.
            prefetch(b.columns, start + G * len);
            (0..G * len).step_by(8).for_each(|entry| prefetch(b.values, start + G * len + entry));
            let rows: [&[[T; W]]; G] =
                std::array::from_fn(|k| b.values[start + k * len..][..len].as_chunks().0);
            for (run, columns) in b.columns[span].as_chunks::<W>().0.iter().enumerate() {
                let right = std::array::from_fn(|k| &rows[k][run]);
                self.sum.add_product(columns[0] / W as u32, left, right);
            }
        }
    }
}

/// `(I - damping D⁻¹ a) tentative`.
pub fn smooth_blocks<T: Scalar, const G: usize, const W: usize>(
    a: &Csr<T>,
    damping: f64,
    tentative: &Csr<T>,
) -> Csr<T> {
    let right = Rows::from(tentative);
    let fill = |product: &mut NodeProduct<T, G, G, W>, rows: Range<usize>, out: &mut _| {
        vectorized(
            #[inline(always)]
            || {
                for node in rows.start / G..rows.end / G {
                    let left = &mut product.left;
                    left.load(a.into(), node);
                    let own = left.columns.iter().position(|&column| column as usize == node);
                    let own = own.unwrap_or_else(|| {
                        left.columns.push(node as u32);
                        left.blocks.push([[T::ZERO; G]; G]);
                        left.blocks.len() - 1
                    });
                    for i in 0..G {
                        let gain = left.blocks[own][i][i].inverse_or_zero().scaled(-damping);
                        left.blocks
                            .iter_mut()
                            .for_each(|block| block[i] = block[i].map(|a| gain * a));
                        left.blocks[own][i][i] += T::ONE;
                    }
                    product.sum_rows(right);
                    product.sum.store_rows(out);
                }
            },
        )
    };
    let workspace = || NodeProduct::new(a.cols(), tentative.cols());
    build((a.rows(), tentative.cols()), rows_per_piece(a).next_multiple_of(G), workspace, fill)
}
