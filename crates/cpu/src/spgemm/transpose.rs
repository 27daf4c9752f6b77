//! The transpose, by a counting sort in which each thread owns a band of the result's rows.

use std::ops::Range;

use sparsum_matrix::memory::cut;
use sparsum_matrix::parallel::{self, Grain};
use sparsum_matrix::{Csr, Scalar};

use crate::parallel::{PIECE, column_range, map_ranges, rows_per_piece, zeros};
use crate::rows::builder::with_room;
use crate::simd::prefetch::{AHEAD, prefetch};

pub fn transpose<T: Scalar>(a: &Csr<T>, conjugate: bool) -> Csr<T> {
    // A band reads only the pieces that reach into it: for a banded matrix, hardly any others.
    let pieces = map_ranges(a.rows(), rows_per_piece(a), |rows| {
        let [least, most] =
            column_range(&a.columns()[a.offsets()[rows.start]..a.offsets()[rows.end]]);
        (rows, least as usize..most as usize + 1)
    });
    let reaching = |band: Range<usize>| {
        let overlaps = move |reach: &Range<usize>| reach.start < band.end && band.start < reach.end;
        pieces.iter().filter(move |(_, reach)| overlaps(reach)).map(|(rows, _)| rows.clone())
    };
    let bands = rayon::current_num_threads().min(1 + a.entries() / PIECE);
    let width = a.cols().div_ceil(bands).max(1);

    let mut offsets: Vec<usize> = zeros(a.cols() + 1);
    parallel::for_each(offsets[1..].chunks_mut(width).enumerate(), Grain::One, |(band, counts)| {
        let first = band * width;
        for rows in reaching(first..first + counts.len()) {
            for &column in &a.columns()[a.offsets()[rows.start]..a.offsets()[rows.end]] {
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
        for rows in reaching(first..first + cursors.len()) {
            scatter(a, rows, conjugate, (first, cursors), (columns, values));
        }
        cursors.iter_mut().for_each(|end| *end += start);
    });
    // SAFETY: each cursor stopped at the end of its row, and the columns are rows of `a`.
    unsafe { Csr::new_unchecked(a.rows(), offsets, columns, values) }
}

/// Moves the entries of some rows that lie in the band from column `first` on to their cursors.
#[inline(never)]
fn scatter<T: Scalar>(
    a: &Csr<T>,
    rows: Range<usize>,
    conjugate: bool,
    (first, cursors): (usize, &mut [usize]),
    (to_columns, to_values): (&mut [u32], &mut [T]),
) {
    // One loop over the entries, as the ends of short rows are mispredicted: each entry gets the
    // number of rows that end before it.
    let entries = a.offsets()[rows.start]..a.offsets()[rows.end];
    let mut ended = vec![0u32; entries.len() + 1];
    a.offsets()[rows.start + 1..=rows.end].iter().for_each(|end| ended[end - entries.start] += 1);
    let (columns, values, mut row) =
        (&a.columns()[entries.clone()], &a.values()[entries], rows.start as u32);
    for (entry, ((&column, &value), ended)) in columns.iter().zip(values).zip(ended).enumerate() {
        row += ended;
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
