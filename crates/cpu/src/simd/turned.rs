//! Reads short rows side by side: one masked load for each row, and a transposition in registers.
//!
//! That has no ends of rows to mispredict, and leaves one row in each lane.

use std::arch::x86_64::*;

use super::LINE;
use super::instructions::has_avx512;

/// Proof that the processor has the instructions.
#[derive(Clone, Copy)]
pub struct Turner(());

/// What one pass finds of eight rows.
pub struct Sums {
    pub sum: [f64; LINE],
    pub total: [f64; LINE],
    pub largest: [f64; LINE],
    /// Of the moduli that are not zero.
    pub smallest: [f64; LINE],
}

impl Turner {
    #[inline(always)]
    pub fn detect() -> Option<Self> {
        has_avx512().then_some(Self(()))
    }

    /// Eight steps from `first` on of eight rows of eight-byte entries. A row that has ended gives `filler`.
    ///
    /// # Safety
    /// `row` gives the start and the length of a part of `entries`.
    #[inline(always)]
    pub unsafe fn wide(
        self,
        entries: *const u64,
        row: impl Fn(usize) -> (usize, usize),
        first: usize,
        filler: u64,
    ) -> [__m512i; LINE] {
        // SAFETY: `self` vouches for the instructions, and masked lanes are not read.
        unsafe {
            let mut rows = [_mm512_set1_epi64(filler as i64); LINE];
            for (lane, own) in rows.iter_mut().enumerate() {
                let (start, len) = row(lane);
                let from = entries.wrapping_add(start + first).cast();
                *own = _mm512_mask_loadu_epi64(*own, mask(len, first), from);
            }
            turn::<2>(rows)
        }
    }

    /// The same for sixteen rows of four-byte entries.
    ///
    /// # Safety
    /// As for [`Self::wide`].
    #[inline(always)]
    pub unsafe fn narrow(
        self,
        entries: *const u32,
        row: impl Fn(usize) -> (usize, usize),
        first: usize,
        filler: u32,
    ) -> [__m512i; LINE] {
        // SAFETY: `self` vouches for the instructions, and masked lanes are not read.
        unsafe {
            let (mut rows, filler) =
                ([_mm512_setzero_si512(); LINE], _mm256_set1_epi32(filler as i32));
            for (lane, own) in rows.iter_mut().enumerate() {
                let mut halves = [filler; 2];
                for (half, own) in halves.iter_mut().enumerate() {
                    let (start, len) = row(half * LINE + lane);
                    let from = entries.wrapping_add(start + first).cast();
                    *own = _mm256_mask_loadu_epi32(*own, mask(len, first), from);
                }
                *own = _mm512_inserti64x4::<1>(_mm512_castsi256_si512(halves[0]), halves[1]);
            }
            turn::<1>(rows)
        }
    }

    /// The sums of eight rows of doubles, each added in its order.
    ///
    /// # Safety
    /// `ends` rise, and lie in `values`.
    #[inline(always)]
    pub unsafe fn sums(self, values: *const f64, ends: &[usize; LINE + 1], longest: usize) -> Sums {
        // SAFETY: the caller's promise.
        unsafe {
            let zero = _mm512_setzero_pd();
            let (mut sum, mut total, mut largest) = (zero, zero, zero);
            let mut smallest = _mm512_set1_pd(f64::INFINITY);
            let mut first = 0;
            while first < longest {
                let row = |lane: usize| (ends[lane], ends[lane + 1] - ends[lane]);
                for step in self.wide(values.cast(), row, first, 0) {
                    let value = _mm512_castsi512_pd(step);
                    let size = _mm512_abs_pd(value);
                    (sum, total) = (_mm512_add_pd(sum, value), _mm512_add_pd(total, size));
                    largest = _mm512_max_pd(largest, size);
                    let is_stored = _mm512_cmp_pd_mask::<_CMP_GT_OQ>(size, zero);
                    smallest = _mm512_mask_min_pd(smallest, is_stored, smallest, size);
                }
                first += LINE;
            }
            let [sum, total, largest, smallest] = bytemuck::cast([sum, total, largest, smallest]);
            Sums { sum, total, largest, smallest }
        }
    }

    /// The place of a column among up to 32, or 32.
    #[inline(always)]
    pub fn place(self, columns: &[u32], column: usize) -> usize {
        // SAFETY: `self` vouches for the instructions, and masked lanes are not read.
        unsafe {
            let (own, column) = (
                _bzhi_u32(u32::MAX, columns.len().min(32) as u32),
                _mm512_set1_epi32(column as i32),
            );
            let low = _mm512_maskz_loadu_epi32(own as u16, columns.as_ptr().cast());
            let mut found = u32::from(_mm512_cmpeq_epi32_mask(low, column));
            if columns.len() > 16 {
                let high =
                    _mm512_maskz_loadu_epi32((own >> 16) as u16, columns[16..].as_ptr().cast());
                found |= u32::from(_mm512_cmpeq_epi32_mask(high, column)) << 16;
            }
            (found & own).trailing_zeros() as usize
        }
    }
}

/// The lanes of a row from `first` on.
#[inline(always)]
unsafe fn mask(len: usize, first: usize) -> __mmask8 {
    // SAFETY: the caller has the instructions.
    unsafe {
        let steps = _mm512_add_epi64(
            _mm512_setr_epi64(0, 1, 2, 3, 4, 5, 6, 7),
            _mm512_set1_epi64(first as i64),
        );
        _mm512_cmplt_epu64_mask(steps, _mm512_set1_epi64(len as i64))
    }
}

/// Transposes eight vectors of eight entries of `WORDS` four-byte words, or two such squares side by side.
#[inline(always)]
unsafe fn turn<const WORDS: usize>(mut rows: [__m512i; LINE]) -> [__m512i; LINE] {
    // Each stage swaps the blocks off the diagonal of the squares whose sides are twice its distance.
    let orders = const {
        let mut orders = [[[0u32; 16]; 2]; 3];
        let mut at = 0;
        while at < 3 * 16 {
            let (stage, word) = (at / 16, at % 16);
            let bit = WORDS << stage;
            orders[stage][0][word] = if word & bit == 0 { word } else { 16 + (word ^ bit) } as u32;
            orders[stage][1][word] = if word & bit == 0 { word ^ bit } else { 16 + word } as u32;
            at += 1;
        }
        orders
    };
    for (stage, order) in orders.into_iter().enumerate() {
        let [upper, lower]: [__m512i; 2] = bytemuck::cast(order);
        for pair in 0..LINE / 2 {
            let i = (pair >> stage << (stage + 1)) + pair % (1 << stage);
            let (a, b) = (rows[i], rows[i + (1 << stage)]);
            // SAFETY: the caller has the instructions.
            unsafe {
                rows[i] = _mm512_permutex2var_epi32(a, upper, b);
                rows[i + (1 << stage)] = _mm512_permutex2var_epi32(a, lower, b);
            }
        }
    }
    rows
}
