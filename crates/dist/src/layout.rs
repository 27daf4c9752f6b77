//! Which rank owns which rows, and how a rank numbers its own and those that it refers to.

use std::ops::Range;
use std::rc::Rc;

use crate::World;

/// A coarse level gives a rank no fewer nodes than this, since messages would cost more than they.
const FEWEST_NODES: u64 = 500;

/// Consecutive runs of global indices, one for each rank. A run may be empty.
#[derive(Debug, Clone, PartialEq)]
pub struct Layout {
    starts: Rc<[u64]>,
    rank: usize,
}

impl Layout {
    /// The layout in which this rank has `len` indices.
    pub fn of(world: &World, len: usize) -> Self {
        let ends = world.each(len as u64).into_iter().scan(0, |end, len| {
            *end += len;
            Some(*end)
        });
        Self { starts: [0].into_iter().chain(ends).collect(), rank: world.rank() }
    }

    pub fn own(&self) -> Range<u64> {
        self.starts[self.rank]..self.starts[self.rank + 1]
    }

    pub fn len(&self) -> usize {
        (self.own().end - self.own().start) as usize
    }

    pub fn total(&self) -> u64 {
        self.starts[self.starts.len() - 1]
    }

    pub fn owner(&self, index: u64) -> usize {
        self.starts.partition_point(|&start| start <= index) - 1
    }

    /// The same with each bound moved.
    pub fn map(&self, moved: impl Fn(u64) -> u64) -> Self {
        Self { starts: self.starts.iter().copied().map(moved).collect(), rank: self.rank }
    }

    /// Whether no group of `block` indices is split between ranks.
    pub fn keeps_whole(&self, block: usize) -> bool {
        self.starts.iter().all(|start| start.is_multiple_of(block as u64))
    }

    /// Joins short runs, and gives each union to the first of its ranks.
    pub fn gathered(&self) -> Self {
        let (total, mut kept) = (self.total(), vec![0]);
        for &start in self.starts.iter() {
            if start - kept[kept.len() - 1] >= FEWEST_NODES && total - start >= FEWEST_NODES {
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
        let mut ghosts: Vec<u64> = indices.into_iter().filter(|id| !own.contains(id)).collect();
        ghosts.sort_unstable();
        ghosts.dedup();
        Self { layout: layout.clone(), ghosts }
    }

    /// The same with more indices.
    pub fn with(&self, indices: impl IntoIterator<Item = u64>) -> Self {
        Self::spanning(&self.layout, self.ghosts.iter().copied().chain(indices))
    }

    pub fn own(&self) -> usize {
        self.layout.len()
    }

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
        (self.own() + self.ghosts.binary_search(&global).expect("a known index")) as u32
    }

    /// The numbers that a wider numbering gives to these ghosts.
    pub fn ghosts_in(&self, wider: &Self) -> Vec<u32> {
        self.ghosts.iter().map(|&ghost| wider.local(ghost)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn layout(starts: &[u64], rank: usize) -> Layout {
        Layout { starts: starts.into(), rank }
    }

    #[test]
    fn short_runs_are_gathered_onto_their_first_rank() {
        let gathered = |starts| layout(starts, 0).gathered().starts.to_vec();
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
