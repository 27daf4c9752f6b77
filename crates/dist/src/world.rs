//! The ranks of a job, and every MPI call.

use std::cell::Cell;
use std::rc::Rc;
use std::time::{Duration, Instant};

use bytemuck::{Pod, bytes_of, cast_slice, cast_slice_mut, zeroed_vec};
use mpi::collective::SystemOperation;
use mpi::environment::Universe;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator as _, CommunicatorCollectives, Destination, Root, Source};
use sparsum_backend::{Communicator, Error, Result};
use sparsum_matrix::{Scalar, os};

/// MPI counts in 32 bits, so longer messages go in pieces.
const LONGEST_MESSAGE: usize = 1 << 30;

/// What one rank has sent.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Traffic {
    /// Messages to single ranks.
    pub messages: u64,
    /// Their bytes.
    pub bytes: u64,
    /// Operations among all ranks.
    pub collectives: u64,
}

/// All ranks of the job. MPI is finalised when the last clone is dropped.
///
/// Every rank must make the same calls that involve the others, in the same order.
#[derive(Clone)]
pub struct World(Rc<Inner>);

struct Inner {
    all: SimpleCommunicator,
    /// For [`World::all_arrive`] alone, so that it meets no other operation.
    exit: SimpleCommunicator,
    node: SimpleCommunicator,
    traffic: Cell<Traffic>,
    _universe: Universe,
}

impl World {
    /// Initialises MPI for calls from this thread, unless that has been done before.
    pub fn start() -> Option<Self> {
        let (universe, _) = mpi::initialize_with_threading(mpi::Threading::Funneled)?;
        let all = universe.world();
        let node = all.split_shared(0);
        let (exit, traffic) = (all.duplicate(), Cell::default());
        Some(Self(Rc::new(Inner { all, exit, node, traffic, _universe: universe })))
    }

    /// The number of this rank, from 0.
    pub fn rank(&self) -> usize {
        self.0.all.rank() as usize
    }

    /// The number of ranks.
    pub fn ranks(&self) -> usize {
        self.0.all.size() as usize
    }

    /// This rank's number among those that share its memory, and how many they are.
    pub fn on_node(&self) -> (usize, usize) {
        (self.0.node.rank() as usize, self.0.node.size() as usize)
    }

    /// What this rank has sent so far.
    pub fn traffic(&self) -> Traffic {
        self.0.traffic.get()
    }

    fn collective(&self) -> &SimpleCommunicator {
        self.0.traffic.update(|sent| Traffic { collectives: sent.collectives + 1, ..sent });
        &self.0.all
    }

    /// The value of each rank, in their order.
    pub fn each<E: Pod>(&self, value: E) -> Vec<E> {
        let mut all = zeroed_vec(self.ranks());
        self.all_gather(bytes_of(&value), cast_slice_mut(&mut all));
        all
    }

    pub(crate) fn all_gather(&self, own: &[u8], all: &mut [u8]) {
        self.collective().all_gather_into(own, all);
    }

    /// The value of each rank that shares this one's memory.
    pub fn each_on_node<E: Pod>(&self, value: E) -> Vec<E> {
        let mut all = zeroed_vec(self.on_node().1);
        self.0.node.all_gather_into(bytes_of(&value), cast_slice_mut::<E, u8>(&mut all));
        all
    }

    /// Fails on all ranks unless each node has the memory that its ranks together are about to take.
    pub fn check_room(&self, own_bytes: u64) -> Result<()> {
        let bytes = self.each_on_node(own_bytes).into_iter().fold(0, u64::saturating_add);
        // Looking costs more than a small solve does.
        let room = (bytes >= 1 << 26 && self.on_node().0 == 0).then(os::free_on_machine).flatten();
        let lack = room.filter(|&room| room < bytes).map(|room| {
            Error::OutOfMemory(format!(
                "the {} ranks of a node need about {:.1} GB more memory and {:.1} GB are available; \
                 use more nodes",
                self.on_node().1,
                bytes as f64 / 1e9,
                room as f64 / 1e9
            ))
        });
        <dyn Communicator>::agree(self, lack.map_or(Ok(()), Err))
    }

    /// The bytes of rank 0.
    pub fn broadcast(&self, mut bytes: Vec<u8>) -> Vec<u8> {
        let (first, mut len) = (self.collective().process_at_rank(0), bytes.len());
        first.broadcast_into(&mut len);
        bytes.resize(len, 0);
        bytes.chunks_mut(LONGEST_MESSAGE).for_each(|piece| first.broadcast_into(piece));
        bytes
    }

    /// Whether something holds on any rank.
    pub fn any(&self, holds: bool) -> bool {
        self.count(holds.into()) > 0
    }

    pub(crate) fn count(&self, own: usize) -> usize {
        let mut all = 0;
        self.collective().all_reduce_into(&own, &mut all, SystemOperation::sum());
        all
    }

    pub(crate) fn sum<T: Scalar>(&self, own: T) -> T {
        let (own, mut all) = ([own.re(), own.im()], [0.0; 2]);
        self.collective().all_reduce_into(&own[..], &mut all[..], SystemOperation::sum());
        T::from_parts(all[0], all[1])
    }

    /// The kind and the text of the fault of the first rank that has one.
    pub fn first_fault(&self, own: Option<(u8, &str)>) -> Option<(u8, String)> {
        let lengths = self.each(own.map_or(0, |(_, text)| text.len() + 1));
        let teller = lengths.iter().position(|&len| len > 0)?;
        let mut bytes = own.map_or(Vec::new(), |(kind, text)| [&[kind], text.as_bytes()].concat());
        bytes.resize(lengths[teller], 0);
        self.collective().process_at_rank(teller as i32).broadcast_into(&mut bytes[..]);
        Some((bytes[0], String::from_utf8_lossy(&bytes[1..]).into_owned()))
    }

    /// Sends and receives bytes, each to or from a rank, and works while they travel.
    pub(crate) fn transfer(
        &self,
        sends: &[(usize, &[u8])],
        receives: Vec<(usize, &mut [u8])>,
        meanwhile: &mut dyn FnMut(),
    ) {
        let peer = |rank: usize| self.0.all.process_at_rank(rank as i32);
        mpi::request::scope(|scope| {
            let mut requests = Vec::new();
            for (rank, buffer) in receives {
                let pieces = buffer.chunks_mut(LONGEST_MESSAGE);
                requests.extend(pieces.map(|to| peer(rank).immediate_receive_into(scope, to)));
            }
            for &(rank, bytes) in sends {
                for piece in bytes.chunks(LONGEST_MESSAGE) {
                    requests.push(peer(rank).immediate_send(scope, piece));
                    self.0.traffic.update(|sent| Traffic {
                        messages: sent.messages + 1,
                        bytes: sent.bytes + piece.len() as u64,
                        ..sent
                    });
                }
            }
            meanwhile();
            requests.into_iter().for_each(|request| request.wait_without_status());
        });
    }

    /// Delivers a list to each rank, and returns the list from each.
    pub(crate) fn exchange<E: Pod>(&self, outgoing: Vec<Vec<E>>) -> Vec<Vec<E>> {
        let lengths: Vec<usize> = outgoing.iter().map(Vec::len).collect();
        let mut expected = vec![0; self.ranks()];
        self.collective().all_to_all_into(&lengths[..], &mut expected[..]);
        let mut incoming: Vec<Vec<E>> = expected.into_iter().map(zeroed_vec).collect();
        let sends: Vec<_> = outgoing.iter().map(|list| cast_slice(list)).enumerate().collect();
        let receives = incoming.iter_mut().map(|list| cast_slice_mut(list)).enumerate().collect();
        self.transfer(&sends, receives, &mut || ());
        incoming
    }

    fn send<E: Pod>(&self, rank: usize, list: &[E]) {
        self.transfer(
            &[(rank, bytes_of(&list.len())), (rank, cast_slice(list))],
            vec![],
            &mut || (),
        );
    }

    fn receive<E: Pod>(&self, rank: usize) -> Vec<E> {
        let mut len = [0usize];
        self.transfer(&[], vec![(rank, cast_slice_mut(&mut len))], &mut || ());
        let mut list = zeroed_vec(len[0]);
        self.transfer(&[], vec![(rank, cast_slice_mut(&mut list))], &mut || ());
        list
    }

    /// The list that rank 0 makes for this rank. It makes one at a time, and no other rank any.
    pub fn scatter<E: Pod>(&self, make: impl Fn(usize) -> Vec<E>) -> Vec<E> {
        if self.rank() > 0 {
            return self.receive(0);
        }
        (1..self.ranks()).for_each(|rank| self.send(rank, &make(rank)));
        make(0)
    }

    /// Shows rank 0 the list of each rank, one at a time and in their order.
    pub fn collect<E: Pod>(&self, own: &[E], mut take: impl FnMut(&[E])) {
        if self.rank() > 0 {
            return self.send(0, own);
        }
        take(own);
        (1..self.ranks()).for_each(|rank| take(&self.receive(rank)));
    }

    /// Whether every other rank calls this too before `patience` has passed. If not, they may be
    /// waiting for this one elsewhere, and only [`World::abort`] may follow.
    pub fn all_arrive(&self, patience: Duration) -> bool {
        let (start, mut barrier) = (Instant::now(), self.0.exit.immediate_barrier());
        while let Err(pending) = barrier.test() {
            if start.elapsed() > patience {
                // A collective request cannot be cancelled.
                std::mem::forget(pending);
                return false;
            }
            barrier = pending;
            std::thread::sleep(Duration::from_micros(200));
        }
        true
    }

    /// Ends every rank at once.
    pub fn abort(&self, code: i32) -> ! {
        self.0.all.abort(code)
    }
}
