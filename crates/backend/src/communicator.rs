//! How the processes that share a matrix's rows come to the same decisions.

use bytemuck::Pod;

use crate::error::{Error, Result};

/// The processes that share the rows. All must make the same calls in the same order.
pub trait Communicator {
    /// Their number.
    fn ranks(&self) -> usize;
    /// Fills `all` with the bytes of each rank, in their order.
    fn all_gather(&self, own: &[u8], all: &mut [u8]);
    /// The error of the first rank that has one.
    fn first_error(&self, own: Option<&Error>) -> Option<Error>;
}

impl dyn Communicator + '_ {
    /// The value that each rank gives, in their order.
    pub fn each_rank<E: Pod>(&self, value: E) -> Vec<E> {
        let mut all = vec![value; self.ranks()];
        self.all_gather(bytemuck::bytes_of(&value), bytemuck::cast_slice_mut(&mut all));
        all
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
    fn ranks(&self) -> usize {
        1
    }

    fn all_gather(&self, own: &[u8], all: &mut [u8]) {
        all.copy_from_slice(own);
    }

    fn first_error(&self, own: Option<&Error>) -> Option<Error> {
        own.cloned()
    }
}
