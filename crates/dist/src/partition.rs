//! Which rank takes which rows of a matrix that is yet to be spread.

use std::ops::Range;

use sparsum_backend::MAX_CANDIDATES;

use crate::World;

/// The largest block that the analysis looks for.
const LARGEST_FOUND_BLOCK: usize = 8;

/// A run of consecutive rows for each rank, in the order of the ranks. A run may be empty.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Partition {
    /// The first row of each rank, and then the number of rows.
    starts: Vec<usize>,
}

impl Partition {
    /// Runs of about as many entries each, which start at multiples of `grain`. `entries_before`
    /// counts the entries in front of a row, as CSR's offsets do, and is asked about log₂ `rows` times.
    ///
    /// All ranks must call this, and each finds its own start.
    pub fn balanced(
        world: &World,
        rows: usize,
        grain: usize,
        entries_before: impl Fn(usize) -> usize,
    ) -> Self {
        let own = first_row([world.rank(), world.ranks()], rows, grain, &entries_before);
        Self::gather(world, own, rows)
    }

    /// The same where only rank 0 knows the entries: no other calls `entries_before`.
    pub fn balanced_by_first_rank(
        world: &World,
        rows: usize,
        grain: usize,
        entries_before: impl Fn(usize) -> usize,
    ) -> Self {
        let start = |rank| vec![first_row([rank, world.ranks()], rows, grain, &entries_before)];
        Self::gather(world, world.scatter(start)[0], rows)
    }

    fn gather(world: &World, own_start: usize, rows: usize) -> Self {
        let mut starts = [world.each(own_start), vec![rows]].concat();
        // Only ranks that count differently can be out of order.
        (1..starts.len()).for_each(|rank| starts[rank] = starts[rank].max(starts[rank - 1]));
        Self { starts }
    }

    /// The rows that must stay together so that no node is split: a multiple of any block size that
    /// the solver may find, of those in `blocks`, and of those in `part_blocks`, which are of the
    /// parts of a saddle point and need not divide `rows`.
    pub fn grain(rows: usize, blocks: &[usize], part_blocks: &[usize]) -> usize {
        let whole = (2..=LARGEST_FOUND_BLOCK)
            .chain(blocks.iter().copied())
            .filter(|&size| rows.is_multiple_of(size));
        let sizes = whole.chain(part_blocks.iter().copied().filter(|&size| size <= MAX_CANDIDATES));
        let common = |grain: usize, size: usize| {
            (1..=size).map(|times| times * grain).find(|common| common.is_multiple_of(size))
        };
        sizes.filter(|size| (1..=rows).contains(size)).try_fold(1, common).unwrap_or(rows)
    }

    /// The rows of a rank.
    pub fn rows_of(&self, rank: usize) -> Range<usize> {
        self.starts[rank]..self.starts[rank + 1]
    }

    /// The number of rows of all ranks.
    pub fn all_rows(&self) -> usize {
        self.starts[self.starts.len() - 1]
    }

    /// The same runs, counted in nodes of `block` rows. The grain must be a multiple of that.
    pub fn in_nodes(&self, block: usize) -> Self {
        Self { starts: self.starts.iter().map(|row| row / block).collect() }
    }
}

fn first_row(
    [rank, ranks]: [usize; 2],
    rows: usize,
    grain: usize,
    before: &dyn Fn(usize) -> usize,
) -> usize {
    let (share, grain) =
        ((before(rows) as u128 * rank as u128 / ranks as u128) as usize, grain.max(1));
    let (mut low, mut high) = (0, rows / grain);
    while low < high {
        let middle = (low + high) / 2;
        (low, high) =
            if before(middle * grain) < share { (middle + 1, high) } else { (low, middle) };
    }
    low * grain
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_get_equal_entries_and_whole_nodes() {
        assert_eq!([Partition::grain(33, &[], &[]), Partition::grain(132, &[11], &[])], [3, 132]);
        assert_eq!(Partition::grain(46, &[], &[3]), 6);
        // Row `i` has `2 i + 1` entries.
        let firsts = [0, 1, 2, 3].map(|rank| first_row([rank, 4], 99, 3, &|row| row * row));
        assert_eq!(firsts, [0, 51, 72, 87]);
    }
}
