//! The PMIS splitting into coarse and fine points (De Sterck, Yang and Heys, 2006).

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU32};

use rayon::prelude::*;
use sparsum_backend::{DEPENDS, priority};
use sparsum_matrix::parallel::{self, Grain};
use sparsum_matrix::{Csr, Scalar, memory};

use super::labels::Labels;
use crate::parallel::{map_ranges, rows_per_piece, tabulate};
use crate::rows::builder::build;

/// The weight of a fine point. Open points weigh more, and coarse ones the most.
const FINE: u64 = 0;
const COARSE: u64 = u64::MAX;

pub fn split<T: Scalar>(a: &Csr<T>, links: &[u8]) -> Labels {
    let piece = rows_per_piece(a);
    let strong = build(
        (a.rows(), a.rows()),
        piece,
        || (),
        |(), rows, out| {
            for row in rows {
                let entries = a.columns()[a.span(row)].iter().zip(&links[a.span(row)]);
                out.push_kept(entries.map(|(&column, flags)| (column, 0f32, flags & DEPENDS != 0)));
            }
        },
    );
    let sources =
        |row: u32| strong.columns()[strong.span(row as usize)].iter().map(|&j| j as usize);

    let dependants: Vec<AtomicU32> = memory::zeroed(a.rows());
    parallel::for_each(strong.columns().chunks(1 << 14), Grain::Even, |columns| {
        columns.iter().for_each(|&column| _ = dependants[column as usize].fetch_add(1, Relaxed));
    });
    let mut weights = tabulate(a.rows(), piece, |row| match dependants[row].load(Relaxed) {
        0 => FINE,
        _ if strong.span(row).is_empty() => FINE,
        count => u64::from(count) << 32 | u64::from(priority(row as u32)),
    });
    let mut open = map_ranges(a.rows(), piece, |rows| {
        rows.filter(|&row| weights[row] != FINE).map(|row| row as u32).collect::<Vec<_>>()
    });

    let beaten: Vec<AtomicU8> = memory::zeroed(a.rows());
    while open.iter().any(|rows| !rows.is_empty()) {
        // No open row depends on a coarse one here, so every heavier source is open.
        open.par_iter().flatten_iter().for_each(|&row| {
            let own = weights[row as usize];
            for source in sources(row) {
                let loser =
                    std::hint::select_unpredictable(weights[source] > own, row as usize, source);
                beaten[loser].store(1, Relaxed);
            }
        });
        let wins = |row: usize| (weights[row] != FINE) & (beaten[row].load(Relaxed) == 0);
        let verdicts: Vec<Vec<u64>> = open
            .par_iter()
            .map(|rows| {
                let verdict = |&row: &u32| match () {
                    () if wins(row as usize) => COARSE,
                    () if sources(row).fold(false, |found, source| found | wins(source)) => FINE,
                    () => weights[row as usize],
                };
                rows.iter().map(verdict).collect()
            })
            .collect();
        let pieces = weights.chunks_mut(piece).zip(&mut open).zip(verdicts).enumerate();
        parallel::for_each(pieces, Grain::Even, |(index, ((weights, rows), verdicts))| {
            let mut verdicts = verdicts.into_iter();
            rows.retain(|&row| {
                let verdict = verdicts.next().expect("one verdict for each row");
                weights[row as usize - index * piece] = verdict;
                beaten[row as usize].store(0, Relaxed);
                verdict != FINE && verdict != COARSE
            });
        });
    }
    Labels::number(a.rows(), |row| weights[row] == COARSE)
}
