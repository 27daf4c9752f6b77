//! The ranks that own a rank's ghosts, and those that have ghosts of it. Who knows both needs no all-to-all.

use crate::World;
use crate::layout::Numbering;

/// A set of ranks takes a bit for each remainder. Among more ranks than bits, some get an empty message.
const WORDS: usize = 8;

pub struct Neighbours {
    owners: Vec<usize>,
    readers: Vec<usize>,
    /// Whether any rank has a ghost.
    pub are_linked: bool,
}

impl Neighbours {
    /// Also sums two counts over the ranks, which costs no further step.
    pub fn counting(
        world: &World,
        numbering: &Numbering,
        counts: [usize; 2],
    ) -> (Self, [usize; 2]) {
        let (mut own, mut ghosts) = ([0u64; WORDS + 2], &numbering.ghosts[..]);
        while let Some(&first) = ghosts.first() {
            let owner = numbering.layout.owner(first);
            own[owner / 64 % WORDS] |= 1 << (owner % 64);
            ghosts = &ghosts[ghosts.partition_point(|&id| numbering.layout.owner(id) == owner)..];
        }
        own[WORDS..].copy_from_slice(&counts.map(|count| count as u64));
        let (all, rank) = (world.each(own), world.rank());
        let reads = |reader: usize, owner: usize| {
            reader != owner && all[reader][owner / 64 % WORDS] >> (owner % 64) & 1 == 1
        };
        let neighbours = Self {
            owners: (0..all.len()).filter(|&owner| reads(rank, owner)).collect(),
            readers: (0..all.len()).filter(|&reader| reads(reader, rank)).collect(),
            are_linked: all.iter().any(|set| set[..WORDS] != [0; WORDS]),
        };
        (neighbours, [0, 1].map(|k| all.iter().map(|own| own[WORDS + k] as usize).sum()))
    }

    pub fn new(world: &World, numbering: &Numbering) -> Self {
        Self::counting(world, numbering, [0; 2]).0
    }

    /// Whom a rank sends to and hears from, when ghosts report to their owners.
    pub fn to_owners(&self) -> [&[usize]; 2] {
        [&self.owners, &self.readers]
    }

    /// The same for the answer.
    pub fn to_readers(&self) -> [&[usize]; 2] {
        [&self.readers, &self.owners]
    }
}
