//! The product of a padded slice in 512-bit vectors. It gives the bits of the portable form, whose
//! partial sums the compiler would join into one register and add to in turn.

use std::arch::x86_64::*;

use sparsum_matrix::Scalar;

use super::layout::NARROW_WORDS;
use super::shape::LANES;
use crate::simd::instructions::has_avx512;
use crate::simd::prefetch::{AHEAD, prefetch};

/// Proof that the processor has the instructions.
#[derive(Clone, Copy)]
pub struct Gather {
    /// Whether it gathers faster than it loads one by one.
    is_fast: bool,
}

impl Gather {
    /// Half precision marks Intel's cores from Sapphire Rapids on. Microcode has slowed the gathers
    /// of earlier ones, and AMD's were never quick.
    #[inline(always)]
    pub fn detect() -> Option<Self> {
        has_avx512().then_some(Self { is_fast: is_x86_feature_detected!("avx512fp16") })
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
            let steps = values.as_chunks::<LANES>().0.iter().zip(steps);
            if self.is_fast {
                for (values, words) in steps {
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
            } else {
                for (values, words) in steps {
                    prefetch(values, AHEAD / size_of::<T>());
                    prefetch(words, AHEAD / 4);
                    if size_of::<T>() == 4 {
                        let x = load_singles::<BITS>(words, x.as_ptr().cast());
                        let terms = _mm512_mul_ps(_mm512_loadu_ps(values.as_ptr().cast()), x);
                        singles = _mm512_add_ps(singles, terms);
                        continue;
                    }
                    prefetch(values, AHEAD / size_of::<T>() + LANES / 2);
                    for (first, sums) in [0, LANES / 2].into_iter().zip(&mut doubles) {
                        let x = load_doubles::<BITS>(words, first, x.as_ptr().cast());
                        let values = _mm512_loadu_pd(values[first..].as_ptr().cast());
                        *sums = _mm512_add_pd(*sums, _mm512_mul_pd(values, x));
                    }
                }
            }
            match size_of::<T>() {
                4 => (&raw const singles).cast::<[T; LANES]>().read(),
                _ => (&raw const doubles).cast::<[T; LANES]>().read(),
            }
        }
    }
}

/// The element of `x` for one lane of a step. Loads are what limits the product, so one fetches two indices.
/// Being volatile keeps the compiler from gather instructions.
///
/// # Safety
/// `words` are a step with indices of `BITS` bits, whose columns lie in `x`.
#[inline(always)]
unsafe fn load<E: Copy, const BITS: usize>(words: &[u32], lane: usize, x: *const E) -> E {
    // SAFETY: the caller's promise.
    unsafe {
        let (x, pair) = match BITS {
            32 => (x, words.as_ptr().add(lane & !1).cast::<u64>().read_unaligned()),
            _ => (x.add(words[LANES / 2] as usize), words[lane / 2].into()),
        };
        x.add(if lane % 2 == 1 { pair >> BITS } else { pair & ((1 << BITS) - 1) } as usize)
            .read_volatile()
    }
}

/// # Safety
/// As for [`load`].
#[inline(always)]
unsafe fn load_singles<const BITS: usize>(words: &[u32], x: *const f32) -> __m512 {
    let mut lanes = [0.0; LANES];
    for (lane, own) in lanes.iter_mut().enumerate() {
        // SAFETY: the caller's promise.
        *own = unsafe { load::<f32, BITS>(words, lane, x) };
    }
    bytemuck::cast(lanes)
}

/// # Safety
/// As for [`load`].
#[inline(always)]
unsafe fn load_doubles<const BITS: usize>(words: &[u32], first: usize, x: *const f64) -> __m512d {
    let mut lanes = [0.0; LANES / 2];
    for (lane, own) in (first..).zip(&mut lanes) {
        // SAFETY: the caller's promise.
        *own = unsafe { load::<f64, BITS>(words, lane, x) };
    }
    bytemuck::cast(lanes)
}
