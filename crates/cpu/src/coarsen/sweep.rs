//! Roots that take all within two links, from one greedy sweep in the order of the rows.
//!
//! Threads sweep fixed blocks of rows, and then blocks that straddle those. A neighbourhood that lies
//! in neither is left to one last pass. A regular mesh gets regular aggregates.

use std::hint::select_unpredictable;

use sparsum_backend::MUTUAL;
use sparsum_matrix::parallel::{self, Grain};
use sparsum_matrix::{Csr, Scalar};

use super::claims::TAKEN;
use crate::parallel::zeros;
use crate::simd::prefetch::{AHEAD, prefetch};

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
        let left: Vec<Vec<usize>> = parallel::map(blocks, Grain::One, |(block, state)| {
            let rows = block * BLOCK..block * BLOCK + state.len();
            Part { a, links, first: rows.start, state }.sweep(rows)
        });
        let shift = rows.min(BLOCK / 2);
        let blocks = state[shift..].chunks_mut(BLOCK).enumerate();
        let still_left: Vec<Vec<usize>> = parallel::map(blocks, Grain::One, |(block, state)| {
            let rows = shift + block * BLOCK..shift + block * BLOCK + state.len();
            let open =
                left[block..].iter().take(2).flatten().copied().filter(|row| rows.contains(row));
            Part { a, links, first: rows.start, state }.sweep(open)
        });
        let before = left.iter().take(1).flatten().copied().filter(|&row| row < shift);
        let undecided = Part { a, links, first: 0, state: &mut state }
            .sweep(before.chain(still_left.into_iter().flatten()));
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
    /// Tries some rows in turn, and returns those that it cannot decide.
    fn sweep(mut self, rows: impl Iterator<Item = usize>) -> Vec<usize> {
        rows.filter(|&row| !self.try_root(row)).collect()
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
        // Rows are skipped irregularly, which the hardware's own prefetching does not follow.
        let ahead = self.a.offsets()[row] + AHEAD / 8;
        prefetch(self.a.columns(), ahead);
        prefetch(self.links, ahead);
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
