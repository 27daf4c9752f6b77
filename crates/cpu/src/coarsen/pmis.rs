//! The PMIS splitting into coarse and fine points (De Sterck, Yang and Heys, 2006).
//!
//! The rounds go through a list of the strong links between open points, which has no ends of rows to mispredict.

use std::hint::select_unpredictable;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use sparsum_backend::{DEPENDS, priority};
use sparsum_matrix::parallel::{self, Grain};
use sparsum_matrix::{Csr, Scalar, memory};

use super::labels::Labels;
use crate::parallel::{list_where, map_ranges, retain, rows_of_entries, rows_per_piece};

/// The state of a fine point. Any other has the last round in which a neighbour outweighed it.
const FINE: u32 = u32::MAX;

/// A row and a source on which it depends.
#[derive(Clone, Copy)]
struct Link {
    row: u32,
    source: u32,
    /// Whichever of the two weighs less.
    lighter: u32,
}

pub fn split<T: Scalar>(a: &Csr<T>, links: &[u8]) -> Labels {
    let piece = rows_per_piece(a);
    let [dependants, state]: [Vec<AtomicU32>; 2] = [(); 2].map(|()| memory::zeroed(a.rows()));
    let mut open = map_ranges(a.rows(), piece, |rows| {
        let entries = a.offsets()[rows.start]..a.offsets()[rows.end];
        let (columns, flags) = (&a.columns()[entries.clone()], &links[entries]);
        state[rows.clone()].iter().for_each(|own| own.store(FINE, Relaxed));
        let of_entry = Vec::from_iter(rows_of_entries(a, rows));
        let strong = list_where(0..flags.len(), |entry| flags[entry] & DEPENDS != 0);
        let own = Vec::from_iter(strong.into_iter().map(|entry| Link {
            row: of_entry[entry as usize],
            source: columns[entry as usize],
            lighter: 0,
        }));
        own.iter().for_each(|link| state[link.row as usize].store(0, Relaxed));
        own.iter().for_each(|link| _ = dependants[link.source as usize].fetch_add(1, Relaxed));
        own
    });
    let count = |row: u32| dependants[row as usize].load(Relaxed);
    let state_of = |row: u32| state[row as usize].load(Relaxed);
    let weight = |row: u32| u64::from(count(row)) << 32 | u64::from(priority(row));
    parallel::for_each(open.iter_mut(), Grain::Small, |links| {
        retain(links, |link| count(link.row) > 0);
        for Link { row, source, lighter } in links {
            *lighter = select_unpredictable(weight(*source) > weight(*row), *row, *source);
        }
    });
    for round in 1.. {
        // A point that nothing outweighed in the last round is coarse.
        let is_open = |row: u32| (round - 1..FINE).contains(&state_of(row));
        parallel::for_each(open.iter_mut(), Grain::Small, |links| {
            retain(links, |link| is_open(link.row) & is_open(link.source));
            links.iter().for_each(|link| state[link.lighter as usize].store(round, Relaxed));
        });
        open.retain(|links| !links.is_empty());
        if open.is_empty() {
            break;
        }
        // All links of a row are in one list, so no other thread writes its state.
        parallel::for_each(open.iter(), Grain::Small, |links| {
            for link in links {
                let own =
                    select_unpredictable(state_of(link.source) < round, FINE, state_of(link.row));
                state[link.row as usize].store(own, Relaxed);
            }
        });
    }
    Labels::number(a.rows(), |row| (state_of(row as u32) != FINE) & (count(row as u32) > 0))
}
