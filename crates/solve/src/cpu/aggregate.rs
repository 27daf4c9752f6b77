//! Aggregation around a distance-two independent set (Vaněk, Mandel and Brezina, 1996).
//!
//! The result is that of a greedy pass in order of priority. Threads reach it by rounds in which
//! each candidate claims its neighbourhood, and wins if no higher claim meets it.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use rayon::prelude::*;
use sparsum_matrix::{Csr, Scalar, memory};

use super::coarsening::Labels;
use super::parallel::{PIECE, map_ranges, prefetch, rows_per_piece, tabulate};
use crate::seam::{DEPENDS, JOINING_PASSES, MUTUAL, NO_LABEL, priority};

/// Marks a row's state as `TAKEN | root`. Claims are priorities less one, which are all below it.
const TAKEN: u32 = 1 << 31;

pub fn aggregate<T: Scalar>(a: &Csr<T>, links: &[u8]) -> Labels {
    let state = find_roots(a, links);
    let roots = Labels::number(a.rows(), |row| state[row].load(Relaxed) == TAKEN | row as u32);
    let mut of_row = tabulate(a.rows(), PIECE, |row| {
        let root = state[row].load(Relaxed) ^ TAKEN;
        roots.of_row.get(root as usize).copied().unwrap_or(NO_LABEL)
    });
    let piece = rows_per_piece(a);
    for _ in 0..JOINING_PASSES {
        let joins = map_ranges(a.rows(), piece, |rows| {
            let free = rows.filter(|&row| of_row[row] == NO_LABEL);
            free.map(|row| (row as u32, strongest_label(a, links, &of_row, row)))
                .collect::<Vec<_>>()
        });
        if joins.iter().all(Vec::is_empty) {
            break;
        }
        of_row.par_chunks_mut(piece).zip(joins).enumerate().for_each(|(index, (labels, joins))| {
            joins.into_iter().for_each(|(row, label)| labels[row as usize - index * piece] = label);
        });
    }
    Labels { of_row, count: roots.count }
}

/// The label of the labelled row on which `row` depends most; priority breaks ties.
#[inline(always)]
fn strongest_label<T: Scalar>(a: &Csr<T>, links: &[u8], labels: &[u32], row: usize) -> u32 {
    let (mut best, mut label) = (0, NO_LABEL);
    for ((column, value), flags) in a.row(row).zip(&links[a.span(row)]) {
        let open = (flags & DEPENDS != 0) & (labels[column] != NO_LABEL);
        // The top bits only, so that rounding does not decide between equal entries.
        let rank = (value.modulus().to_bits() >> 44 << 32 | u64::from(priority(column as u32)))
            * u64::from(open);
        label = std::hint::select_unpredictable(rank > best, labels[column], label);
        best = best.max(rank);
    }
    label
}

fn find_roots<T: Scalar>(a: &Csr<T>, links: &[u8]) -> Vec<AtomicU32> {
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

    // The rows of a list lie far apart, so each is requested well before its turn.
    let look_ahead = |list: &[u32], place: usize| {
        let row = |distance: usize| list[(place + distance).min(list.len() - 1)] as usize;
        prefetch(a.offsets(), row(24));
        prefetch(a.columns(), a.offsets()[row(12)]);
        prefetch(links, a.offsets()[row(12)]);
        a.columns()[a.span(row(4))].iter().for_each(|&j| prefetch(&state, j as usize));
    };
    let sift = |list: &mut Vec<u32>, keep: &dyn Fn(u32) -> bool| {
        let mut len = 0;
        for place in 0..list.len() {
            look_ahead(list, place);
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
            let mut list = vec![0; rows.len() + 1];
            let mut len = 0;
            for row in rows {
                let rank = priority(row as u32) - 1;
                list[len] = row as u32;
                len += usize::from(
                    (floor <= rank) & (rank < ceiling) & (state[row].load(Relaxed) < TAKEN),
                );
            }
            list[..len].to_vec()
        });
        while !candidates.is_empty() {
            let steps: [&(dyn Fn(u32) -> bool + Sync); 3] = [&claim, &loses, &withdraw];
            for step in steps {
                candidates.par_iter_mut().for_each(|list| sift(list, step));
            }
            candidates.retain(|list| !list.is_empty());
        }
        ceiling = floor;
    }
    state
}
