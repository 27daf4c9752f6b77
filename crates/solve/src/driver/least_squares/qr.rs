//! QR factors, which the first rank has.

use sparsum_backend::{Backend, Result, Shape, host_memory};
use sparsum_direct::Qr;

use super::system::SparsePart;
use crate::first_rank::{Shares, on_first, whole};
use crate::precond::Solvable;
use crate::precond::direct::failure;

pub struct Factors<T> {
    qr: Option<Qr<T>>,
    /// Those of the columns.
    shares: Shares,
    /// The number of dependent columns.
    pub dependent: usize,
}

impl<T: Solvable> Factors<T> {
    pub fn new<B: Backend>(backend: &B, part: &SparsePart<B, T>, budget: u64) -> Result<Self> {
        let (ranks, fetch) = (backend.communicator(), |a| whole::<B, T>(backend, a, budget));
        let (matrix, normal) =
            (fetch(&part.matrix)?, part.normal.as_ref().map(fetch).transpose()?.flatten());
        let qr = on_first(ranks, || {
            let (matrix, room) =
                (matrix.expect("the first rank has it"), budget.min(host_memory::available()));
            Qr::new(&matrix, normal.as_deref(), room).map_err(failure)
        })?;
        let dependent = ranks.total(qr.as_ref().map_or(0, |qr| qr.dependent().len()));
        Ok(Self { qr, shares: Shares::new(ranks, part.matrix.cols()), dependent })
    }

    /// Lets them change the whole of a vector with an element for each column.
    pub fn change<B: Backend>(
        &self,
        backend: &B,
        x: &mut B::Vector<T>,
        change: impl FnOnce(&Qr<T>, &mut [T]) -> Result<()>,
    ) -> Result<()> {
        self.shares.change(backend, x, |all| {
            change(self.qr.as_ref().expect("the first rank has them"), all)
        })
    }
}
