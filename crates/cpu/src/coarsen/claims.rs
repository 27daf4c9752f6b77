//! The roots of a greedy pass in order of priority, which every backend finds alike.
//!
//! Threads reach them by rounds in which each candidate claims its neighbourhood, and wins if no
//! higher claim meets it.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use sparsum_backend::{MUTUAL, priority};
use sparsum_matrix::parallel::{self, Grain};
use sparsum_matrix::{Csr, Scalar, memory};

use crate::parallel::{list_where, map_ranges, rows_per_piece};
use crate::simd::prefetch::prefetch_listed;

/// The state of a row that has a root is this plus the root.
pub const TAKEN: u32 = 1 << 31;
/// [`TAKEN`] plus its root for each row that has one. Claims are priorities less one, all below that.
pub fn take_by_priority<T: Scalar>(a: &Csr<T>, links: &[u8]) -> Vec<u32> {
    let state: Vec<AtomicU32> = memory::zeroed(a.rows());
    // A weak entry stands for the row itself, which spares the loops a branch.
    let neighbourhood = |row: u32| {
        let span = a.span(row as usize);
        let entries = a.columns()[span.clone()].iter().zip(&links[span]);
        let neighbours = entries
            .map(move |(&j, flags)| std::hint::select_unpredictable(flags & MUTUAL != 0, j, row));
        neighbours.chain([row]).map(|member| &state[member as usize])
    };
    let highest =
        |row: u32| neighbourhood(row).fold(0, |most, state| state.load(Relaxed).max(most));
    let is_linked = |row: u32| links[a.span(row as usize)].iter().any(|flags| flags & MUTUAL != 0);

    let sift = |list: &mut Vec<u32>, keep: &dyn Fn(u32) -> bool| {
        let mut len = 0;
        for place in 0..list.len() {
            prefetch_listed(a, links, (&state, 0), &list[place..]);
            list[len] = list[place];
            len += usize::from(keep(list[len]));
        }
        list.truncate(len);
    };
    let claim = |row: u32| {
        let is_open = highest(row) < TAKEN && is_linked(row);
        if is_open {
            let rank = priority(row) - 1;
            for member in neighbourhood(row).filter(|member| member.load(Relaxed) < rank) {
                member.fetch_max(rank, Relaxed);
            }
        }
        is_open
    };
    // A winner overwrites only its own claims, which already defeat all who see them.
    let loses = |row: u32| {
        let wins = highest(row) == priority(row) - 1;
        if wins {
            neighbourhood(row).for_each(|member| member.store(TAKEN | row, Relaxed));
        }
        !wins
    };
    let withdraw = |row: u32| {
        neighbourhood(row).fold(true, |free, member| {
            let old = member.load(Relaxed);
            member.store(std::hint::select_unpredictable(old < TAKEN, 0, old), Relaxed);
            free & (old < TAKEN)
        })
    };

    // Most rows are ruled out by the winners of earlier stages before they ever claim.
    let mut ceiling = u32::MAX;
    for shift in [5, 3, 2, 0] {
        let floor = TAKEN - (TAKEN >> shift);
        let mut candidates = map_ranges(a.rows(), rows_per_piece(a) * 4, |rows| {
            list_where(rows, |row| {
                let rank = priority(row as u32) - 1;
                (floor <= rank) & (rank < ceiling) & (state[row].load(Relaxed) < TAKEN)
            })
        });
        while !candidates.is_empty() {
            let steps: [&(dyn Fn(u32) -> bool + Sync); 3] = [&claim, &loses, &withdraw];
            for step in steps {
                parallel::for_each(candidates.iter_mut(), Grain::Small, |list| sift(list, step));
            }
            candidates.retain(|list| !list.is_empty());
        }
        ceiling = floor;
    }
    // The same allocation serves.
    state.into_iter().map(AtomicU32::into_inner).collect()
}
