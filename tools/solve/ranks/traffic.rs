//! Counts what the ranks send in their first setup and while they iterate, and the memory that they take.

use sparsum::Event;
use sparsum_cli::peak_bytes;
use sparsum_dist::World;

use crate::solve::report::Ranks;

/// Messages, their bytes, operations among all ranks, and waits for messages.
type Counts = [u64; 4];

pub struct Meter<'a> {
    world: &'a World,
    /// At the start and at the last event.
    first: Counts,
    last: Counts,
    /// Up to the end of the first setup, and in all iterations.
    setup: Option<Counts>,
    sums: Counts,
    iterations: u64,
}

fn sent(world: &World) -> Counts {
    let sent = world.traffic();
    [sent.messages, sent.bytes, sent.collectives, sent.waits]
}

impl<'a> Meter<'a> {
    pub fn new(world: &'a World) -> Self {
        Self {
            world,
            first: sent(world),
            last: sent(world),
            setup: None,
            sums: [0; 4],
            iterations: 0,
        }
    }

    pub fn note(&mut self, event: Event<'_>) {
        let now = sent(self.world);
        let last = std::mem::replace(&mut self.last, now);
        match event {
            Event::Levels(_) => {
                _ = self
                    .setup
                    .get_or_insert(std::array::from_fn(|kind| now[kind] - self.first[kind]))
            }
            Event::Iteration(..) => {
                (0..now.len()).for_each(|kind| self.sums[kind] += now[kind] - last[kind]);
                self.iterations += 1;
            }
            _ => {}
        }
    }

    /// The figures of the busiest ranks.
    pub fn finish(self) -> Ranks {
        let most = |own: u64| self.world.each(own).into_iter().max().unwrap_or(own);
        let per_iteration = self.sums.map(|sum| most(sum) as f64 / self.iterations.max(1) as f64);
        let in_setup = self.setup.unwrap_or_default().map(most);
        Ranks { count: self.world.ranks(), per_iteration, in_setup, peak_bytes: most(peak_bytes()) }
    }
}
