//! How the processes that share a matrix's rows come to the same decisions.

use bytemuck::Pod;
use sparsum_matrix::memory::{self, Collect};

use crate::error::{Error, Result};

/// The processes that share the rows. All must make the same calls in the same order.
pub trait Communicator {
    /// Their number.
    fn ranks(&self) -> usize;
    /// The number of this one.
    fn rank(&self) -> usize;
    /// Fills `all` with the bytes of each rank, in their order.
    fn all_gather(&self, own: &[u8], all: &mut [u8]);
    /// The error of the first rank that has one.
    fn first_error(&self, own: Option<&Error>) -> Option<Error>;
    /// Sends and receives bytes, each to or from a rank, which may be this one.
    fn transfer(&self, sends: &[(usize, &[u8])], receives: Vec<(usize, &mut [u8])>);
}

impl dyn Communicator + '_ {
    /// The value that each rank gives, in their order.
    pub fn each_rank<E: Pod>(&self, value: E) -> Vec<E> {
        let mut all = vec![value; self.ranks()];
        self.all_gather(bytemuck::bytes_of(&value), bytemuck::cast_slice_mut(&mut all));
        all
    }

    /// The items of all ranks, in their order.
    pub fn concatenate<E: Pod>(&self, own: &[E]) -> Vec<E> {
        if self.ranks() == 1 {
            return memory::copied(own);
        }
        let lengths = self.each_rank(own.len());
        let longest = lengths.iter().copied().max().unwrap_or(0).max(1);
        let (mut padded, mut all) =
            (memory::zeroed::<E>(longest), memory::zeroed::<E>(longest * self.ranks()));
        padded[..own.len()].copy_from_slice(own);
        self.all_gather(bytemuck::cast_slice(&padded), bytemuck::cast_slice_mut(&mut all));
        all.chunks(longest).zip(lengths).flat_map(|(part, len)| &part[..len]).copied().into_vec()
    }

    /// The sum of a count over all ranks.
    pub fn total(&self, own: usize) -> usize {
        self.each_rank(own).into_iter().sum()
    }

    /// Whether something holds on any rank.
    pub fn on_any_rank(&self, holds: bool) -> bool {
        self.each_rank(u8::from(holds)).contains(&1)
    }

    /// The result of work that each rank did alone: an error on one becomes the error of all.
    pub fn agree<V>(&self, result: Result<V>) -> Result<V> {
        self.first_error(result.as_ref().err()).map_or(result, Err)
    }
}

/// One process with all the rows.
pub struct SingleProcess;

impl Communicator for SingleProcess {
    fn rank(&self) -> usize {
        0
    }

    fn ranks(&self) -> usize {
        1
    }

    fn all_gather(&self, own: &[u8], all: &mut [u8]) {
        all.copy_from_slice(own);
    }

    fn first_error(&self, own: Option<&Error>) -> Option<Error> {
        own.cloned()
    }

    fn transfer(&self, sends: &[(usize, &[u8])], receives: Vec<(usize, &mut [u8])>) {
        receives.into_iter().zip(sends).for_each(|(to, from)| to.1.copy_from_slice(from.1));
    }
}
