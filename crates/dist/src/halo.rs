//! The messages that keep ghosts in step with their owners.

use std::ops::Range;
use std::ptr::slice_from_raw_parts;

use bytemuck::{Pod, bytes_of, cast_slice, cast_slice_mut, zeroed_vec};
use sparsum_matrix::memory;

use crate::World;
use crate::layout::Numbering;
use crate::neighbours::Neighbours;

/// A neighbour, and its stretch of a list.
type Route = (usize, Range<usize>);

pub struct Halo {
    world: World,
    own: usize,
    /// The own indices that others have as ghosts, neighbour by neighbour.
    pub shared: Vec<u32>,
    /// Into `shared`.
    readers: Vec<Route>,
    /// Into the ghosts.
    owners: Vec<Route>,
}

/// Consecutive stretches of these lengths, each for a rank.
fn routes(lengths: impl Iterator<Item = (usize, usize)>) -> Vec<Route> {
    let stretches = lengths.scan(0, |end, (rank, len)| {
        *end += len;
        Some((rank, *end - len..*end))
    });
    stretches.filter(|(_, stretch)| !stretch.is_empty()).collect()
}

impl Halo {
    pub fn new(world: &World, numbering: &Numbering) -> Self {
        Self::among(world, numbering, &Neighbours::new(world, numbering))
    }

    pub fn among(world: &World, numbering: &Numbering, neighbours: &Neighbours) -> Self {
        let mut wanted = vec![Vec::new(); world.ranks()];
        numbering.ghosts.iter().for_each(|&id| wanted[numbering.layout.owner(id)].push(id));
        let owners = routes(wanted.iter().map(Vec::len).enumerate());
        let asked = world.exchange_among(wanted, neighbours.to_owners());
        Self {
            world: world.clone(),
            own: numbering.own(),
            shared: asked.iter().flatten().map(|&id| numbering.local(id)).collect(),
            readers: routes(asked.iter().map(Vec::len).enumerate()),
            owners,
        }
    }

    pub fn ghosts(&self) -> usize {
        self.owners.last().map_or(0, |(_, stretch)| stretch.end)
    }

    fn carry<E: Pod>(
        &self,
        (to, outgoing): (&[Route], &[E]),
        (from, mut incoming): (&[Route], &mut [E]),
    ) {
        let send = |(rank, at): &Route| (*rank, cast_slice(&outgoing[at.clone()]));
        let receive = |(rank, at): &Route| {
            let part = incoming.split_off_mut(..at.len()).expect("room for every route");
            (*rank, cast_slice_mut(part))
        };
        let sends: Vec<_> = to.iter().map(send).collect();
        self.world.transfer(&sends, from.iter().map(receive).collect());
    }

    /// Sends an element of `size` bytes for each shared index and receives one for each ghost, working meanwhile.
    ///
    /// # Safety
    /// Both addresses have room for that, in memory that MPI can reach and that nothing else uses.
    pub unsafe fn overlap(
        &self,
        size: usize,
        shared: *const u8,
        ghosts: *mut u8,
        meanwhile: &mut dyn FnMut(),
    ) {
        let parts = |routes: &[Route], first: *const u8| {
            let part = |at: &Range<usize>| {
                slice_from_raw_parts(first.wrapping_add(size * at.start), size * at.len())
            };
            Vec::from_iter(routes.iter().map(|(rank, at)| (*rank, part(at))))
        };
        // SAFETY: the caller's promise; the routes' stretches do not meet.
        unsafe {
            self.world.transfer_at(
                &parts(&self.readers, shared),
                &parts(&self.owners, ghosts),
                meanwhile,
            )
        };
    }

    /// For each ghost, the value that its owner gives for it.
    pub fn gather<E: Pod>(&self, of_own: impl FnMut(usize) -> E) -> Vec<E> {
        let shared: Vec<E> = self.shared.iter().map(|&index| index as usize).map(of_own).collect();
        let mut ghosts = zeroed_vec(self.ghosts());
        self.carry((&self.readers, &shared), (&self.owners, &mut ghosts));
        ghosts
    }

    /// The same for lists: the length of each, and all their items. `of_own` gets the key of a shared index.
    pub fn gather_lists<E: Pod, L: ExactSizeIterator<Item = E>>(
        &self,
        keys: &[u32],
        of_own: impl Fn(usize) -> L,
    ) -> (Vec<usize>, Vec<E>) {
        // One message has a neighbour's lengths and then their items.
        let mut outgoing = vec![Vec::new(); self.world.ranks()];
        for (rank, at) in &self.readers {
            let lists = || keys[at.clone()].iter().map(|&key| of_own(key as usize));
            let lengths = Vec::from_iter(lists().map(|list| list.len()));
            let bytes = size_of_val(&lengths[..]) + size_of::<E>() * lengths.iter().sum::<usize>();
            let message: &mut Vec<u8> = &mut outgoing[*rank];
            message.reserve_exact(bytes);
            message.extend_from_slice(cast_slice(&lengths));
            lists().flatten().for_each(|item| message.extend_from_slice(bytes_of(&item)));
        }
        let [to, from] = [&self.readers, &self.owners]
            .map(|routes| Vec::from_iter(routes.iter().map(|route| route.0)));
        let (incoming, mut lengths) =
            (self.world.exchange_among(outgoing, [&to, &from]), vec![0; self.ghosts()]);
        let tails = Vec::from_iter(self.owners.iter().map(|(rank, at)| {
            let (head, tail) = incoming[*rank].split_at(size_of::<usize>() * at.len());
            cast_slice_mut(&mut lengths[at.clone()]).copy_from_slice(head);
            tail
        }));
        let mut items = zeroed_vec(lengths.iter().sum());
        let places =
            memory::cut(cast_slice_mut::<E, u8>(&mut items), tails.iter().map(|tail| tail.len()));
        places.into_iter().zip(tails).for_each(|(place, tail)| place.copy_from_slice(tail));
        (lengths, items)
    }

    /// Overwrites the ghosts with their owners' values.
    pub fn pull<E: Pod>(&self, values: &mut [E]) {
        let (own, ghosts) = values.split_at_mut(self.own);
        let shared: Vec<E> = self.shared.iter().map(|&index| own[index as usize]).collect();
        self.carry((&self.readers, &shared), (&self.owners, ghosts));
    }

    /// Merges the ghosts' values into their owners', in the order of the ranks.
    pub fn push<E: Pod>(&self, values: &mut [E], merge: impl Fn(E, E) -> E) {
        let (own, ghosts) = values.split_at_mut(self.own);
        let mut arrived = zeroed_vec(self.shared.len());
        self.carry((&self.owners, ghosts), (&self.readers, &mut arrived));
        for (&index, other) in self.shared.iter().zip(arrived) {
            own[index as usize] = merge(own[index as usize], other);
        }
    }

    /// Leaves every copy of an index with the merger of them all.
    pub fn unify<E: Pod>(&self, values: &mut [E], merge: impl Fn(E, E) -> E) {
        self.push(values, merge);
        self.pull(values);
    }

    /// The own values, followed by those of the ghosts.
    pub fn extend<E: Pod>(&self, mut own: Vec<E>) -> Vec<E> {
        own.resize(self.own + self.ghosts(), E::zeroed());
        self.pull(&mut own);
        own
    }
}
