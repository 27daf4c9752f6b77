//! A sparse product of known patterns, repeated for new values. Each term was recorded with the
//! place of its sum, so no column is read and no row has an end to mispredict.
//!
//! Traffic for each term: its value and two bytes.

use std::ops::Range;

use sparsum_matrix::parallel::{self, Grain};
use sparsum_matrix::{Csr, Scalar, memory};

use crate::parallel::{column_range, map_ranges, rows_per_piece, vectorized};
use crate::simd::prefetch::{AHEAD, prefetch};

/// Terms that wait to be summed: few enough to stay in the first cache.
const WAITING: usize = 512;
/// The pieces of an outer product that each thread takes between two slides of the band.
const WAVE: usize = 8;

/// A hash of the places of the entries, and of their order.
pub fn fingerprint<T: Scalar>(a: &Csr<T>) -> u128 {
    let mix = |hash: u128, word: u64| {
        (hash.rotate_left(64) ^ u128::from(word))
            .wrapping_mul(0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835)
    };
    let pieces = map_ranges(a.rows(), rows_per_piece(a), |rows| {
        let ends = &a.offsets()[rows.start..=rows.end];
        let (pairs, last) = a.columns()[ends[0]..ends[rows.len()]].as_chunks::<2>();
        let singles = ends.iter().map(|&end| end as u64).chain(last.iter().map(|&j| j.into()));
        pairs.iter().map(|&pair| bytemuck::cast(pair)).chain(singles).fold(1, mix)
    });
    pieces.into_iter().flat_map(bytemuck::cast::<_, [u64; 2]>).fold(a.cols() as u128, mix)
}

/// How some consecutive rows of a product were summed.
pub struct Piece {
    pub rows: Range<usize>,
    /// Where each row ends, and for each term the place of its sum. Both count from the piece.
    pub ends: Vec<u16>,
    pub places: Vec<u16>,
}

/// How a product was summed.
pub struct Record {
    pieces: Vec<Piece>,
    pub offsets: Vec<usize>,
}

impl Record {
    /// Joins pieces that come in any order. Rows that are in none of them count as empty.
    pub fn new(rows: usize, mut pieces: Vec<Piece>) -> Self {
        pieces.sort_by_key(|piece| piece.rows.start);
        let (mut offsets, mut start) = (memory::with_capacity(rows + 1), 0);
        for piece in &mut pieces {
            offsets.resize(piece.rows.start + 1, start);
            offsets.extend(
                std::mem::take(&mut piece.ends).iter().map(|&end| start + usize::from(end)),
            );
            start = offsets[piece.rows.end];
        }
        offsets.resize(rows + 1, start);
        Self { pieces, offsets }
    }

    /// Where the entries of a piece begin, or where those of the last one end.
    fn start(&self, piece: usize) -> usize {
        self.offsets
            [self.pieces.get(piece).map_or(self.offsets.len() - 1, |piece| piece.rows.start)]
    }

    /// The values of `r (a p)`, where this is the record of the outer product and `inner` that of `a p`.
    ///
    /// Only a band of `a p` exists at a time. It slides through room for twice its width.
    pub fn multiply_after<T: Scalar>(&self, inner: &Self, [r, a, p]: [&Csr<T>; 3]) -> Vec<T> {
        let wave = WAVE * rayon::current_num_threads().max(2);
        let mut bands = map_ranges(self.pieces.len(), wave, |own| {
            let rows = self.pieces[own.start].rows.start..self.pieces[own.end - 1].rows.end;
            let [least, most] =
                column_range(&r.columns()[r.offsets()[rows.start]..r.offsets()[rows.end]]);
            let first = inner.pieces.partition_point(|piece| piece.rows.end <= least as usize);
            first..inner.pieces.partition_point(|piece| piece.rows.start <= most as usize)
        });
        // A piece is made once, and stays for as long as a later wave needs it.
        bands.iter_mut().fold(0, |end, band| {
            band.end = band.end.max(end);
            band.end
        });
        bands.iter_mut().rfold(usize::MAX, |start, band| {
            band.start = band.start.min(start).min(band.end);
            band.start
        });
        let widest = bands.iter().map(|band| inner.start(band.end) - inner.start(band.start)).max();
        let mut room = memory::zeroed((2 * widest.unwrap_or(0)).min(inner.start(usize::MAX)));
        let mut values = memory::zeroed(self.start(usize::MAX));
        let (mut base, mut made) = (0, 0);
        for (first, band) in (0..).step_by(wave).zip(bands) {
            made = made.max(band.start);
            let [start, middle, end] = [band.start, made, band.end].map(|piece| inner.start(piece));
            if end - base > room.len() {
                if start < middle {
                    room.copy_within(start - base..middle - base, 0);
                }
                base = start;
            }
            inner.multiply::<T, 4>(
                made..band.end,
                a,
                (p.offsets(), 0, p.values()),
                &mut room[middle - base..],
            );
            made = band.end;
            let own = first..self.pieces.len().min(first + wave);
            self.multiply::<T, 16>(
                own,
                r,
                (&inner.offsets, base, &room),
                &mut values[self.start(first)..],
            );
        }
        values
    }

    /// Writes some pieces of `a b` to the front of `sums`. The rows of `b` are copied `W` at a time.
    fn multiply<T: Scalar, const W: usize>(
        &self,
        pieces: Range<usize>,
        a: &Csr<T>,
        b: Right<'_, T>,
        sums: &mut [T],
    ) {
        assert!(a.cols() < b.0.len());
        let parts = memory::cut(
            sums,
            pieces.clone().map(|piece| self.start(piece + 1) - self.start(piece)),
        );
        parallel::for_each(self.pieces[pieces].iter().zip(parts), Grain::One, |(piece, sums)| {
            let entries = a.offsets()[piece.rows.start]..a.offsets()[piece.rows.end];
            sums.fill(T::ZERO);
            vectorized(
                #[inline(always)]
                // SAFETY: the columns are those of `a`.
                || unsafe {
                    sum_terms::<T, W>(
                        (&a.columns()[entries.clone()], &a.values()[entries]),
                        b,
                        &piece.places,
                        sums,
                    )
                },
            )
        });
    }
}

/// The offsets of a right factor, an entry, and its values from that one on.
type Right<'a, T> = (&'a [usize], usize, &'a [T]);

/// # Safety
/// There is an offset behind each of the columns.
#[inline(always)]
unsafe fn sum_terms<T: Scalar, const W: usize>(
    (columns, factors): (&[u32], &[T]),
    (offsets, base, values): Right<'_, T>,
    mut places: &[u16],
    sums: &mut [T],
) {
    // SAFETY: the caller's promise.
    let offset = |column: u32, more: usize| unsafe {
        offsets.get_unchecked(column as usize + more).wrapping_sub(base)
    };
    let mut settle = |terms: &[T]| {
        let own = places.split_off(..terms.len()).expect("a place for each term");
        (0..terms.len()).step_by(32).for_each(|place| prefetch(places, place));
        own.iter().zip(terms).for_each(|(&place, &term)| sums[usize::from(place)] += term);
    };
    let (mut terms, mut entry) = ([T::ZERO; WAITING], 0);
    let (factors, last) = (&factors[..columns.len()], columns.len().saturating_sub(1));
    // Where a row may end, so that its last copy stays inside.
    let limit = values.len().saturating_sub(W);
    while entry < columns.len() {
        let mut count = 0;
        while entry < columns.len() {
            let (start, end) = (offset(columns[entry], 0), offset(columns[entry], 1));
            let len = end.wrapping_sub(start);
            if start > end || end >= limit || count + len > WAITING - W {
                break;
            }
            // SAFETY: the index is at most the last.
            let ahead =
                |entries: usize| unsafe { *columns.get_unchecked(last.min(entry + entries)) };
            prefetch(factors, entry + AHEAD / 16);
            prefetch(columns, entry + AHEAD / 16);
            prefetch(offsets, ahead(64) as usize);
            (0..W).step_by(8).for_each(|lane| {
                prefetch(values, offset(ahead(32), 0).wrapping_add(lane + W.min(8) / 2))
            });
            let mut done = 0;
            loop {
                // SAFETY: both ends were just checked. What lies beyond the row's end is not counted.
                unsafe {
                    let run = values.as_ptr().add(start + done).cast::<[T; W]>().read();
                    let run: [T; W] = std::array::from_fn(|lane| factors[entry] * run[lane]);
                    terms.as_mut_ptr().add(count + done).cast::<[T; W]>().write(run);
                }
                done += W;
                if done >= len {
                    break;
                }
            }
            (count, entry) = (count + len, entry + 1);
        }
        if count > 0 {
            settle(&terms[..count]);
        } else if let Some(&column) = columns.get(entry) {
            // A very long row, or one of the last.
            for run in values[offset(column, 0)..offset(column, 1)].chunks(WAITING) {
                terms.iter_mut().zip(run).for_each(|(term, &value)| *term = factors[entry] * value);
                settle(&terms[..run.len()]);
            }
            entry += 1;
        }
    }
}
