//! Roots that take all within two links, from one greedy sweep in the order of the rows.
//!
//! Threads sweep fixed blocks of rows, and then blocks that straddle those. A neighbourhood that lies
//! in neither is left to one last pass. A regular mesh gets regular aggregates.

use std::hint::select_unpredictable;

use sparsum_backend::MUTUAL;
use sparsum_matrix::parallel::{self, Grain};
use sparsum_matrix::{Csr, Scalar};

use super::claims::TAKEN;
use crate::parallel::{retain, zeros};
use crate::simd::prefetch::{AHEAD, prefetch, prefetch_listed};

/// The rows that one thread sweeps.
const BLOCK: usize = 1 << 17;

/// The roots of a greedy pass, and the rows that they have taken.
pub struct Sweep {
    pub(super) state: Vec<u32>,
    /// The rows that might be roots, but are linked to columns beyond the last row.
    pub undecided: Vec<usize>,
}

impl Sweep {
    /// Sweeps so many rows of `a`, which may have more columns than that.
    pub fn new<T: Scalar>(a: &Csr<T>, links: &[u8], rows: usize) -> Self {
        let mut state = zeros(rows);
        let blocks = state.chunks_mut(BLOCK).enumerate();
        let left: Vec<Vec<u32>> = parallel::map(blocks, Grain::One, |(block, state)| {
            Part { a, links, first: block * BLOCK, state }.sweep_all()
        });
        let shift = rows.min(BLOCK / 2);
        let blocks = state[shift..].chunks_mut(BLOCK).enumerate();
        let still_left: Vec<Vec<u32>> = parallel::map(blocks, Grain::One, |(block, state)| {
            let mut part = Part { a, links, first: shift + block * BLOCK, state };
            left[block..].iter().take(2).flat_map(|rows| part.sweep(rows)).collect()
        });
        let before = left
            .first()
            .map_or(&[][..], |rows| &rows[..rows.partition_point(|&row| (row as usize) < shift)]);
        let mut whole = Part { a, links, first: 0, state: &mut state };
        let lists = [before].into_iter().chain(still_left.iter().map(Vec::as_slice));
        let undecided = lists.flat_map(|rows| whole.sweep(rows)).map(|row| row as usize).collect();
        Self { state, undecided }
    }

    /// The root that has taken a row.
    pub fn root(&self, row: usize) -> Option<usize> {
        self.state[row].checked_sub(TAKEN).map(|root| root as usize)
    }
}

/// The state of the rows from `first` on.
struct Part<'a, T> {
    a: &'a Csr<T>,
    links: &'a [u8],
    first: usize,
    state: &'a mut [u32],
}

impl<'a, T: Scalar> Part<'a, T> {
    /// Tries its rows in turn, and returns those that it cannot decide.
    fn sweep_all(mut self) -> Vec<u32> {
        let rows = (self.first..self.first + self.state.len()).filter(|&row| {
            // Rows are skipped irregularly, which the hardware's own prefetching does not follow.
            let ahead = self.a.offsets()[row] + AHEAD / 8;
            prefetch(self.a.columns(), ahead);
            prefetch(self.links, ahead);
            !self.try_root(row)
        });
        rows.map(|row| row as u32).collect()
    }

    /// The same for those of its rows that are in a list.
    fn sweep(&mut self, listed: &[u32]) -> Vec<u32> {
        let (first, mut undecided) = (self.first, Vec::new());
        // A few at a time, as most are taken before their turn.
        for mut run in listed.chunks(256).map(<[_]>::to_vec) {
            retain(&mut run, |row| self.state.get((row as usize).wrapping_sub(first)) == Some(&0));
            for (place, &row) in run.iter().enumerate() {
                prefetch_listed(self.a, self.links, (self.state, first), &run[place..]);
                undecided.extend((!self.try_root(row as usize)).then_some(row));
            }
        }
        undecided
    }

    /// The places of a row's mutual neighbours. A weak entry gives its own, which spares a branch.
    #[inline(always)]
    fn neighbours(&self, place: usize) -> impl Iterator<Item = usize> + use<'a, T> {
        let (span, first) = (self.a.span(self.first + place), self.first);
        let entries = self.a.columns()[span.clone()].iter().zip(&self.links[span]);
        entries.map(move |(&j, flags)| {
            select_unpredictable(flags & MUTUAL != 0, (j as usize).wrapping_sub(first), place)
        })
    }

    /// Makes a row a root if its neighbourhood is free. Tells whether this part sufficed to decide.
    #[inline(always)]
    fn try_root(&mut self, row: usize) -> bool {
        let (place, len) = (row - self.first, self.state.len());
        if self.state[place] != 0 {
            return true;
        }
        let inside = |other: usize| select_unpredictable(other < len, other, place);
        let (mut taken, mut is_linked, mut is_inside) = (0, false, true);
        for other in self.neighbours(place) {
            (is_linked, is_inside) = (is_linked | (other != place), is_inside & (other < len));
            taken |= self.state[inside(other)];
        }
        let is_open = taken == 0 && is_linked;
        if is_open && is_inside {
            let mark = TAKEN | row as u32;
            self.neighbours(place).chain([place]).for_each(|other| self.state[other] = mark);
            for start in self.neighbours(place).map(|near| self.a.offsets()[self.first + near]) {
                prefetch(self.a.columns(), start);
                prefetch(self.a.columns(), start + 15);
                prefetch(self.links, start);
            }
            for near in self.neighbours(place).filter(|&near| near != place) {
                for far in self.neighbours(near).map(inside) {
                    self.state[far] =
                        select_unpredictable(self.state[far] == 0, mark, self.state[far]);
                }
            }
        }
        !is_open || is_inside
    }
}
