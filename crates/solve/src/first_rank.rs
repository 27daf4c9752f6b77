//! Brings the rows of all ranks to the first, for work that needs them in one place.

use std::sync::Arc;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use sparsum_backend::{Backend, Communicator, Error, Result, Shape, host_memory};
use sparsum_matrix::memory::{self, Collect};
use sparsum_matrix::{Csr, MAX_DIMENSION, Scalar};

use crate::matrices::column_numbers;

/// The number of items that each rank has.
pub struct Shares(Vec<usize>);

impl Shares {
    pub fn new(ranks: &dyn Communicator, own: usize) -> Self {
        Self(ranks.each_rank(own))
    }

    /// That of all on the first rank, and none on the others.
    pub fn gathered_len(&self, ranks: &dyn Communicator) -> usize {
        if ranks.rank() == 0 { self.0.iter().sum() } else { 0 }
    }

    /// Fills the first rank's `all`.
    pub fn gather<E: Pod>(&self, ranks: &dyn Communicator, own: &[E], all: &mut [E]) {
        let lengths = self.0.iter().copied().filter(|_| ranks.rank() == 0);
        let parts = memory::cut(all, lengths).into_iter().map(cast_slice_mut);
        ranks.transfer(&[(0, cast_slice(own))], parts.enumerate().collect());
    }

    pub fn scatter<E: Pod>(&self, ranks: &dyn Communicator, mut all: &[E], own: &mut [E]) {
        let lengths = self.0.iter().filter(|_| ranks.rank() == 0);
        let parts =
            lengths.map(|&len| cast_slice(all.split_off(..len).expect("the items of all ranks")));
        ranks.transfer(&Vec::from_iter(parts.enumerate()), vec![(0, cast_slice_mut(own))]);
    }

    /// Lets the first rank change the whole of a vector.
    pub fn change<B: Backend, T: Scalar>(
        &self,
        backend: &B,
        x: &mut B::Vector<T>,
        change: impl FnOnce(&mut [T]) -> Result<()>,
    ) -> Result<()> {
        let ranks = backend.communicator();
        let (mut own, mut all) = (
            backend.to_host::<T>(x, self.0[ranks.rank()])?,
            memory::zeroed(self.gathered_len(ranks)),
        );
        self.gather(ranks, &own, &mut all);
        on_first(ranks, || change(&mut all))?;
        self.scatter(ranks, &all, &mut own);
        backend.write_vector(&own, x)
    }
}

/// Runs `work` on the first rank. Its failure, also for want of memory, is that of all.
pub fn on_first<V>(
    ranks: &dyn Communicator,
    work: impl FnOnce() -> Result<V>,
) -> Result<Option<V>> {
    ranks.agree((ranks.rank() == 0).then(|| host_memory::guarded(work)).transpose())
}

/// The whole matrix with sorted rows on the first rank's host, if that has room for it.
pub fn whole<B: Backend, T: Scalar>(
    backend: &B,
    a: &B::Matrix<T>,
    budget: u64,
) -> Result<Option<Arc<Csr<T>>>> {
    let (ranks, own) = (backend.communicator(), backend.whole_rows(a)?);
    if ranks.ranks() == 1 && own.is_canonical() {
        return Ok(Some(own));
    }
    let (rows, entries) = (a.all_rows(), a.all_entries());
    let room = on_first(ranks, || {
        if rows.max(a.all_cols()) > MAX_DIMENSION {
            return Err(Error::OutOfMemory(format!("{rows} rows are too many for one rank")));
        }
        let bytes = (8 * rows + (4 + size_of::<T>()) * entries) as u64;
        host_memory::check_budget(bytes, budget).and(host_memory::check_room(bytes))?;
        Ok((
            memory::zeroed::<usize>(rows + 1),
            memory::zeroed::<u32>(entries),
            memory::zeroed::<T>(entries),
        ))
    })?;
    let (mut offsets, mut all_columns, mut all_values) =
        room.unwrap_or((vec![0], Vec::new(), Vec::new()));

    let (numbers, count) = (column_numbers(backend, a), a.entries());
    let mut columns = own.columns()[..count].iter().map(|&j| numbers[j as usize] as u32).into_vec();
    let (mut values, mut pairs) = (memory::copied(&own.values()[..count]), Vec::new());
    for span in (0..a.rows()).map(|row| own.span(row)) {
        if !columns[span.clone()].is_sorted() {
            pairs.extend(span.clone().map(|at| (columns[at], values[at])));
            pairs.sort_by_key(|pair| pair.0);
            span.zip(pairs.drain(..)).for_each(|(at, pair)| (columns[at], values[at]) = pair);
        }
    }
    let lengths = (0..a.rows()).map(|row| own.span(row).len()).into_vec();
    Shares::new(ranks, a.rows()).gather(ranks, &lengths, &mut offsets[1..]);
    let shares = Shares::new(ranks, count);
    shares.gather(ranks, &columns, &mut all_columns);
    shares.gather(ranks, &values, &mut all_values);
    (1..offsets.len()).for_each(|row| offsets[row] += offsets[row - 1]);
    let join = || {
        Csr::new(a.all_cols(), offsets, all_columns, all_values)
            .expect("the ranks' rows, in order")
            .into()
    };
    Ok((ranks.rank() == 0).then(join))
}
