//! The transpose, by a counting sort in which each thread owns a band of the result's rows.

use std::ops::Range;

use sparsum_matrix::memory::cut;
use sparsum_matrix::parallel::{self, Grain};
use sparsum_matrix::{Csr, Scalar};

use crate::parallel::{
    PIECE, column_range, list_where, map_ranges, rows_of_entries, rows_per_piece, zeros,
};
use crate::rows::builder::with_room;
use crate::simd::prefetch::{AHEAD, prefetch};

/// From so many entries a row, neighbouring columns mostly fall in the same band.
const LONG_ROW: usize = 6;

pub fn transpose<T: Scalar>(a: &Csr<T>, conjugate: bool) -> Csr<T> {
    // A band reads only the pieces that reach into it: for a banded matrix, hardly any others.
    let pieces = map_ranges(a.rows(), rows_per_piece(a), |rows| {
        let [least, most] =
            column_range(&a.columns()[a.offsets()[rows.start]..a.offsets()[rows.end]]);
        (rows, least as usize..most as usize + 1)
    });
    // The branch on the band is foreseen in a piece that lies inside it, and in long rows, whose columns come in runs.
    let has_runs = a.entries() > LONG_ROW * a.rows();
    let reaching = |band: Range<usize>| {
        let overlaps = move |reach: &Range<usize>| reach.start < band.end && band.start < reach.end;
        let is_foreseen = move |reach: &Range<usize>| {
            has_runs || band.start <= reach.start && reach.end <= band.end
        };
        let own = pieces.iter().filter(move |(_, reach)| overlaps(reach));
        own.map(move |(rows, reach)| (rows.clone(), is_foreseen(reach)))
    };
    let bands = rayon::current_num_threads().min(1 + a.entries() / PIECE);
    let width = a.cols().div_ceil(bands).max(1);

    let mut offsets: Vec<usize> = zeros(a.cols() + 1);
    parallel::for_each(offsets[1..].chunks_mut(width).enumerate(), Grain::One, |(band, counts)| {
        let first = band * width;
        for (rows, is_foreseen) in reaching(first..first + counts.len()) {
            let columns = &a.columns()[a.offsets()[rows.start]..a.offsets()[rows.end]];
            let own = if is_foreseen {
                columns
            } else {
                &picked(columns, &within(columns, first, counts.len()))
            };
            for &column in own {
                if let Some(count) = counts.get_mut((column as usize).wrapping_sub(first)) {
                    *count += 1;
                }
            }
        }
    });
    let sizes: Vec<usize> = offsets[1..].chunks(width).map(|counts| counts.iter().sum()).collect();
    let starts: Vec<usize> = (0..sizes.len()).map(|band| sizes[..band].iter().sum()).collect();

    let room = with_room(a.entries());
    let (mut columns, mut values) = (zeros(room), zeros(room));
    columns.truncate(a.entries());
    values.truncate(a.entries());
    let entries = cut(&mut columns, sizes.iter().copied())
        .into_iter()
        .zip(cut(&mut values, sizes.iter().copied()));
    let parts = offsets[1..].chunks_mut(width).zip(starts).zip(entries).enumerate();
    parallel::for_each(parts, Grain::One, |(band, ((cursors, start), (columns, values)))| {
        let first = band * width;
        let mut next = 0;
        for cursor in cursors.iter_mut() {
            next += std::mem::replace(cursor, next);
        }
        for (rows, is_foreseen) in reaching(first..first + cursors.len()) {
            let span = a.offsets()[rows.start]..a.offsets()[rows.end];
            let own = (&a.columns()[span.clone()], &a.values()[span]);
            let (band, to) = ((first, &mut *cursors), (&mut *columns, &mut *values));
            if is_foreseen {
                scatter(own, rows_of_entries(a, rows), conjugate, band, to);
            } else {
                let (listed, rows) =
                    (within(own.0, first, band.1.len()), Vec::from_iter(rows_of_entries(a, rows)));
                let own = (&*picked(own.0, &listed), &*picked(own.1, &listed));
                scatter(own, picked(&rows, &listed).into_iter(), conjugate, band, to);
            }
        }
        cursors.iter_mut().for_each(|end| *end += start);
    });
    // SAFETY: each cursor stopped at the end of its row, and the columns are rows of `a`.
    unsafe { Csr::new_unchecked(a.rows(), offsets, columns, values) }
}

/// The places of the columns that lie in a band.
fn within(columns: &[u32], first: usize, width: usize) -> Vec<u32> {
    list_where(0..columns.len(), |entry| (columns[entry] as usize).wrapping_sub(first) < width)
}

fn picked<E: Copy>(all: &[E], places: &[u32]) -> Vec<E> {
    places.iter().map(|&place| all[place as usize]).collect()
}

/// Moves the entries that lie in the band from column `first` on to their cursors.
#[inline(never)]
fn scatter<T: Scalar>(
    (columns, values): (&[u32], &[T]),
    rows: impl Iterator<Item = u32>,
    conjugate: bool,
    (first, cursors): (usize, &mut [usize]),
    (to_columns, to_values): (&mut [u32], &mut [T]),
) {
    for (entry, ((&column, &value), row)) in columns.iter().zip(values).zip(rows).enumerate() {
        prefetch(columns, entry + AHEAD / 16);
        prefetch(values, entry + AHEAD / 16);
        if let Some(&ahead) =
            columns.get(entry + 32).and_then(|&j| cursors.get((j as usize).wrapping_sub(first)))
        {
            prefetch(to_columns, ahead);
            prefetch(to_values, ahead);
        }
        if let Some(cursor) = cursors.get_mut((column as usize).wrapping_sub(first)) {
            to_columns[*cursor] = row;
            to_values[*cursor] = if conjugate { value.conj() } else { value };
            *cursor += 1;
        }
    }
}
