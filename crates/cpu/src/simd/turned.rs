//! Reads short rows side by side: one load for each row, and a transposition in registers.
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
    /// From each start on, `entries` has eight more than `first`.
    #[inline(always)]
    pub unsafe fn wide(
        self,
        entries: *const u64,
        [starts, lengths]: [&[usize; LINE]; 2],
        first: usize,
        filler: u64,
    ) -> [__m512i; LINE] {
        // SAFETY: `self` vouches for the instructions, and the caller for the loads.
        unsafe {
            let filler = _mm512_set1_epi64(filler as i64);
            let mut rows = [filler; LINE];
            for (own, start) in rows.iter_mut().zip(starts) {
                *own = _mm512_loadu_si512(entries.add(start + first).cast());
            }
            let mut steps = turn::<2>(rows);
            let left = _mm512_sub_epi64(bytemuck::cast(*lengths), _mm512_set1_epi64(first as i64));
            for (step, own) in (0..).zip(&mut steps) {
                *own = _mm512_mask_mov_epi64(
                    filler,
                    _mm512_cmpgt_epi64_mask(left, _mm512_set1_epi64(step)),
                    *own,
                );
            }
            steps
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
        [starts, lengths]: [&[usize; 2 * LINE]; 2],
        first: usize,
        filler: u32,
    ) -> [__m512i; LINE] {
        // SAFETY: `self` vouches for the instructions, and the caller for the loads.
        unsafe {
            let filler = _mm512_set1_epi32(filler as i32);
            let mut rows = [filler; LINE];
            for (lane, own) in rows.iter_mut().enumerate() {
                let low = _mm256_loadu_si256(entries.add(starts[lane] + first).cast());
                let high = _mm256_loadu_si256(entries.add(starts[LINE + lane] + first).cast());
                *own = _mm512_inserti64x4::<1>(_mm512_castsi256_si512(low), high);
            }
            let (mut steps, mut left) = (turn::<1>(rows), [0; 2 * LINE]);
            // A row has at most as many entries as 31 bits count.
            for (left, len) in left.iter_mut().zip(lengths) {
                *left = len.wrapping_sub(first) as i32;
            }
            for (step, own) in (0..).zip(&mut steps) {
                *own = _mm512_mask_mov_epi32(
                    filler,
                    _mm512_cmpgt_epi32_mask(bytemuck::cast(left), _mm512_set1_epi32(step)),
                    *own,
                );
            }
            steps
        }
    }

    /// The sums of eight rows of doubles, each added in its order.
    ///
    /// # Safety
    /// From each start on, `values` has eight more than the `longest` of the lengths.
    #[inline(always)]
    pub unsafe fn sums(
        self,
        values: *const f64,
        rows: [&[usize; LINE]; 2],
        longest: usize,
    ) -> Sums {
        // SAFETY: the caller's promise.
        unsafe {
            let zero = _mm512_setzero_pd();
            let (mut sum, mut total, mut largest) = (zero, zero, zero);
            let mut smallest = _mm512_set1_pd(f64::INFINITY);
            let mut first = 0;
            while first < longest {
                for step in self.wide(values.cast(), rows, first, 0) {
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
