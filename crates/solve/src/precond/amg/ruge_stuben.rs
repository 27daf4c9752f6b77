//! Ruge-Stüben coarsening with direct interpolation, after Stüben, "An introduction to algebraic
//! multigrid" (2001), section 7. Each coarse point depends on those before it, so the host does it.

use std::collections::VecDeque;

use sparsum_backend::{Backend, Result};
use sparsum_matrix::memory::{self, Collect, Grow};
use sparsum_matrix::{Csr, Scalar};

use super::coarsening_params::CoarseningParams;
use crate::matrices::sorted_on_host;

/// The interpolation from the next level, unless nothing is strongly coupled.
pub fn coarsen<B: Backend, T: Scalar>(
    backend: &B,
    a: &B::Matrix<T>,
    params: &CoarseningParams,
) -> Result<Option<B::Matrix<T>>> {
    let p = interpolation(&*sorted_on_host(backend, a)?, params.eps_strong);
    if p.cols() == 0 {
        return Ok(None);
    }
    backend.truncate(&backend.upload(&p.into())?, params.truncation).map(Some)
}

/// A list of rows for each row.
struct Graph {
    offsets: Vec<usize>,
    targets: Vec<u32>,
}

impl Graph {
    fn of(&self, row: usize) -> impl ExactSizeIterator<Item = usize> {
        self.targets[self.offsets[row]..self.offsets[row + 1]].iter().map(|&row| row as usize)
    }

    fn reversed(&self) -> Self {
        let rows = self.offsets.len() - 1;
        let mut offsets = memory::zeroed(rows + 1);
        self.targets.iter().for_each(|&target| offsets[target as usize] += 1);
        (0..rows).for_each(|row| offsets[row + 1] += offsets[row]);
        let mut targets = memory::zeroed(self.targets.len());
        for row in (0..rows).rev() {
            for target in self.of(row) {
                offsets[target] -= 1;
                targets[offsets[target]] = row as u32;
            }
        }
        Self { offsets, targets }
    }
}

fn diagonal<T: Scalar>(a: &Csr<T>, row: usize) -> T {
    a.get(row, row).unwrap_or(T::ZERO)
}

/// The size of an entry that opposes its row's diagonal, else zero.
fn pull<T: Scalar>(value: T, diagonal: T) -> f64 {
    let phase = diagonal.conj().scaled(diagonal.modulus().inverse_or_zero());
    if (value * phase).re() < 0.0 { value.modulus() } else { 0.0 }
}

/// The rows on which each row depends strongly.
fn strong_sources<T: Scalar>(a: &Csr<T>, threshold: f64) -> Graph {
    let mut graph = Graph { offsets: vec![0], targets: Vec::new() };
    for row in 0..a.rows() {
        let diagonal = diagonal(a, row);
        let pulls = a.row(row).map(|(column, value)| (column as u32, pull(value, diagonal)));
        let bar = threshold * pulls.clone().map(|entry| entry.1).fold(0.0, f64::max);
        let strong = pulls.filter(|entry| entry.1 > 0.0 && entry.1 >= bar);
        graph.targets.append_all(strong.map(|entry| entry.0));
        graph.offsets.append_one(graph.targets.len());
    }
    graph
}

/// Whether each row is coarse. The open row with the greatest weight becomes coarse and its
/// dependants fine; a row weighs one for each open dependant and two for each fine one.
fn split(sources: &Graph) -> Vec<bool> {
    let (rows, dependants) = (sources.offsets.len() - 1, sources.reversed());
    // A row that depends on nothing is left to the smoother.
    let weight = |row| (sources.of(row).len() > 0).then(|| dependants.of(row).len());
    let mut open = Queue { weights: memory::filled(None, rows), buckets: Vec::new() };
    (0..rows).for_each(|row| weight(row).into_iter().for_each(|weight| open.put(row, weight)));
    let mut is_coarse = memory::zeroed::<bool>(rows);
    while let Some(row) = open.take_heaviest() {
        is_coarse[row] = true;
        for fine in dependants.of(row) {
            if open.weights[fine].take().is_some() {
                sources.of(fine).for_each(|source| open.shift(source, 1));
            }
        }
        sources.of(row).for_each(|source| open.shift(source, -1));
    }
    is_coarse
}

/// The open rows by weight. Of equals, the one that has waited longest goes first, which grows
/// regular patterns on regular grids.
struct Queue {
    weights: Vec<Option<u32>>,
    /// A row stays in the buckets of its old weights, and is skipped there.
    buckets: Vec<VecDeque<u32>>,
}

impl Queue {
    fn put(&mut self, row: usize, weight: usize) {
        self.weights[row] = Some(weight as u32);
        if self.buckets.len() <= weight {
            self.buckets.resize_with(weight + 1, VecDeque::new);
        }
        let bucket = &mut self.buckets[weight];
        if bucket.len() == bucket.capacity() {
            memory::foreign(8 * bucket.len(), || bucket.try_reserve(1));
        }
        bucket.push_back(row as u32);
    }

    fn shift(&mut self, row: usize, change: i32) {
        if let Some(weight) = self.weights[row] {
            self.put(row, weight.saturating_add_signed(change) as usize);
        }
    }

    fn take_heaviest(&mut self) -> Option<usize> {
        loop {
            let weight = self.buckets.len().checked_sub(1)?;
            let Some(row) = self.buckets[weight].pop_front() else {
                self.buckets.pop();
                continue;
            };
            if self.weights[row as usize].take_if(|now| *now as usize == weight).is_some() {
                return Some(row as usize);
            }
        }
    }
}

/// A fine row takes from its strong coarse sources, which also stand in for its other opposing
/// entries. The rest of the row joins the diagonal.
fn interpolation<T: Scalar>(a: &Csr<T>, threshold: f64) -> Csr<T> {
    let sources = strong_sources(a, threshold);
    let is_coarse = split(&sources);
    let mut unused = 0..;
    let number = |&is_coarse: &bool| if is_coarse { unused.next() } else { None };
    let numbers: Vec<Option<usize>> = is_coarse.iter().map(number).into_vec();
    let weights = |row: usize| {
        if let Some(own) = numbers[row] {
            return vec![(own, T::ONE)];
        }
        let (diagonal, mut strong) = (diagonal(a, row), sources.of(row).peekable());
        let (mut opposing, mut taken, mut rest, mut weights) = (T::ZERO, T::ZERO, T::ZERO, vec![]);
        for (column, value) in a.row(row) {
            *(if pull(value, diagonal) > 0.0 { &mut opposing } else { &mut rest }) += value;
            if let Some(number) = strong.next_if_eq(&column).and(numbers[column]) {
                taken += value;
                weights.push((number, value));
            }
        }
        let factor = -opposing.over(rest);
        weights.iter_mut().for_each(|(_, weight)| *weight = factor * weight.over(taken));
        weights
    };
    Csr::from_rows(unused.start, (0..a.rows()).map(weights))
        .expect("coarse numbers lie below their count")
}
