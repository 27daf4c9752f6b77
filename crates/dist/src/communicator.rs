//! The ranks of a [`World`] as the solver sees them.

use sparsum_backend::{Communicator, Error};

use crate::world::World;

impl Communicator for World {
    fn rank(&self) -> usize {
        self.rank()
    }

    fn ranks(&self) -> usize {
        self.ranks()
    }

    fn all_gather(&self, own: &[u8], all: &mut [u8]) {
        self.all_gather(own, all);
    }

    fn transfer(&self, sends: &[(usize, &[u8])], receives: Vec<(usize, &mut [u8])>) {
        self.transfer(sends, receives);
    }

    fn first_error(&self, own: Option<&Error>) -> Option<Error> {
        const KINDS: [fn(String) -> Error; 6] = [
            Error::Device,
            Error::Input,
            Error::Parameter,
            Error::Breakdown,
            Error::Singular,
            Error::OutOfMemory,
        ];
        // Every call on a solver agrees on its input before it sends anything.
        if let Err(error) = self.check_thread() {
            return Some(error);
        }
        let own = own.map(|error| {
            let kind = KINDS.iter().position(|kind| kind(error.to_string()) == *error);
            (kind.unwrap_or(0) as u8, error.to_string())
        });
        let (kind, text) = self.first_fault(own.as_ref().map(|(kind, text)| (*kind, &text[..])))?;
        Some(KINDS[usize::from(kind)](text))
    }
}
