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
        let parts = memory::cut(
            sums,
            pieces.clone().map(|piece| self.start(piece + 1) - self.start(piece)),
        );
        parallel::for_each(
            self.pieces[pieces].iter().zip(parts),
            Grain::AtLeast(1),
            |(piece, sums)| {
                let entries = a.offsets()[piece.rows.start]..a.offsets()[piece.rows.end];
                sums.fill(T::ZERO);
                vectorized(
                    #[inline(always)]
                    || {
                        sum_terms::<T, W>(
                            (&a.columns()[entries.clone()], &a.values()[entries]),
                            b,
                            &piece.places,
                            sums,
                        )
                    },
                )
            },
        );
    }
}

/// The offsets of a right factor, an entry, and its values from that one on.
type Right<'a, T> = (&'a [usize], usize, &'a [T]);

#[inline(always)]
fn sum_terms<T: Scalar, const W: usize>(
    (columns, factors): (&[u32], &[T]),
    (offsets, base, values): Right<'_, T>,
    mut places: &[u16],
    sums: &mut [T],
) {
    let (mut terms, mut count) = ([T::ZERO; WAITING + 16], 0);
    let mut settle = |terms: &[T]| {
        let own = places.split_off(..terms.len()).expect("a place for each term");
        (0..terms.len()).step_by(32).for_each(|place| prefetch(places, place));
        own.iter().zip(terms).for_each(|(&place, &term)| sums[usize::from(place)] += term);
    };
    for (entry, (&column, &factor)) in columns.iter().zip(factors).enumerate() {
        if let Some(&far) = columns.get(entry + 64) {
            prefetch(factors, entry + AHEAD / 16);
            prefetch(columns, entry + AHEAD / 16);
            prefetch(offsets, far as usize);
            let start = offsets[columns[entry + 32] as usize] - base;
            (0..W).step_by(8).chain([W - 1]).for_each(|lane| prefetch(values, start + lane));
        }
        let (mut start, end) =
            (offsets[column as usize] - base, offsets[column as usize + 1] - base);
        loop {
            if count >= WAITING {
                settle(&terms[..std::mem::take(&mut count)]);
            }
            let room: &mut [T; W] = terms[count..].first_chunk_mut().expect("at most 16 wide");
            match values[start..].first_chunk::<W>() {
                Some(run) => *room = std::array::from_fn(|lane| factor * run[lane]),
                None => room
                    .iter_mut()
                    .zip(&values[start..])
                    .for_each(|(term, &value)| *term = factor * value),
            }
            count += (end - start).min(W);
            start += W;
            if start >= end {
                break;
            }
        }
    }
    settle(&terms[..count]);
}
