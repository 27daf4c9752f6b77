//! A sparse product of known patterns, repeated for new values. Each term was recorded with the
//! place of its sum, so no column is read and no row has an end to mispredict.
//!
//! Traffic for each term: its value and two bytes.

use std::ops::Range;

use sparsum_matrix::{Csr, Scalar, memory};

use crate::parallel::{in_parts, map_ranges, rows_per_piece, vectorized};
use crate::simd::prefetch::{AHEAD, prefetch};

/// Terms that wait to be summed: few enough to stay in the first cache.
const WAITING: usize = 512;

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

    /// The values of `a b`, given the offsets and values of `b`, whose rows are copied `W` at a time.
    pub fn multiply<T: Scalar, const W: usize>(&self, a: &Csr<T>, b: (&[usize], &[T])) -> Vec<T> {
        let size = |piece: &Piece| self.offsets[piece.rows.end] - self.offsets[piece.rows.start];
        in_parts(self.pieces.iter().map(size), |index, sums| {
            let piece = &self.pieces[index];
            let entries = a.offsets()[piece.rows.start]..a.offsets()[piece.rows.end];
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
        })
    }
}

#[inline(always)]
fn sum_terms<T: Scalar, const W: usize>(
    (columns, factors): (&[u32], &[T]),
    (offsets, values): (&[usize], &[T]),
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
            let start = offsets[columns[entry + 32] as usize];
            (0..W).step_by(8).chain([W - 1]).for_each(|lane| prefetch(values, start + lane));
        }
        let (mut start, end) = (offsets[column as usize], offsets[column as usize + 1]);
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
