//! Aggregation (Vaněk, Mandel and Brezina, 1996): roots take their neighbourhoods, and the rows
//! between those join them.

use sparsum_backend::{DEPENDS, JOINING_PASSES, NO_LABEL, Reach, priority};
use sparsum_matrix::parallel::{self, Grain};
use sparsum_matrix::{Csr, Scalar};

use super::claims::{TAKEN, take_by_priority};
use super::labels::Labels;
use super::sweep::Sweep;
use crate::parallel::{PIECE, list_where, map_ranges, retain, rows_per_piece, tabulate};
use crate::simd::prefetch::{prefetch, prefetch_listed};

pub fn aggregate<T: Scalar>(a: &Csr<T>, links: &[u8], reach: Reach) -> Labels {
    let state = match reach {
        Reach::OneLink => take_by_priority(a, links),
        Reach::TwoLinks => Sweep::new(a, links, a.rows()).state,
    };
    let roots = Labels::number(a.rows(), |row| state[row] == TAKEN | row as u32);
    let mut of_row = tabulate(a.rows(), PIECE, |row| {
        roots.of_row.get((state[row] ^ TAKEN) as usize).copied().unwrap_or(NO_LABEL)
    });
    let piece = 4 * rows_per_piece(a);
    let mut free =
        map_ranges(a.rows(), piece, |rows| list_where(rows, |row| of_row[row] == NO_LABEL));
    for _ in 0..JOINING_PASSES {
        let joins = parallel::map(free.iter(), Grain::Small, |rows| {
            let join = |(place, &row): (usize, &u32)| {
                prefetch_listed(a, links, (&of_row, 0), &rows[place..]);
                rows.get(place + 12)
                    .into_iter()
                    .for_each(|&row| prefetch(a.values(), a.offsets()[row as usize]));
                strongest_label(a, links, &of_row, row as usize)
            };
            rows.iter().enumerate().map(join).collect::<Vec<_>>()
        });
        if joins.iter().flatten().all(|&label| label == NO_LABEL) {
            break;
        }
        let pieces = of_row.chunks_mut(piece).zip(&mut free).zip(joins).enumerate();
        parallel::for_each(pieces, Grain::Small, |(index, ((labels, rows), joins))| {
            let place = |row: u32| row as usize - index * piece;
            rows.iter().zip(joins).for_each(|(&row, label)| labels[place(row)] = label);
            retain(rows, |row| labels[place(row)] == NO_LABEL);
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
