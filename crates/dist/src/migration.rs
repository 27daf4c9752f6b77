//! Sends rows to other ranks, and remembers the way for vectors and new values.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use sparsum_backend::{Migration, Shape};
use sparsum_graph::Buckets;
use sparsum_matrix::memory::{self, Collect};
use sparsum_matrix::{Csr, Scalar};

use crate::layout::{Layout, Numbering};
use crate::{Matrix, World};

/// Where a row is to go. On its new rank, rows are in the order of their cells, and then in their old one.
pub struct Address {
    pub rank: u32,
    pub cell: u32,
}

/// So many items for each rank, and so many from each.
struct Counts([Vec<usize>; 2]);

pub struct Move {
    world: World,
    rows: Counts,
    entries: Counts,
    /// The given rows, rank by rank, and where the entries of each given row start.
    departures: Vec<u32>,
    given_offsets: Vec<usize>,
    /// For each new row: its place among those that arrive, the place of its first entry, and its old number.
    arrivals: Vec<u32>,
    starts: Vec<usize>,
    origins: Vec<u64>,
    /// Where the entries of each new row start, and the place that each had in its old row.
    offsets: Vec<usize>,
    places: Vec<u32>,
}

impl Counts {
    /// Sends `width` elements for each item: there, or back.
    fn carry<E: Pod>(&self, world: &World, is_back: bool, width: usize, outgoing: &[E]) -> Vec<E> {
        let (to, from) = (&self.0[usize::from(is_back)], &self.0[usize::from(!is_back)]);
        let (mut incoming, mut rest) =
            (memory::zeroed::<E>(width * from.iter().sum::<usize>()), outgoing);
        let parts =
            to.iter().map(|count| cast_slice(rest.split_off(..width * count).expect("as counted")));
        let room = memory::cut(&mut incoming, from.iter().map(|count| width * count));
        let receives = room.into_iter().map(cast_slice_mut).enumerate().collect();
        world.transfer(&Vec::from_iter(parts.enumerate()), receives);
        incoming
    }
}

impl Move {
    pub fn new<T: Scalar>(a: &Matrix<T>, addresses: &[Address]) -> (Matrix<T>, Self) {
        let (csr, frame, world) = (a.csr(), &*a.frame, &a.frame.world);
        let by_rank = Buckets::new(
            world.ranks(),
            0,
            addresses.iter().zip(0u32..).map(|(to, row)| (to.rank as usize, row)),
        );
        // A row's cell, its old number and its length.
        let record = |&row: &u32| {
            let (to, origin) = (&addresses[row as usize], frame.rows.own().start + u64::from(row));
            [u64::from(to.cell), origin, csr.span(row as usize).len() as u64]
        };
        let records = Vec::from_iter(
            (0..world.ranks()).map(|rank| by_rank.get(rank).iter().map(record).into_vec()),
        );
        let count = |lists: &[Vec<[u64; 3]>]| {
            let entries = |list: &Vec<[u64; 3]>| list.iter().map(|record| record[2] as usize).sum();
            (Vec::from_iter(lists.iter().map(Vec::len)), Vec::from_iter(lists.iter().map(entries)))
        };
        let (sent, records) = (count(&records), world.exchange(records));
        let (got, records) = (count(&records), records.into_iter().flatten().into_vec());
        let cells = records.iter().map(|record| record[0] as usize + 1).max().unwrap_or(0);
        let by_cell = Buckets::new(
            cells,
            0,
            records.iter().zip(0u32..).map(|(record, at)| (record[0] as usize, at)),
        );
        let arrivals = (0..cells).flat_map(|cell| by_cell.get(cell)).copied().into_vec();
        let ends = |lengths: &mut dyn Iterator<Item = u64>| {
            let ends =
                lengths.scan(0, |end, len| Some(*end + len as usize).inspect(|&next| *end = next));
            [0].into_iter().chain(ends).into_vec()
        };
        let starts = ends(&mut records.iter().map(|record| record[2]));
        let mut way = Self {
            world: world.clone(),
            rows: Counts([sent.0, got.0]),
            entries: Counts([sent.1, got.1]),
            departures: (0..world.ranks()).flat_map(|rank| by_rank.get(rank)).copied().into_vec(),
            given_offsets: memory::copied(&csr.offsets()[..=a.rows()]),
            starts: arrivals.iter().map(|&at| starts[at as usize]).into_vec(),
            origins: arrivals.iter().map(|&at| records[at as usize][1]).into_vec(),
            offsets: ends(&mut arrivals.iter().map(|&at| records[at as usize][2])),
            arrivals,
            places: Vec::new(),
        };
        drop((records, starts));
        (way.matrix(a), way)
    }

    /// The moved matrix. Notes where each entry has come from.
    fn matrix<T: Scalar>(&mut self, a: &Matrix<T>) -> Matrix<T> {
        let (csr, frame, layout) =
            (a.csr(), &*a.frame, Layout::of(&self.world, self.arrivals.len()));
        let mut numbers = memory::zeroed(a.rows());
        self.return_rows(1, &layout.own().into_vec(), &mut numbers);
        let (numbers, earlier) = (
            frame.halo().extend(numbers),
            a.rows() + frame.columns.ghosts.partition_point(|&id| id < frame.rows.own().start),
        );
        // The caller has each row in the order of its global columns.
        let spans = self.departures.iter().flat_map(|&row| {
            let span = csr.span(row as usize);
            let [own, before] = [a.rows(), earlier].map(|end| {
                span.start + csr.columns()[span.clone()].partition_point(|&j| (j as usize) < end)
            });
            [own..before, span.start..own, before..span.end]
        });
        let mut ids = memory::with_capacity(a.entries());
        spans
            .clone()
            .for_each(|span| ids.extend(csr.columns()[span].iter().map(|&j| numbers[j as usize])));
        let ids = self.entries.carry(&self.world, false, 1, &{ ids });
        let mut values = memory::with_capacity(a.entries());
        spans.for_each(|span| values.extend_from_slice(&csr.values()[span]));
        let arrived = self.entries.carry(&self.world, false, 1, &{ values });

        let (numbering, count) = (Numbering::spanning(&layout, ids.iter().copied()), ids.len());
        let (mut columns, mut values, mut keys) =
            (memory::with_capacity(count), memory::with_capacity(count), Vec::new());
        self.places = memory::with_capacity(count);
        let earlier =
            numbering.own() + numbering.ghosts.partition_point(|&id| id < layout.own().start);
        let local = numbering.finder();
        for (row, (&start, ends)) in self.starts.iter().zip(self.offsets.windows(2)).enumerate() {
            if let Some(&next) = self.starts.get(row + 8) {
                let span = next..next + self.offsets[row + 9] - self.offsets[row + 8];
                memory::prefetch(&ids[span.clone()], 0);
                memory::prefetch(&arrived[span], 0);
            }
            let own = ids[start..][..ends[1] - ends[0]].iter().zip(0..);
            keys.clear();
            keys.extend(own.map(|(&id, place): (_, u64)| u64::from(local(id)) << 32 | place));
            keys.sort_unstable();
            columns.extend(keys.iter().map(|key| (key >> 32) as u32));
            values.extend(keys.iter().map(|&key| arrived[start + key as u32 as usize]));
            let [own, before] = [numbering.own(), earlier]
                .map(|end| keys.partition_point(|key| key >> 32 < end as u64));
            keys[..before].rotate_left(own);
            self.places.extend(keys.iter().map(|&key| key as u32));
        }
        drop(local);
        // A row that was given with duplicates still has them, and is refused later.
        let csr = Csr::new(numbering.len(), memory::copied(&self.offsets), columns, values)
            .expect("rows of a valid matrix");
        Matrix::new(&self.world, &layout, numbering, csr)
    }
}

impl Migration for Move {
    fn given(&self) -> [usize; 2] {
        [self.departures.len(), self.given_offsets[self.departures.len()]]
    }

    fn origins(&self) -> &[u64] {
        &self.origins
    }

    fn move_rows(&self, width: usize, given: &[u64], moved: &mut [u64]) {
        let mut packed = memory::zeroed(given.len());
        pick(width, given, &self.departures, &mut packed);
        pick(width, &self.rows.carry(&self.world, false, width, &packed), &self.arrivals, moved);
    }

    fn return_rows(&self, width: usize, moved: &[u64], given: &mut [u64]) {
        let mut packed = memory::zeroed(moved.len());
        place(width, moved, &self.arrivals, &mut packed);
        place(width, &self.rows.carry(&self.world, true, width, &packed), &self.departures, given);
    }

    fn move_entries(&self, width: usize, given: &[u64], moved: &mut [u64]) {
        let mut packed = memory::with_capacity(given.len());
        for ends in self.departures.iter().map(|&row| &self.given_offsets[row as usize..]) {
            packed.extend_from_slice(&given[width * ends[0]..width * ends[1]]);
        }
        let arrived = self.entries.carry(&self.world, false, width, &packed);
        for (start, ends) in self.starts.iter().zip(self.offsets.windows(2)) {
            let (places, row) =
                (&self.places[ends[0]..ends[1]], &mut moved[width * ends[0]..width * ends[1]]);
            pick(width, &arrived[width * start..], places, row);
        }
    }
}

/// `to[i] = from[places[i]]`, for items of `width` words.
fn pick(width: usize, from: &[u64], places: &[u32], to: &mut [u64]) {
    for (item, &at) in to.chunks_exact_mut(width).zip(places) {
        item.iter_mut().zip(&from[width * at as usize..]).for_each(|(to, from)| *to = *from);
    }
}

/// `to[places[i]] = from[i]`.
fn place(width: usize, from: &[u64], places: &[u32], to: &mut [u64]) {
    for (item, &at) in from.chunks_exact(width).zip(places) {
        to[width * at as usize..].iter_mut().zip(item).for_each(|(to, from)| *to = *from);
    }
}
