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
        Self { layout: layout.clone(), ghosts: sorted_set(ghosts) }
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

    /// The same for many. A table of where each stretch of indices begins among the ghosts spares most of the search.
    pub fn finder(&self) -> impl Fn(u64) -> u32 {
        let (own, ghosts) = (self.layout.own(), &self.ghosts[..]);
        // The own indices would leave a gap.
        let (end, len) = (own.end, self.own() as u64);
        let closed_up = move |id: u64| if id < end { id } else { id - len };
        let [first, last] =
            [ghosts.first(), ghosts.last()].map(|id| id.map_or(0, |&id| closed_up(id)));
        let shift =
            ((last - first) / (4 * ghosts.len() as u64 + 1) + 1).next_power_of_two().ilog2();
        let stretch = move |id: u64| ((closed_up(id) - first) >> shift) as usize;
        let mut starts = memory::zeroed::<u32>(((last - first) >> shift) as usize + 2);
        ghosts.iter().for_each(|&id| starts[stretch(id) + 1] += 1);
        starts.iter_mut().fold(0, |before, start| {
            *start += before;
            *start
        });
        move |id| {
            if own.contains(&id) {
                return (id - own.start) as u32;
            }
            let mut place = starts[stretch(id)] as usize;
            if ghosts[place] != id {
                let near = &ghosts[place..starts[stretch(id) + 1] as usize];
                place += near.binary_search(&id).expect("a known index");
            }
            (len as usize + place) as u32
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

/// The different indices in rising order. Where they lie close together, a bit for each is quicker than sorting.
fn sorted_set(mut indices: Vec<u64>) -> Vec<u64> {
    let (least, most) =
        indices.iter().fold((u64::MAX, 0), |(least, most), &id| (id.min(least), id.max(most)));
    let words = most.saturating_sub(least) / 64 + 1;
    if words > 4 * indices.len() as u64 {
        indices.sort_unstable();
        indices.dedup();
        return indices;
    }
    let mut bits = memory::zeroed::<u64>(words as usize);
    indices.drain(..).for_each(|id| bits[((id - least) / 64) as usize] |= 1 << ((id - least) % 64));
    for (first, mut word) in (least..).step_by(64).zip(bits) {
        while word != 0 {
            indices.push(first + u64::from(word.trailing_zeros()));
            word &= word - 1;
        }
    }
    indices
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
    fn ghosts_are_listed_and_found_however_they_cluster() {
        let random = |seed: u64| u64::from(sparsum_backend::priority(seed as u32));
        for (case, reach) in (0..60).zip([1, 40, 3000, 1 << 30].into_iter().cycle()) {
            let (start, len) = (1 << 31, 1 + random(case) % 5000);
            let layout = layout(&[0, start, start + len, 1 << 33], 1);
            // Some lie just below the own indices, some among or just above them, and a few anywhere.
            let index = |k: u64| match random(999 * case + k) {
                far if far % 50 < case % 3 => 4 * far - 1,
                near => start + near % 2 * len + near / 2 % reach - reach / 2,
            };
            let indices = Vec::from_iter((0..7 * case).map(index));
            let numbering = Numbering::spanning(&layout, indices.iter().copied());
            let others = indices.iter().copied().filter(|id| !layout.own().contains(id));
            assert_eq!(
                numbering.ghosts,
                Vec::from_iter(std::collections::BTreeSet::from_iter(others))
            );
            let find = numbering.finder();
            assert!(indices.iter().all(|&id| numbering.global(find(id) as usize) == id));
        }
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
