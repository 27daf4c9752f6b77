//! Counts what the ranks send while they iterate, and the memory that they take.

use sparsum::Event;
use sparsum_cli::peak_bytes;
use sparsum_dist::World;

use crate::solve::report::Ranks;

pub struct Meter<'a> {
    world: &'a World,
    /// The messages, bytes and collective operations at the last event, and those of all iterations.
    last: Option<[u64; 3]>,
    sums: [u64; 3],
    iterations: u64,
}

impl<'a> Meter<'a> {
    pub fn new(world: &'a World) -> Self {
        Self { world, last: None, sums: [0; 3], iterations: 0 }
    }

    pub fn note(&mut self, event: Event<'_>) {
        let sent = self.world.traffic();
        let now = [sent.messages, sent.bytes, sent.collectives];
        if let (Event::Iteration(..), Some(last)) = (event, self.last.replace(now)) {
            (0..3).for_each(|kind| self.sums[kind] += now[kind] - last[kind]);
            self.iterations += 1;
        }
    }

    /// The figures of the busiest ranks.
    pub fn finish(self) -> Ranks {
        let most = |own: u64| self.world.each(own).into_iter().max().unwrap_or(own);
        let per_iteration = self.sums.map(|sum| most(sum) as f64 / self.iterations.max(1) as f64);
        Ranks { count: self.world.ranks(), per_iteration, peak_bytes: most(peak_bytes()) }
    }
}
