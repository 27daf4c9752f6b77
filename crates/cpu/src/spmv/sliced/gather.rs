//! Loops over a slice by gather instructions. Each gives the bits of its portable form.

use std::arch::x86_64::*;

use bytemuck::Pod;
use sparsum_matrix::Scalar;

use super::layout::NARROW_WORDS;
use super::shape::LANES;
use crate::simd::instructions::has_avx512;
use crate::simd::prefetch::AHEAD;

/// Proof that the processor gathers faster than it loads one by one.
#[derive(Clone, Copy)]
pub struct FastGather(());

impl FastGather {
    /// Half precision marks Intel's cores from Sapphire Rapids on. Microcode has slowed the gathers
    /// of earlier ones, and AMD's were never quick.
    #[inline(always)]
    pub fn detect() -> Option<Self> {
        (is_x86_feature_detected!("avx512fp16") && has_avx512()).then_some(Self(()))
    }

    /// [`Lanes::step`](super::lanes::Lanes::step) for entries of four or eight bytes.
    #[inline(always)]
    pub fn step<E: Pod>(
        self,
        [starts, lengths]: [&[usize; LANES]; 2],
        entries: &[E],
        step: usize,
        filler: E,
    ) -> [E; LANES] {
        assert!(matches!(size_of::<E>(), 4 | 8));
        let (mut own, from) = ([filler; LANES], entries.as_ptr());
        // SAFETY: `self` vouches for the instructions, and the mask for the places.
        unsafe {
            let [step, len] =
                [_mm512_set1_epi64(step as i64), _mm512_set1_epi64(entries.len() as i64)];
            for half in [0, LANES / 2] {
                let lengths = _mm512_loadu_si512(lengths[half..].as_ptr().cast());
                let places =
                    _mm512_add_epi64(_mm512_loadu_si512(starts[half..].as_ptr().cast()), step);
                let mask = _mm512_mask_cmplt_epu64_mask(
                    _mm512_cmplt_epu64_mask(step, lengths),
                    places,
                    len,
                );
                let to = own[half..].as_mut_ptr();
                if size_of::<E>() == 4 {
                    let fillers = _mm256_loadu_si256(to.cast());
                    _mm256_storeu_si256(
                        to.cast(),
                        _mm512_mask_i64gather_epi32::<4>(fillers, mask, places, from.cast()),
                    );
                } else {
                    let fillers = _mm512_loadu_si512(to.cast());
                    _mm512_storeu_si512(
                        to.cast(),
                        _mm512_mask_i64gather_epi64::<8>(fillers, mask, places, from.cast()),
                    );
                }
            }
        }
        own
    }

    /// The product of a padded slice.
    ///
    /// # Safety
    /// `T` is real, and `words` are steps with indices of `BITS` bits, whose columns are below the
    /// length of `x`.
    #[inline(always)]
    pub unsafe fn multiply<T: Scalar, const BITS: usize>(
        self,
        values: &[T],
        words: &[u32],
        x: &[T],
    ) -> [T; LANES] {
        let steps = words.chunks_exact(if BITS == 32 { LANES } else { NARROW_WORDS });
        // SAFETY: `self` vouches for the instructions, and the caller for the rest. Columns have 31
        // bits, so they are valid as signed indices.
        unsafe {
            let (mut singles, mut doubles) = (_mm512_setzero_ps(), [_mm512_setzero_pd(); 2]);
            for (values, words) in values.as_chunks::<LANES>().0.iter().zip(steps) {
                // Not into the first cache, where they would push out `x`.
                _mm_prefetch::<_MM_HINT_T1>(values.as_ptr().wrapping_byte_add(AHEAD).cast());
                _mm_prefetch::<_MM_HINT_T1>(words.as_ptr().wrapping_byte_add(AHEAD).cast());
                let (x, columns) = if BITS == 32 {
                    (x.as_ptr(), _mm512_loadu_si512(words.as_ptr().cast()))
                } else {
                    let offsets = _mm256_loadu_si256(words.as_ptr().cast());
                    (x.as_ptr().add(words[LANES / 2] as usize), _mm512_cvtepu16_epi32(offsets))
                };
                if size_of::<T>() == 4 {
                    let x = _mm512_i32gather_ps::<4>(columns, x.cast());
                    let terms = _mm512_mul_ps(_mm512_loadu_ps(values.as_ptr().cast()), x);
                    singles = _mm512_add_ps(singles, terms);
                    continue;
                }
                let halves =
                    [_mm512_castsi512_si256(columns), _mm512_extracti64x4_epi64::<1>(columns)];
                for half in 0..2 {
                    let x = _mm512_i32gather_pd::<8>(halves[half], x.cast());
                    let values = _mm512_loadu_pd(values[half * LANES / 2..].as_ptr().cast());
                    doubles[half] = _mm512_add_pd(doubles[half], _mm512_mul_pd(values, x));
                }
            }
            match size_of::<T>() {
                4 => (&raw const singles).cast::<[T; LANES]>().read(),
                _ => (&raw const doubles).cast::<[T; LANES]>().read(),
            }
        }
    }
}
