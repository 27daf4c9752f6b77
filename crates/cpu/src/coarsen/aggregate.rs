//! Aggregation (Vaněk, Mandel and Brezina, 1996): roots take their neighbourhoods, and the rows
//! between those join them.

use sparsum_backend::{DEPENDS, JOINING_PASSES, NO_LABEL, Reach, priority};
use sparsum_matrix::parallel::{self, Grain};
use sparsum_matrix::{Csr, Scalar};

use super::claims::{TAKEN, take_by_priority};
use super::labels::Labels;
use super::sweep::Sweep;
use crate::parallel::{PIECE, map_ranges, rows_per_piece, tabulate};

pub fn aggregate<T: Scalar>(a: &Csr<T>, links: &[u8], reach: Reach) -> Labels {
    let state = match reach {
        Reach::OneLink => take_by_priority(a, links),
        Reach::TwoLinks => Sweep::new(a, links, a.rows()).state,
    };
    let roots = Labels::number(a.rows(), |row| state[row] == TAKEN | row as u32);
    let mut of_row = tabulate(a.rows(), PIECE, |row| {
        roots.of_row.get((state[row] ^ TAKEN) as usize).copied().unwrap_or(NO_LABEL)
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
        parallel::for_each(
            of_row.chunks_mut(piece).zip(joins).enumerate(),
            Grain::Even,
            |(index, (labels, joins))| {
                joins
                    .into_iter()
                    .for_each(|(row, label)| labels[row as usize - index * piece] = label);
            },
        );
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
