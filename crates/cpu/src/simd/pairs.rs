//! Measures short rows side by side on processors that stop at AVX2: two steps of four rows at a time.

use std::arch::x86_64::*;

use super::LINE;
use super::instructions::has_avx2;
use super::turned::Sums;

/// The doubles in a vector.
const FOUR: usize = LINE / 2;

/// Proof that the processor has the instructions.
#[derive(Clone, Copy)]
pub struct Pairs(());

impl Pairs {
    #[inline(always)]
    pub fn detect() -> Option<Self> {
        has_avx2().then_some(Self(()))
    }

    /// Two steps from `first` on of the rows in one group of four. A row that has ended gives zero.
    ///
    /// # Safety
    /// From each start on, `entries` has two more than `first`.
    #[inline(always)]
    unsafe fn steps(
        self,
        entries: *const f64,
        [starts, lengths]: [&[usize; LINE]; 2],
        group: usize,
        first: usize,
    ) -> [__m256d; 2] {
        let starts = starts.as_chunks::<FOUR>().0[group];
        let lengths: __m256i = bytemuck::cast(lengths.as_chunks::<FOUR>().0[group]);
        // SAFETY: `self` vouches for the instructions, and the caller for the loads.
        unsafe {
            let from = entries.add(first);
            let even = _mm256_loadu2_m128d(from.add(starts[2]), from.add(starts[0]));
            let odd = _mm256_loadu2_m128d(from.add(starts[3]), from.add(starts[1]));
            let mut steps = [_mm256_unpacklo_pd(even, odd), _mm256_unpackhi_pd(even, odd)];
            for (step, own) in (first as i64..).zip(&mut steps) {
                let goes_on = _mm256_cmpgt_epi64(lengths, _mm256_set1_epi64x(step));
                *own = _mm256_and_pd(*own, _mm256_castsi256_pd(goes_on));
            }
            steps
        }
    }

    /// The sums of eight rows of doubles, each added in its order.
    ///
    /// # Safety
    /// From each start on, `values` has one more than the `longest` of the lengths.
    #[inline(always)]
    pub unsafe fn sums(
        self,
        values: *const f64,
        rows: [&[usize; LINE]; 2],
        longest: usize,
    ) -> Sums {
        // SAFETY: the caller's promise.
        unsafe {
            let (zero, infinity) = (_mm256_setzero_pd(), _mm256_set1_pd(f64::INFINITY));
            let [mut sum, mut total, mut largest] = [[zero; 2]; 3];
            let (mut smallest, mut first) = ([infinity; 2], 0);
            while first < longest {
                for group in 0..2 {
                    for value in self.steps(values, rows, group, first) {
                        let size = _mm256_andnot_pd(_mm256_set1_pd(-0.0), value);
                        sum[group] = _mm256_add_pd(sum[group], value);
                        total[group] = _mm256_add_pd(total[group], size);
                        largest[group] = _mm256_max_pd(largest[group], size);
                        // All ones are no number, and the minimum then takes its second operand.
                        let stored = _mm256_or_pd(size, _mm256_cmp_pd::<_CMP_EQ_OQ>(size, zero));
                        smallest[group] = _mm256_min_pd(stored, smallest[group]);
                    }
                }
                first += 2;
            }
            let [sum, total, largest, smallest] = bytemuck::cast([sum, total, largest, smallest]);
            Sums { sum, total, largest, smallest }
        }
    }

    /// The place of a column among the first `len` of up to 32, or 32.
    ///
    /// # Safety
    /// `columns` has eight more than `len`.
    #[inline(always)]
    pub unsafe fn place(self, columns: *const u32, len: usize, column: usize) -> usize {
        // SAFETY: `self` vouches for the instructions, and the caller for the loads.
        unsafe {
            let (column, mut found, mut first) = (_mm256_set1_epi32(column as i32), 0, 0);
            while first < len {
                let same =
                    _mm256_cmpeq_epi32(_mm256_loadu_si256(columns.add(first).cast()), column);
                found |= (_mm256_movemask_ps(_mm256_castsi256_ps(same)) as u32) << first;
                first += LINE;
            }
            _bzhi_u32(found, len as u32).trailing_zeros() as usize
        }
    }
}
