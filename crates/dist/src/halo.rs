//! The messages that keep ghosts in step with their owners.

use std::ops::Range;

use bytemuck::{Pod, cast_slice, cast_slice_mut, zeroed_vec};

use crate::World;
use crate::layout::Numbering;

/// A neighbour, and its stretch of a list.
type Route = (usize, Range<usize>);

pub struct Halo {
    world: World,
    own: usize,
    /// The own indices that others have as ghosts, neighbour by neighbour.
    pub shared: Vec<u32>,
    /// Into `shared`.
    pub readers: Vec<Route>,
    /// Into the ghosts.
    owners: Vec<Route>,
}

fn routes(lists: &[Vec<u64>]) -> Vec<Route> {
    let stretches = lists.iter().scan(0, |end, list| {
        *end += list.len();
        Some(*end - list.len()..*end)
    });
    stretches.enumerate().filter(|(_, stretch)| !stretch.is_empty()).collect()
}

impl Halo {
    pub fn new(world: &World, numbering: &Numbering) -> Self {
        let mut wanted = vec![Vec::new(); world.ranks()];
        numbering.ghosts.iter().for_each(|&id| wanted[numbering.layout.owner(id)].push(id));
        let asked = world.exchange(&wanted);
        Self {
            world: world.clone(),
            own: numbering.own(),
            shared: asked.iter().flatten().map(|&id| numbering.local(id)).collect(),
            readers: routes(&asked),
            owners: routes(&wanted),
        }
    }

    fn carry<E: Pod>(
        &self,
        (to, outgoing): (&[Route], &[E]),
        (from, mut incoming): (&[Route], &mut [E]),
        width: usize,
        meanwhile: &mut dyn FnMut(),
    ) {
        let send =
            |(rank, at): &Route| (*rank, cast_slice(&outgoing[at.start * width..at.end * width]));
        let receive = |(rank, at): &Route| {
            let part = incoming.split_off_mut(..at.len() * width).expect("room for every route");
            (*rank, cast_slice_mut(part))
        };
        let sends: Vec<_> = to.iter().map(send).collect();
        self.world.transfer(&sends, from.iter().map(receive).collect(), meanwhile);
    }

    /// Sends a value for each shared index and receives one for each ghost, working meanwhile.
    pub fn overlap<E: Pod>(&self, shared: &[E], ghosts: &mut [E], meanwhile: &mut dyn FnMut()) {
        self.carry((&self.readers, shared), (&self.owners, ghosts), 1, meanwhile);
    }

    /// Overwrites the ghosts with their owners' values. An index has `width` of them.
    pub fn pull<E: Pod>(&self, values: &mut [E], width: usize) {
        let (own, ghosts) = values.split_at_mut(self.own * width);
        let of_index = |&index: &u32| &own[index as usize * width..][..width];
        let shared: Vec<E> = self.shared.iter().flat_map(of_index).copied().collect();
        self.carry((&self.readers, &shared), (&self.owners, ghosts), width, &mut || ());
    }

    /// Merges the ghosts' values into their owners', in the order of the ranks.
    pub fn push<E: Pod>(&self, values: &mut [E], width: usize, merge: impl Fn(E, E) -> E) {
        let (own, ghosts) = values.split_at_mut(self.own * width);
        let mut arrived = zeroed_vec(self.shared.len() * width);
        self.carry((&self.owners, ghosts), (&self.readers, &mut arrived), width, &mut || ());
        for (&index, arrived) in self.shared.iter().zip(arrived.chunks(width)) {
            let own = own[index as usize * width..].iter_mut();
            own.zip(arrived).for_each(|(own, &other)| *own = merge(*own, other));
        }
    }

    /// Leaves every copy of an index with the merger of them all.
    pub fn unify<E: Pod>(&self, values: &mut [E], merge: impl Fn(E, E) -> E) {
        self.push(values, 1, merge);
        self.pull(values, 1);
    }

    /// The own values, followed by those of the ghosts.
    pub fn extend<E: Pod>(&self, mut own: Vec<E>, width: usize) -> Vec<E> {
        let ghosts = self.owners.last().map_or(0, |(_, stretch)| stretch.end);
        own.resize((self.own + ghosts) * width, E::zeroed());
        self.pull(&mut own, width);
        own
    }
}
