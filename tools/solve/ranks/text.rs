//! The lines of a MatrixMarket file that this rank has read, and their way to the ranks that own their rows.

use std::path::Path;

use bytemuck::{Pod, Zeroable};
use sparsum::dist::Partition;
use sparsum_dist::World;
use sparsum_io::{Part, TextShare};
use sparsum_matrix::{Scalar, memory};

/// The entries are counted in so many bands of rows, and taken to be even within one.
const BANDS: usize = 1 << 14;

pub struct Lines {
    pub share: TextShare,
    /// The entries that earlier ranks have read.
    before: usize,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
struct Entry<T> {
    row: u32,
    column: u32,
    value: T,
}

/// The number of entries that were added to an earlier one, and the row and the column of the first.
pub type Duplicates = (usize, (usize, u32));

impl Lines {
    /// Nothing unless every rank can read its share, and the file needs no remark.
    pub fn read(world: &World, path: &Path) -> Option<Self> {
        let share = TextShare::read(path, world.rank(), world.ranks());
        let share = if world.any(share.is_none()) { None } else { share }?;
        let tallies = world.each(share.tally());
        let before = tallies[..world.rank()].iter().map(|tally| tally[0]).sum();
        share.is_whole_with(&tallies).then_some(Self { share, before })
    }

    /// Tells about how many entries come before a row.
    pub fn entries_before(&self, world: &World) -> impl Fn(usize) -> usize + use<> {
        let width = self.share.shape.rows.div_ceil(BANDS).max(1);
        let mut ends = vec![0.0; self.share.shape.rows / width + 2];
        self.share
            .entries::<f64>(self.before)
            .for_each(|(row, ..)| ends[row as usize / width + 1] += 1.0);
        ends = world.sums(&ends);
        (1..ends.len()).for_each(|band| ends[band] += ends[band - 1]);
        move |row| {
            let (band, share) = (row / width, (row % width) as f64 / width as f64);
            (ends[band] + share * (ends[band + 1] - ends[band])) as usize
        }
    }

    /// The entries of this rank's rows, from each rank in the file's order.
    fn route<T: Scalar>(self, world: &World, partition: &Partition) -> Vec<Vec<Entry<T>>> {
        let ends = Vec::from_iter((0..world.ranks()).map(|rank| partition.rows_of(rank).end));
        let owner = |row: u32| ends.partition_point(|&end| end <= row as usize);
        let (entries, mut counts) = (self.share.entries::<T>(self.before), vec![0; world.ranks()]);
        entries.clone().for_each(|(row, ..)| counts[owner(row)] += 1);
        let mut outgoing = Vec::from_iter(counts.into_iter().map(memory::with_capacity));
        entries.for_each(|(row, column, value)| {
            outgoing[owner(row)].push(Entry { row, column, value })
        });
        drop(self);
        world.exchange(outgoing)
    }

    /// This rank's rows of an array.
    pub fn table<T: Scalar>(self, world: &World, partition: &Partition) -> Vec<T> {
        let (own, cols) = (partition.rows_of(world.rank()), self.share.shape.cols);
        let mut values = memory::zeroed(own.len() * cols);
        for Entry { row, column, value } in self.route(world, partition).into_iter().flatten() {
            values[(row as usize - own.start) * cols + column as usize] = value;
        }
        values
    }

    /// This rank's rows of a sparse matrix, sorted. Duplicates are added up.
    pub fn rows<T: Scalar>(
        self,
        world: &World,
        partition: &Partition,
    ) -> (Part<T>, Option<Duplicates>) {
        let (own, arrived) = (partition.rows_of(world.rank()), self.route::<T>(world, partition));
        // Counts sit two places on, so that the cursors end up as the offsets.
        let mut offsets = memory::zeroed::<usize>(own.len() + 2);
        arrived.iter().flatten().for_each(|entry| offsets[entry.row as usize - own.start + 2] += 1);
        (2..offsets.len()).for_each(|row| offsets[row] += offsets[row - 1]);
        let count = offsets[own.len() + 1];
        let (mut columns, mut values) = (memory::zeroed::<u64>(count), memory::zeroed::<T>(count));
        for Entry { row, column, value } in arrived.into_iter().flatten() {
            let cursor = &mut offsets[row as usize - own.start + 1];
            (columns[*cursor], values[*cursor]) = (column.into(), value);
            *cursor += 1;
        }
        offsets.pop();

        let (mut kept, mut start, mut first, mut pairs) = (0, 0, None, Vec::new());
        for (row, end) in own.zip(&mut offsets[1..]) {
            pairs.extend((start..*end).map(|at| (columns[at], values[at])));
            pairs.sort_by_key(|pair| pair.0);
            for same in pairs.chunk_by(|a, b| a.0 == b.0) {
                (columns[kept], values[kept]) =
                    (same[0].0, same[1..].iter().fold(same[0].1, |sum, pair| sum + pair.1));
                first = first.or((same.len() > 1).then_some([row, same[0].0 as usize]));
                kept += 1;
            }
            pairs.clear();
            start = std::mem::replace(end, kept);
        }
        columns.truncate(kept);
        values.truncate(kept);
        let [row, column] = first.unwrap_or_default();
        let found = world.each([count - kept, row, column]);
        let total = found.iter().map(|own| own[0]).sum();
        let duplicates =
            found.iter().find(|own| own[0] > 0).map(|own| (total, (own[1], own[2] as u32)));
        (Part { offsets, columns, values }, duplicates)
    }
}
