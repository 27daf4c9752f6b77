//! Which rank owns which rows, and how a rank numbers its own and those that it refers to.

use std::ops::Range;
use std::sync::Arc;

use sparsum_matrix::memory::{self, Collect};

use crate::World;

/// A prime, so that the strides of a grid do not meet.
const RECENT: usize = 2039;

/// Consecutive runs of global indices, one for each rank. A run may be empty.
#[derive(Debug, Clone, PartialEq)]
pub struct Layout {
    starts: Arc<[u64]>,
    rank: usize,
    own: Range<u64>,
}

impl Layout {
    fn new(starts: Arc<[u64]>, rank: usize) -> Self {
        Self { own: starts[rank]..starts[rank + 1], starts, rank }
    }

    /// The layout in which this rank has `len` indices.
    pub fn of(world: &World, len: usize) -> Self {
        let ends = world.each(len as u64).into_iter().scan(0, |end, len| {
            *end += len;
            Some(*end)
        });
        Self::new([0].into_iter().chain(ends).collect(), world.rank())
    }

    #[inline]
    pub fn own(&self) -> Range<u64> {
        self.own.clone()
    }

    #[inline]
    pub fn len(&self) -> usize {
        (self.own().end - self.own().start) as usize
    }

    #[inline]
    pub fn total(&self) -> u64 {
        self.starts[self.starts.len() - 1]
    }

    #[inline]
    pub fn owner(&self, index: u64) -> usize {
        self.starts.partition_point(|&start| start <= index) - 1
    }

    /// The same with each bound moved.
    pub fn map(&self, moved: impl Fn(u64) -> u64) -> Self {
        Self::new(self.starts.iter().copied().map(moved).collect(), self.rank)
    }

    /// Whether no group of `block` indices is split between ranks.
    pub fn keeps_whole(&self, block: usize) -> bool {
        self.starts.iter().all(|start| start.is_multiple_of(block as u64))
    }

    /// Joins runs of fewer than `least`, and gives each union to the first of its ranks.
    pub fn gathered(&self, least: u64) -> Self {
        let (total, mut kept) = (self.total(), vec![0]);
        for &start in self.starts.iter() {
            if start - kept[kept.len() - 1] >= least && total - start >= least {
                kept.push(start);
            }
        }
        kept.push(total);
        self.map(|start| kept[kept.partition_point(|&bound| bound < start)])
    }
}

/// Local numbers for global indices: a rank's own come first, and then the ghosts, which others own.
#[derive(Debug, Clone, PartialEq)]
pub struct Numbering {
    pub layout: Layout,
    /// In rising order.
    pub ghosts: Vec<u64>,
}

impl Numbering {
    /// The least numbering that has all these indices.
    pub fn spanning(layout: &Layout, indices: impl IntoIterator<Item = u64>) -> Self {
        let own = layout.own();
        // Neighbouring rows share most of their columns, so a small memory spares most of the sorting.
        let (mut ghosts, mut recent) = (Vec::new(), [u64::MAX; RECENT]);
        indices.into_iter().filter(|id| !own.contains(id)).for_each(|id| {
            if std::mem::replace(&mut recent[(id % RECENT as u64) as usize], id) != id {
                ghosts.push(id);
            }
        });
        ghosts.sort_unstable();
        ghosts.dedup();
        Self { layout: layout.clone(), ghosts }
    }

    /// The same with more indices.
    pub fn with(&self, indices: impl IntoIterator<Item = u64>) -> Self {
        Self::spanning(&self.layout, self.ghosts.iter().copied().chain(indices))
    }

    #[inline]
    pub fn own(&self) -> usize {
        self.layout.len()
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.own() + self.ghosts.len()
    }

    #[inline]
    pub fn global(&self, local: usize) -> u64 {
        match local.checked_sub(self.own()) {
            None => self.layout.own().start + local as u64,
            Some(ghost) => self.ghosts[ghost],
        }
    }

    #[inline]
    pub fn local(&self, global: u64) -> u32 {
        let own = self.layout.own();
        if own.contains(&global) {
            return (global - own.start) as u32;
        }
        // The ghosts often form one run on each side.
        let last = self.ghosts.len() - 1;
        let guesses =
            [global - self.ghosts[0], (last as u64).wrapping_sub(self.ghosts[last] - global)];
        let place = (guesses.into_iter().map(|place| place as usize))
            .find(|&place| self.ghosts.get(place) == Some(&global))
            .unwrap_or_else(|| self.ghosts.binary_search(&global).expect("a known index"));
        (self.own() + place) as u32
    }

    /// The same for many, which a small memory of recent ghosts spares most searches.
    pub fn finder(&self) -> impl FnMut(u64) -> u32 {
        let (own, mut recent) = (self.layout.own(), vec![(u64::MAX, 0); RECENT]);
        move |id| {
            if own.contains(&id) {
                return (id - own.start) as u32;
            }
            let known = &mut recent[(id % RECENT as u64) as usize];
            if known.0 != id {
                *known = (id, self.local(id));
            }
            known.1
        }
    }

    /// The local numbers of many indices.
    pub fn locals(&self, globals: &[u64]) -> Vec<u32> {
        let (own, [first, last]) = (self.layout.own(), [self.ghosts.first(), self.ghosts.last()]);
        let span = first.map_or(own.start, |&id| id.min(own.start))
            ..last.map_or(own.end, |&id| own.end.max(id + 1));
        // In a scattered matrix, a search for each ghost would take longer than the reading.
        if span.end - span.start > 8 * self.ghosts.len() as u64 {
            return globals.iter().copied().map(self.finder()).into_vec();
        }
        let mut table = memory::zeroed::<u32>((span.end - span.start) as usize);
        (0..self.len())
            .for_each(|local| table[(self.global(local) - span.start) as usize] = local as u32);
        globals.iter().map(|&id| table[(id - span.start) as usize]).into_vec()
    }

    /// The same with `block` indices in the place of each.
    pub fn in_blocks(&self, block: usize) -> Self {
        let block = block as u64;
        let ghosts = self.ghosts.iter().flat_map(|id| id * block..(id + 1) * block).collect();
        Self { layout: self.layout.map(|start| start * block), ghosts }
    }

    /// The numbers that a wider numbering gives to these ghosts.
    pub fn ghosts_in(&self, wider: &Self) -> Vec<u32> {
        let mut numbered = wider.ghosts.iter().zip(wider.own() as u32..);
        let number = |ghost| numbered.find(|(id, _)| *id == ghost).expect("a wider numbering").1;
        self.ghosts.iter().map(number).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn layout(starts: &[u64], rank: usize) -> Layout {
        Layout::new(starts.into(), rank)
    }

    #[test]
    fn short_runs_are_gathered_onto_their_first_rank() {
        let gathered = |starts| layout(starts, 0).gathered(500).starts.to_vec();
        assert_eq!(gathered(&[0, 300, 600, 900, 1200]), [0, 600, 600, 1200, 1200]);
        assert_eq!(gathered(&[0, 30, 60, 90]), [0, 90, 90, 90]);
        assert_eq!(gathered(&[0, 700, 1400]), [0, 700, 1400]);
    }

    #[test]
    fn global_indices_have_64_bits() {
        let far = 10_000_000_000;
        let layout = layout(&[0, far, far, far + 2, 2 * far], 2);
        let numbering = Numbering::spanning(&layout, [2 * far - 1, far + 1, 7]);
        assert_eq!([far + 1, 7, 2 * far - 1].map(|index| numbering.local(index)), [1, 2, 3]);
        assert_eq!((numbering.global(3), layout.owner(far)), (2 * far - 1, 2));
    }
}
