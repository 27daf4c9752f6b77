//! The ranks of a job, and the messages between them.

use std::ffi::c_int;
use std::sync::{Arc, MutexGuard};
use std::time::{Duration, Instant};

use bytemuck::{Pod, bytes_of, cast_slice, cast_slice_mut, zeroed_vec};
use mpi::collective::SystemOperation;
use mpi::datatype::{DynBuffer, DynBufferMut};
use mpi::ffi::{MPI_Comm, RSMPI_Comm_f2c};
use mpi::traits::{
    Communicator as _, CommunicatorCollectives, Destination, Equivalence, Root, Source,
};
use sparsum_backend::{Communicator, Error, Result};
use sparsum_matrix::{memory, os};

use crate::session::{Channels, Session, Traffic};

/// MPI counts in 32 bits, so longer messages go in pieces.
const LONGEST_MESSAGE: usize = 1 << 30;

/// The ranks that solve together.
///
/// Every rank must make the same calls that involve the others, in the same order. Any thread may
/// make them if MPI runs at `MPI_THREAD_SERIALIZED` or above. Below that, a solver on another thread
/// than MPI's main one returns an error, and the methods here that have no error to return panic.
#[derive(Clone)]
pub struct World(Arc<Inner>);

struct Inner {
    session: Session,
    /// This rank's number and the number of ranks: among all, and on its node.
    places: [(usize, usize); 2],
}

impl World {
    /// Starts MPI, unless that has been done before, and takes all its ranks. MPI ends with the last
    /// clone, which this thread must drop.
    pub fn start() -> Option<Self> {
        Session::start().map(Self::new)
    }

    /// The ranks of a communicator of the caller, all of which must call this. It is duplicated, so
    /// our messages never meet the caller's, and MPI is neither started nor ended.
    ///
    /// # Safety
    ///
    /// The handle must be `MPI_COMM_NULL` or a live communicator of the MPI library that this was
    /// built with. While a call on the world or on a solver with it lasts, MPI must be running, and
    /// no other thread may call MPI unless it runs at `MPI_THREAD_MULTIPLE`.
    pub unsafe fn from_communicator(communicator: MPI_Comm) -> Result<Self> {
        // SAFETY: the caller keeps the same contract.
        unsafe { Session::join(|| communicator) }.map(Self::new)
    }

    /// The same from Fortran's integer, which mpi4py's `py2f` and `MPI_Comm_c2f` give too.
    ///
    /// # Safety
    ///
    /// As for [`World::from_communicator`].
    pub unsafe fn from_fortran(communicator: c_int) -> Result<Self> {
        // SAFETY: the caller keeps the same contract.
        unsafe { Session::join(|| RSMPI_Comm_f2c(communicator)) }.map(Self::new)
    }

    fn new(session: Session) -> Self {
        let channels = session.lock();
        let places =
            [&channels.all, &channels.node].map(|it| (it.rank() as usize, it.size() as usize));
        drop(channels);
        Self(Arc::new(Inner { session, places }))
    }

    /// The number of this rank, from 0.
    pub fn rank(&self) -> usize {
        self.0.places[0].0
    }

    /// The number of ranks.
    pub fn ranks(&self) -> usize {
        self.0.places[0].1
    }

    /// This rank's number among those that share its memory, and how many they are.
    pub fn on_node(&self) -> (usize, usize) {
        self.0.places[1]
    }

    /// What this rank has sent so far.
    pub fn traffic(&self) -> Traffic {
        self.0.session.lock().traffic
    }

    /// Fails unless this thread may call MPI.
    #[doc(hidden)]
    pub fn check_thread(&self) -> Result<()> {
        self.0.session.check_thread()
    }

    fn collective(&self) -> MutexGuard<'_, Channels> {
        let mut channels = self.0.session.lock();
        channels.traffic.collectives += 1;
        channels
    }

    pub(crate) fn agree<V>(&self, result: Result<V>) -> Result<V> {
        <dyn Communicator>::agree(self, result)
    }

    /// The value of each rank, in their order.
    pub fn each<E: Pod>(&self, value: E) -> Vec<E> {
        let mut all = zeroed_vec(self.ranks());
        self.all_gather(bytes_of(&value), cast_slice_mut(&mut all));
        all
    }

    pub(crate) fn all_gather(&self, own: &[u8], all: &mut [u8]) {
        self.collective().all.all_gather_into(own, all);
    }

    /// The value of each rank that shares this one's memory.
    #[doc(hidden)]
    pub fn each_on_node<E: Pod>(&self, value: E) -> Vec<E> {
        let mut all = zeroed_vec(self.on_node().1);
        self.collective().node.all_gather_into(bytes_of(&value), cast_slice_mut::<E, u8>(&mut all));
        all
    }

    /// Fails on all ranks unless each node has the memory that its ranks together are about to take.
    #[doc(hidden)]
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
        self.agree(lack.map_or(Ok(()), Err))
    }

    /// The bytes of rank 0.
    #[doc(hidden)]
    pub fn broadcast(&self, mut bytes: Vec<u8>) -> Vec<u8> {
        let channels = self.collective();
        let (first, mut len) = (channels.all.process_at_rank(0), bytes.len());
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
        self.collective().all.all_reduce_into(&own, &mut all, SystemOperation::sum());
        all
    }

    /// The sum of each of these numbers over all ranks.
    #[doc(hidden)]
    pub fn sums(&self, own: &[f64]) -> Vec<f64> {
        let mut all = vec![0.0; own.len()];
        self.collective().all.all_reduce_into(own, &mut all[..], SystemOperation::sum());
        all
    }

    /// The kind and the text of the fault of the first rank that has one.
    pub fn first_fault(&self, own: Option<(u8, &str)>) -> Option<(u8, String)> {
        let lengths = self.each(own.map_or(0, |(_, text)| text.len() + 1));
        let teller = lengths.iter().position(|&len| len > 0)?;
        let mut bytes = own.map_or(Vec::new(), |(kind, text)| [&[kind], text.as_bytes()].concat());
        bytes.resize(lengths[teller], 0);
        self.collective().all.process_at_rank(teller as i32).broadcast_into(&mut bytes[..]);
        Some((bytes[0], String::from_utf8_lossy(&bytes[1..]).into_owned()))
    }

    /// Sends and receives bytes, each to or from a rank.
    pub(crate) fn transfer(&self, sends: &[(usize, &[u8])], receives: Vec<(usize, &mut [u8])>) {
        let sends = Vec::from_iter(sends.iter().map(|&(rank, bytes)| (rank, &raw const *bytes)));
        let receives = receives.into_iter().map(|(rank, to)| (rank, (&raw mut *to).cast_const()));
        // SAFETY: all are borrowed for this call.
        unsafe { self.transfer_at(&sends, &Vec::from_iter(receives), &mut || ()) }
    }

    /// The same for memory that may be a device's, and works while they travel. That work must not use the world.
    ///
    /// # Safety
    /// MPI can read what is sent and write what is received, and nothing else touches either meanwhile.
    pub(crate) unsafe fn transfer_at(
        &self,
        sends: &[(usize, *const [u8])],
        receives: &[(usize, *const [u8])],
        meanwhile: &mut dyn FnMut(),
    ) {
        let Channels { all, traffic, .. } = &mut *self.0.session.lock();
        let peer = |rank: usize| all.process_at_rank(rank as i32);
        let pieces = |&(rank, bytes): &(usize, *const [u8])| {
            (0..bytes.len()).step_by(LONGEST_MESSAGE).map(move |done| {
                let len = LONGEST_MESSAGE.min(bytes.len() - done);
                (rank, bytes.cast::<u8>().wrapping_add(done), len)
            })
        };
        let byte = u8::equivalent_datatype();
        // SAFETY: the caller's promise.
        let outgoing =
            Vec::from_iter(sends.iter().flat_map(pieces).map(|(rank, at, len)| unsafe {
                traffic.note(len, rank != self.rank());
                (rank, DynBuffer::from_raw(at, len as c_int, byte))
            }));
        // SAFETY: the same.
        let mut incoming =
            Vec::from_iter(receives.iter().flat_map(pieces).map(|(rank, at, len)| unsafe {
                (rank, DynBufferMut::from_raw(at.cast_mut(), len as c_int, byte))
            }));
        traffic.waits += u64::from(incoming.iter().any(|piece| piece.0 != self.rank()));
        mpi::request::scope(|scope| {
            let receive =
                incoming.iter_mut().map(|(rank, to)| peer(*rank).immediate_receive_into(scope, to));
            let receipts = Vec::from_iter(receive);
            let requests = Vec::from_iter(
                outgoing.iter().map(|(rank, from)| peer(*rank).immediate_send(scope, from)),
            );
            meanwhile();
            receipts.into_iter().for_each(|receipt| receipt.wait_without_status());
            requests.into_iter().for_each(|request| request.wait_without_status());
        });
    }

    /// Delivers a list to each rank, and returns the list from each.
    #[doc(hidden)]
    pub fn exchange<E: Pod>(&self, outgoing: Vec<Vec<E>>) -> Vec<Vec<E>> {
        let others = Vec::from_iter((0..self.ranks()).filter(|&rank| rank != self.rank()));
        self.exchange_among(outgoing, [&others, &others])
    }

    /// The same in one step where only the ranks `to` get anything, and this one is among theirs for those `from`.
    pub(crate) fn exchange_among<E: Pod>(
        &self,
        mut outgoing: Vec<Vec<E>>,
        [to, from]: [&[usize]; 2],
    ) -> Vec<Vec<E>> {
        let (mut incoming, longest) =
            (vec![Vec::new(); self.ranks()], LONGEST_MESSAGE / size_of::<E>());
        incoming[self.rank()] = std::mem::take(&mut outgoing[self.rank()]);
        let total = outgoing.iter().map(Vec::len).sum::<usize>();
        assert_eq!(
            to.iter().map(|&rank| outgoing[rank].len()).sum::<usize>(),
            total,
            "a list for a stranger"
        );
        let Channels { all, traffic, .. } = &mut *self.0.session.lock();
        let peer = |rank: usize| all.process_at_rank(rank as i32);
        traffic.waits += u64::from(!from.is_empty());
        mpi::request::scope(|scope| {
            let mut requests = Vec::new();
            for &rank in to {
                // A short piece, which may be empty, ends a list.
                let (full, rest) =
                    outgoing[rank].split_at(outgoing[rank].len() / longest * longest);
                for piece in full.chunks(longest).chain([rest]).map(cast_slice::<E, u8>) {
                    requests.push(peer(rank).immediate_send(scope, piece));
                    traffic.note(piece.len(), true);
                }
            }
            for &rank in from {
                let mut pieces = Vec::<Vec<E>>::new();
                while pieces.last().is_none_or(|piece| piece.len() == longest) {
                    let bytes = peer(rank).probe().count(u8::equivalent_datatype()) as usize;
                    let mut piece = memory::zeroed::<E>(bytes / size_of::<E>());
                    peer(rank).receive_into(cast_slice_mut::<E, u8>(&mut piece));
                    pieces.push(piece);
                }
                incoming[rank] = if pieces.len() == 1 { pieces.remove(0) } else { pieces.concat() };
            }
            requests.into_iter().for_each(|request| request.wait_without_status());
        });
        incoming
    }

    fn send<E: Pod>(&self, rank: usize, list: &[E]) {
        self.transfer(&[(rank, bytes_of(&list.len())), (rank, cast_slice(list))], vec![]);
    }

    fn receive<E: Pod>(&self, rank: usize) -> Vec<E> {
        let mut len = [0usize];
        self.transfer(&[], vec![(rank, cast_slice_mut(&mut len))]);
        let mut list = zeroed_vec(len[0]);
        self.transfer(&[], vec![(rank, cast_slice_mut(&mut list))]);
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
        let channels = self.0.session.lock();
        let (start, mut barrier) = (Instant::now(), channels.exit.immediate_barrier());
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
        self.0.session.lock().all.abort(code)
    }
}
