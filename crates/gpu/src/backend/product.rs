//! The choice among sparse products, and the one for any matrices, which goes through tiers of hash tables.

use sparsum_backend::{Result, Shape};
use sparsum_matrix::Scalar;

use super::cuda::Cuda;
use super::matrix::Matrix;
use crate::runtime::buffer::Buffer;
use crate::runtime::grid::Grid;
use crate::runtime::launch::{Argument, fields, launch};

/// Slots for each lane in the first tiers, and the slots that a block's shared memory holds.
const SLOT_BITS_PER_LANE: usize = 4;
const SHARED_SLOT_BITS: usize = 11;
/// The memory for tables that are larger than that.
const SCRATCH_BYTES: usize = 256 << 20;

/// Rows that are summed with one size of group and of table.
struct Tier {
    /// A count followed by the rows; all rows when absent.
    list: Option<Buffer<u32>>,
    count: usize,
    lane_bits: usize,
    slot_bits: usize,
}

impl Tier {
    /// The tier for the rows that overflow this one.
    fn next(&self, list: Buffer<u32>, count: usize) -> Self {
        let lane_bits = (self.lane_bits + 2).min(5);
        let slot_bits = if self.lane_bits < 5 {
            lane_bits + SLOT_BITS_PER_LANE
        } else {
            (self.slot_bits + 2).min(32)
        };
        Self { list: Some(list), count, lane_bits, slot_bits }
    }

    /// Calls `launch(grid, tier argument)` with room for tables of `slot_bytes` a slot.
    fn run(
        &self,
        cuda: &Cuda,
        slot_bytes: usize,
        launch: impl FnOnce(Grid, &dyn Argument),
    ) -> Result<()> {
        let warp_slots = 32 >> self.lane_bits << self.slot_bits;
        let warps = (self.count << self.lane_bits).div_ceil(32);
        let (grid, scratch) = if self.slot_bits <= SHARED_SLOT_BITS {
            let per_block = (1 << SHARED_SLOT_BITS) / warp_slots;
            (
                Grid {
                    blocks: warps.div_ceil(per_block),
                    threads: 32 * per_block,
                    shared_bytes: slot_bytes << SHARED_SLOT_BITS,
                },
                None,
            )
        } else {
            let blocks = warps.min(SCRATCH_BYTES / (warp_slots * slot_bytes)).max(1);
            (
                Grid { blocks, threads: 32, shared_bytes: 0 },
                Some(cuda.buffer::<u8>(blocks * warp_slots * slot_bytes)?),
            )
        };
        // A step may add a whole group's worth of columns beyond the limit.
        let limit = (3usize << self.slot_bits) / 4 - (1 << self.lane_bits);
        let rows = self.list.as_ref().map(|list| list.at(1));
        launch(grid, &fields![rows, self.count, self.lane_bits, self.slot_bits, limit, scratch]);
        Ok(())
    }
}

/// The base-two logarithm of a group's lanes. One as wide as a typical right row keeps them busy.
fn lane_bits_for<T>(right: &Matrix<T>) -> usize {
    let typical = (7 * right.entries()).div_ceil(8 * right.rows().max(1));
    typical.next_power_of_two().ilog2().min(5) as usize
}

impl Cuda {
    /// `a b`; or with a diagonal, `(diagonal + a) b` where the zeros of the left factor may be skipped.
    pub(super) fn product<T: Scalar>(
        &self,
        diagonal: Option<&Buffer<T>>,
        a: &Matrix<T>,
        b: &Matrix<T>,
    ) -> Result<Matrix<T>> {
        match self.block_product(diagonal, a, b)? {
            Some(product) => Ok(product),
            None => self.product_of_any_rows(diagonal, a, b),
        }
    }

    /// The same entry by entry.
    pub(super) fn product_of_any_rows<T: Scalar>(
        &self,
        diagonal: Option<&Buffer<T>>,
        a: &Matrix<T>,
        b: &Matrix<T>,
    ) -> Result<Matrix<T>> {
        self.merged_product(diagonal, a, b)?.map_or_else(|| self.hashed_product(diagonal, a, b), Ok)
    }

    /// The same for rows of any length and order.
    pub(super) fn hashed_product<T: Scalar>(
        &self,
        diagonal: Option<&Buffer<T>>,
        a: &Matrix<T>,
        b: &Matrix<T>,
    ) -> Result<Matrix<T>> {
        let factors = fields![a, b, diagonal];
        let lane_bits = lane_bits_for(b);
        let mut tiers = vec![Tier {
            list: None,
            count: a.rows(),
            lane_bits,
            slot_bits: lane_bits + SLOT_BITS_PER_LANE,
        }];
        let lengths = self.buffer::<u32>(a.rows())?;
        while let Some(tier) = tiers.last() {
            let overflow = self.zeroed::<u32>(tier.count + 1)?;
            tier.run(self, 4, |grid, tier| {
                launch!(self, Product::<T>::count_product, grid, factors, [tier], lengths, overflow)
            })?;
            match overflow.element(0)? {
                0 => break,
                count => tiers.push(tier.next(overflow, count as usize)),
            }
        }
        let c = self.shaped(&lengths, b.cols())?;
        for tier in &tiers {
            tier.run(self, 8 + size_of::<T>(), |grid, tier| {
                launch!(self, Product::<T>::fill_product, grid, factors, [tier], c)
            })?;
        }
        Ok(c)
    }
}
