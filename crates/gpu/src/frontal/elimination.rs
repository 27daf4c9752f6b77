//! The walk up the tree. The host lays out each level once it knows what the one below has delayed.

use std::ops::Range;
use std::sync::Arc;

use sparsum_backend::{Algebra, Elimination, Error, Pivoting, Result, Storage};
use sparsum_direct::Tally;
use sparsum_matrix::Scalar;
use sparsum_matrix::memory::{self, Collect, Grow};

use super::batch::Batches;
use super::front::{Front, Outcome, SIDE};
use super::room::resident_bytes;
use super::tree::Tree;
use crate::Cuda;
use crate::runtime::buffer::Buffer;
use crate::runtime::launch::launch;
use crate::runtime::pinned::Pinned;
use crate::runtime::stream::Stream;

/// The threads of a block, where that is not a single warp.
const THREADS: usize = 128;
/// Pivots reach all later columns of a panel this many at a time, and by halves within those.
const STRETCH: usize = 8 * SIDE;
/// Delayed pivots may make the factors this many times as large as planned, or too small to matter.
const OVERRUN: usize = 5;
const SMALL_OVERRUN: usize = 1 << 23;

/// The memory that the addresses in the fronts refer to.
#[derive(Default)]
pub struct Stored {
    pub on_card: Vec<Buffer<u8>>,
    on_host: Vec<Pinned>,
}

/// An elimination of a matrix of `T`. Its steps take the type of the factors.
pub struct Walk<'a, T: Scalar> {
    pub stream: &'a Arc<Stream>,
    pub tree: &'a Tree,
    /// The matrix, and for LU its transpose.
    lines: Vec<<Cuda as Storage>::Matrix<T>>,
    pub threshold: f64,
    pub fronts: Vec<Front>,
    /// The planned numbers of the rows and of the columns that the fronts of a level got from their
    /// children; and those that they delay in turn.
    pub received: Vec<u32>,
    pub delayed: Vec<(usize, [Vec<u32>; 2])>,
    /// The rows of all fronts so far.
    slots: usize,
    pub stored: Stored,
    pub tally: Tally,
}

/// Returns the fronts as the device has them, what holds their factors, and how it went.
pub fn eliminate<T: Scalar, S: Scalar>(
    cuda: &Cuda,
    tree: &Tree,
    a: &<Cuda as Storage>::Matrix<T>,
    pivoting: Pivoting,
) -> Result<(Vec<Front>, Stored, Elimination)> {
    let (stream, sides) = (&cuda.stream, tree.sides());
    let transpose = (sides == 2).then(|| cuda.transpose(a, false)).transpose()?;
    let mut resident = resident_bytes(tree, size_of::<S>(), stream.room()?, pivoting.host_bytes)?;
    let mut walk = Walk {
        stream,
        tree,
        lines: [a.clone()].into_iter().chain(transpose).collect(),
        threshold: pivoting.threshold,
        fronts: memory::copied(&tree.plan.fronts),
        received: Vec::new(),
        delayed: Vec::new(),
        slots: 0,
        stored: Stored::default(),
        tally: Tally::default(),
    };
    let planned: usize = tree.plan.fronts.iter().map(|front| front.kept(sides)).sum();
    let (mut summary, mut entries, mut _updates) = (Elimination::default(), 0, None);
    let outgrown = || Error::Breakdown("too many pivots were delayed".into());
    for level in tree.plan.levels.iter().rev() {
        let received_at = walk.take_delayed(level)?;
        entries += walk.fronts[level.clone()].iter().map(|front| front.kept(sides)).sum::<usize>();
        if entries > (OVERRUN * planned).max(SMALL_OVERRUN) {
            return Err(outgrown());
        }
        let [factors, _scratch, updates] = walk.lay_out::<S>(level)?;
        let numbers = (level.start as u32..level.end as u32).into_vec();
        walk.assemble::<S>(&numbers, true)?;
        let failed = walk.choose_pivots::<S>(level, &numbers)?;
        if !failed.is_empty() {
            walk.pivot_on_host::<S>(level, &failed, received_at)?;
            summary.host_fronts += failed.len();
        }
        walk.update_borders::<S>(&numbers)?;
        _updates = Some(updates);
        if let Some(left) = resident.checked_sub(factors.bytes() as u64) {
            resident = left;
            walk.stored.on_card.append_one(factors);
        } else {
            summary.host_bytes += factors.bytes() as u64;
            walk.move_to_host(level, &factors)?;
        }
        let blocks = walk.fronts[level.clone()].iter().map(|front| front.eliminated.div_ceil(SIDE));
        summary.substitution[1] += 2.0 * (3 + blocks.max().unwrap_or(0)) as f64;
    }
    if !walk.delayed.is_empty() {
        return Err(outgrown());
    }
    let Tally { perturbed, negative, log_modulus, half_turns } = walk.tally;
    summary.substitution[0] = (2 / sides * entries * size_of::<S>()) as f64;
    Ok((
        walk.fronts,
        walk.stored,
        Elimination { perturbed, negative, log_modulus, half_turns, ..summary },
    ))
}

impl<T: Scalar> Walk<'_, T> {
    /// Widens the fronts by what their children have delayed. Returns where the device has those numbers.
    fn take_delayed(&mut self, level: &Range<usize>) -> Result<u64> {
        let (delayed, mut starts) = (std::mem::take(&mut self.delayed), Vec::new());
        let mut rest = &delayed[..];
        self.received.clear();
        for number in level.clone().take_while(|_| !delayed.is_empty()) {
            let (front, start) = (&mut self.fronts[number], self.received.len());
            let own;
            (own, rest) = rest.split_at(
                rest.partition_point(|child| child.0 < front.first_child + front.children),
            );
            for axis in 0..2 {
                own.iter().for_each(|(_, labels)| self.received.append_slice(&labels[axis]));
            }
            front.delays = (self.received.len() - start) / 2;
            (front.summed, front.size) = (front.summed + front.delays, front.size + front.delays);
            front.eliminated = front.summed;
            starts.append_one(start);
        }
        if delayed.is_empty() {
            return Ok(0);
        }
        let received = Buffer::from_host(self.stream, &self.received)?;
        self.fronts[level.clone()]
            .iter_mut()
            .zip(starts)
            .for_each(|(front, start)| front.delayed = received.at(start));
        let address = received.pointer;
        self.stored.on_card.append_one(received.into_bytes());
        Ok(address)
    }

    /// Allocates a level's factors, the second panels of a symmetric form, and its updates.
    fn lay_out<S: Scalar>(&mut self, level: &Range<usize>) -> Result<[Buffer<u8>; 3]> {
        let (sides, entry) = (self.tree.sides(), size_of::<S>());

        let sizes = |front: &Front| {
            let values = [front.kept(sides), (2 - sides) * front.panel(), front.update_entries()];
            [entry * values[0], entry * values[1], entry * values[2], 4 * front.indices()]
        };
        let fronts = &mut self.fronts[level.clone()];
        let totals = fronts
            .iter()
            .map(sizes)
            .fold([0; 4], |sums, own| std::array::from_fn(|k| sums[k] + own[k]));
        let [factors, scratch, updates, indices] =
            totals.map(|bytes| Buffer::<u8>::new(self.stream, bytes));
        let (factors, scratch, updates, indices) = (factors?, scratch?, updates?, indices?);
        let mut next = [&factors, &scratch, &updates, &indices].map(|buffer| buffer.pointer);
        for front in fronts {
            let panel = (entry * front.panel()) as u64;
            front.panels = [next[0], if sides == 2 { next[0] + panel } else { next[1] }];
            (front.pivots, front.update) = (next[0] + sides as u64 * panel, next[2]);
            (front.slots, front.maps) = (next[3], next[3] + 8 * front.summed as u64);
            (front.first_row, self.slots) = (self.slots, self.slots + front.size);
            next.iter_mut().zip(sizes(front)).for_each(|(next, bytes)| *next += bytes as u64);
        }
        self.stored.on_card.append_one(indices);
        self.send(level).map(|()| [factors, scratch, updates])
    }

    /// Gives the device the fronts of a level.
    pub fn send(&self, level: &Range<usize>) -> Result<()> {
        self.tree.fronts.write_at(level.start, &self.fronts[level.clone()])
    }

    /// Sums the panels of some fronts, after finding the children's rows in them if they `are_new`.
    pub fn assemble<S: Scalar>(&self, numbers: &[u32], are_new: bool) -> Result<()> {
        let (tree, fronts, mut batches) = (self.tree, &self.fronts, Batches::default());
        let slots =
            batches.add(numbers, |at| usize::from(are_new) * fronts[at].size.div_ceil(THREADS));
        let tiles =
            batches.add(numbers, |at| tree.sides() * fronts[at].tiles(0, fronts[at].summed));
        let pivots = batches
            .add(numbers, |at| (fronts[at].summed - fronts[at].delays).div_ceil(THREADS / 32));
        let words = batches.upload(self.stream)?;
        launch!(
            self,
            FrontProducts::<S>::map_children,
            slots.grid(1, THREADS),
            tree,
            slots.of(&words)
        );
        launch!(
            self,
            FrontProducts::<S>::gather_panels,
            tiles.grid(1, THREADS),
            tree,
            tiles.of(&words)
        );
        for (own, lines) in self.lines.iter().enumerate() {
            let (grid, other) = (pivots.grid(1, THREADS), 1 - own);
            let (order, places, scales) = (&tree.orders[own], &tree.places[other], &tree.scales);
            launch!(
                self,
                FrontProducts::<S>::add_entries,
                grid,
                tree,
                pivots.of(&words),
                lines,
                own,
                order,
                places,
                scales[own],
                scales[other]
            );
        }
        Ok(())
    }

    /// Factorises the panels of a level. Returns the fronts on which that has failed.
    fn choose_pivots<S: Scalar>(
        &mut self,
        level: &Range<usize>,
        numbers: &[u32],
    ) -> Result<Vec<u32>> {
        let (tree, fronts, sides) = (self.tree, &self.fronts, self.tree.sides());
        let (mut batches, mut active, mut steps) =
            (Batches::default(), memory::copied(numbers), Vec::new());
        while !active.is_empty() {
            let (first, end) = (steps.len() * SIDE, (steps.len() + 1) * SIDE);
            let depth = (1 << end.trailing_zeros()).min(STRETCH);
            let width = if depth == STRETCH { usize::MAX >> 2 } else { depth };
            let below = |at: usize| fronts[at].size - end.min(fronts[at].summed);
            let blocks = batches.add(&active, |_| 1);
            let rows = batches
                .add(&active, |at| sides * below(at).div_ceil(THREADS) + first.div_ceil(THREADS));
            active.retain(|&at| fronts[at as usize].summed > end);
            let tiles = batches.add(&active, |at| {
                sides * fronts[at].tiles(end, fronts[at].summed.min(end + width))
            });
            steps.append_one(([first, depth, width], blocks, rows, tiles));
        }
        let (words, outcomes) =
            (batches.upload(self.stream)?, Buffer::<Outcome>::zeroed(self.stream, level.len())?);
        for ([first, depth, width], blocks, rows, tiles) in steps {
            launch!(
                self,
                FrontPivots::<S>::choose_pivots,
                blocks.grid(1, 32),
                tree,
                blocks.of(&words),
                first,
                outcomes,
                level.start
            );
            launch!(
                self,
                FrontPivots::<S>::divide,
                rows.grid(1, THREADS),
                tree,
                rows.of(&words),
                first,
                self.threshold,
                outcomes,
                level.start
            );
            launch!(
                self,
                FrontProducts::<S>::update_panels,
                tiles.grid(1, THREADS),
                tree,
                tiles.of(&words),
                first + SIDE,
                depth,
                width
            );
        }
        let mut failed = Vec::new();
        for (outcome, &number) in outcomes.to_host()?.into_iter().zip(numbers) {
            let Outcome { has_failed, perturbed, negative, log_modulus, half_turns } = outcome;
            match has_failed {
                0 => {
                    self.tally = self.tally
                        + Tally { perturbed: perturbed as usize, negative, log_modulus, half_turns }
                }
                _ => failed.append_one(number),
            }
        }
        Ok(failed)
    }

    fn update_borders<S: Scalar>(&self, numbers: &[u32]) -> Result<()> {
        let (tree, fronts, mut batches) = (self.tree, &self.fronts, Batches::default());
        let tiles = batches
            .add(numbers, |at| tree.sides() * fronts[at].tiles(fronts[at].summed, fronts[at].size));
        let words = batches.upload(self.stream)?;
        launch!(
            self,
            FrontProducts::<S>::update_borders,
            tiles.grid(1, THREADS),
            tree,
            tiles.of(&words)
        );
        Ok(())
    }

    /// Puts a level's finished factors where the kernels read them over the bus.
    fn move_to_host(&mut self, level: &Range<usize>, factors: &Buffer<u8>) -> Result<()> {
        let (copy, old) = (Pinned::copy_of(factors)?, factors.pointer..factors.at(factors.len()));
        for Front { panels: [lower, upper], pivots, .. } in &mut self.fronts[level.clone()] {
            for address in
                [lower, upper, pivots].into_iter().filter(|address| old.contains(address))
            {
                *address = *address - old.start + copy.address();
            }
        }
        self.stored.on_host.append_one(copy);
        self.send(level)
    }
}
