//! Aggregates that cross the ranks' borders. Those of one link are what one process finds.
//!
//! In each round the open rows bid their priority for their neighbourhoods, the ranks settle on the
//! highest bid for each row, and those who hold a whole neighbourhood become roots. For two links, each
//! rank first sweeps its own rows, and only the neighbourhoods on its borders are bid for.

use std::hint::select_unpredictable;

use sparsum_backend::{DEPENDS, JOINING_PASSES, MUTUAL, Reach, Shape, priority};
use sparsum_cpu::{Sweep, list_where, prefetch_listed};
use sparsum_matrix::memory::Collect;
use sparsum_matrix::{Csr, Scalar, memory};

use crate::Matrix;
use crate::labels::{Listed, NONE};

/// A row's state is this plus its root's global number, or else the highest bid, which is below it.
const TAKEN: u64 = 1 << 63;

/// With fewer rows on a rank, the rounds of several bands of bids cost more messages than they save work.
const BANDED_ROWS: usize = 50_000;

/// The priority of a row, made unique beyond 2³¹ rows too.
fn bid(row: u64) -> u64 {
    u64::from(priority(row as u32) - 1) << 32 | ((row >> 31) + 1)
}

pub fn aggregate<T: Scalar>(a: &Matrix<T>, flags: &[u8], reach: Reach) -> Listed {
    let (csr, frame, mut roots) = (&*a.csr(), &a.frame, take_neighbourhoods(a, flags, reach));
    roots.iter_mut().for_each(|state| *state = state.checked_sub(TAKEN).unwrap_or(NONE));
    let mut free = list_where(0..a.rows(), |row| roots[row] == NONE);
    for _ in 0..JOINING_PASSES {
        let choose = |place: usize| {
            prefetch_listed(csr, flags, (&roots, 0), &free[place..]);
            let row = free[place] as usize;
            let links = csr.row(row).zip(&flags[csr.span(row)]);
            let offers = links.map(|((j, value), flags)| {
                // Rounding must not decide between equal entries.
                let size = value.modulus().to_bits() >> 44;
                let appeal = size << 32 | u64::from(priority(frame.columns.global(j) as u32));
                (appeal * u64::from((flags & DEPENDS != 0) & (roots[j] != NONE)), roots[j])
            });
            offers
                .fold((0, NONE), |best, offer| select_unpredictable(offer.0 > best.0, offer, best))
                .1
        };
        let chosen = (0..free.len()).map(choose).into_vec();
        free.iter().zip(chosen).for_each(|(&row, root)| roots[row as usize] = root);
        free = list_where(free.iter().map(|&row| row as usize), |row| roots[row] == NONE);
        frame.halo().pull(&mut roots);
    }
    Listed::of_roots(&frame.world, &frame.rows, &roots[..a.rows()])
}

fn take_neighbourhoods<T: Scalar>(a: &Matrix<T>, flags: &[u8], reach: Reach) -> Vec<u64> {
    let (csr, frame, first) = (&*a.csr(), &a.frame, a.frame.rows.own().start);
    let members = |row: usize| {
        let links = csr.columns()[csr.span(row)].iter().zip(&flags[csr.span(row)]);
        links
            .map(move |(&j, flags)| select_unpredictable(flags & MUTUAL != 0, j as usize, row))
            .chain([row])
    };
    let highest = |state: &[u64], row| members(row).fold(0, |most, member| state[member].max(most));
    let own_bid = |row: usize| bid(first + row as u64);
    let (halo, mut state) = (frame.halo(), memory::zeroed::<u64>(frame.columns.len()));
    let undecided = (reach == Reach::TwoLinks).then(|| {
        let sweep = Sweep::new(csr, flags, a.rows());
        for (row, state) in state[..a.rows()].iter_mut().enumerate() {
            *state = sweep.root(row).map_or(0, |root| TAKEN + first + root as u64);
        }
        halo.pull(&mut state);
        sweep.undecided
    });
    // The highest bids go first, which rules out most rows before their turn.
    let is_large = reach == Reach::OneLink && a.all_rows() > BANDED_ROWS * frame.world.ranks();
    let bounds: &[u64] = match is_large || !frame.neighbours.are_linked {
        true => &[TAKEN, TAKEN / 32 * 31, TAKEN / 8 * 7, TAKEN / 4 * 3, 0],
        false => &[TAKEN, 0],
    };
    for band in bounds.windows(2).map(|bounds| bounds[1]..bounds[0]) {
        let is_open = |row: usize| {
            let bid = own_bid(row);
            (band.start <= bid) & (bid < band.end) & (state[row] < TAKEN)
        };
        let mut open = match &undecided {
            Some(rows) => list_where(rows.iter().copied(), is_open),
            None => list_where(0..a.rows(), is_open),
        };
        loop {
            sift((csr, flags), &mut open, &mut state, |state, row| {
                let bids = highest(state, row) < TAKEN && members(row).any(|member| member != row);
                if bids {
                    let bid = own_bid(row);
                    members(row).for_each(|member| state[member] = state[member].max(bid));
                }
                bids
            });
            if !frame.has_work(!open.is_empty()) {
                break;
            }
            halo.unify(&mut state, u64::max);
            sift((csr, flags), &mut open, &mut state, |state, row| {
                let wins = highest(state, row) == own_bid(row);
                if wins {
                    members(row).for_each(|member| state[member] = TAKEN + first + row as u64);
                }
                !wins
            });
            halo.unify(&mut state, u64::max);
            let copies = halo.shared.iter().map(|&row| row as usize).chain(a.rows()..state.len());
            copies.for_each(|row| state[row] *= state[row] >> 63);
            // A row that has lost a neighbour to a root need not be looked at again.
            sift((csr, flags), &mut open, &mut state, |state, row| {
                members(row).fold(true, |is_free, member| {
                    state[member] *= state[member] >> 63;
                    is_free & (state[member] == 0)
                })
            });
        }
    }
    state
}

/// Takes a step for each row of a list, and keeps those for which it says so.
fn sift<T: Scalar>(
    (a, flags): (&Csr<T>, &[u8]),
    list: &mut Vec<u32>,
    state: &mut [u64],
    step: impl Fn(&mut [u64], usize) -> bool,
) {
    let mut len = 0;
    for place in 0..list.len() {
        prefetch_listed(a, flags, (state, 0), &list[place..]);
        list[len] = list[place];
        len += usize::from(step(state, list[len] as usize));
    }
    list.truncate(len);
}
