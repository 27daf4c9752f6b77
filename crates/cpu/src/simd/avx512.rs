//! Loops over short rows of doubles that need masks and compression, which the compiler does not
//! find by itself. Each has a portable form beside its caller.

use std::arch::x86_64::*;
use std::marker::PhantomData;

use sparsum_matrix::Scalar;

use super::LINE;
use super::instructions::has_avx512;
use crate::rows::buffer::RowBuffer;
use crate::rows::trimming::{NUDGE, SCRAMBLE, sparsification, stretch_to};

/// Proof that `T` is `f64`, and that the processor has the instructions.
#[derive(Clone, Copy)]
pub struct Avx512<T>(PhantomData<T>);

/// The columns and values of a row.
type Row<'a, T> = (&'a [u32], &'a [T]);
/// A mask, and eight columns and values.
type Part = (__mmask8, __m256i, __m512d);

impl<T: Scalar> Avx512<T> {
    #[inline(always)]
    pub fn detect() -> Option<Self> {
        (size_of::<T>() == 8 && !T::IS_COMPLEX && has_avx512()).then_some(Self(PhantomData))
    }

    /// Appends the `most` largest entries of `factor * row`, stretched to the row's sum. Tells whether
    /// the row was short enough for that.
    #[inline(always)]
    pub fn push_largest(
        self,
        row: Row<'_, T>,
        factor: T,
        most: usize,
        out: &mut RowBuffer<T>,
    ) -> bool {
        assert_eq!(row.0.len(), row.1.len());
        // SAFETY: `self` vouches for the type and the instructions, and each case fits its lanes.
        unsafe {
            match row.0.len() {
                len if len <= most.min(8) => {
                    let (_, columns, values) = load(row, 0);
                    out.push_written(
                        8,
                        #[inline(always)]
                        |to_columns, to_values| {
                            _mm256_storeu_si256(to_columns.cast(), columns);
                            _mm512_storeu_pd(
                                to_values.cast(),
                                _mm512_mul_pd(values, _mm512_set1_pd(factor.re())),
                            );
                            len
                        },
                    );
                }
                ..=8 => push_largest_of::<T, 1>(row, factor, most, out),
                9..=16 => push_largest_of::<T, 2>(row, factor, most, out),
                _ => return false,
            }
        }
        true
    }

    /// `block += left * right`, for rows of at most eight.
    #[inline(always)]
    pub fn add_product<const H: usize, const G: usize, const W: usize>(
        self,
        left: &[[T; G]; H],
        right: [&[T; W]; G],
        block: &mut [[T; LINE]; H],
    ) {
        let mask = const { u8::MAX >> (8 - W) };
        // SAFETY: `self` vouches for the type and the instructions, and the mask covers one row.
        unsafe {
            let mut rows = [_mm512_setzero_pd(); G];
            for k in 0..G {
                rows[k] = _mm512_maskz_loadu_pd(mask, right[k].as_ptr().cast());
            }
            for i in 0..H {
                let mut sums = _mm512_loadu_pd(block[i].as_ptr().cast());
                for k in 0..G {
                    sums = _mm512_fmadd_pd(_mm512_set1_pd(left[i][k].re()), rows[k], sums);
                }
                _mm512_storeu_pd(block[i].as_mut_ptr().cast(), sums);
            }
        }
    }

    /// Appends a row, [sparsified](sparsum_backend::Algebra::sparsify).
    #[inline(always)]
    pub fn push_sparsified(
        self,
        row: Row<'_, T>,
        diagonal: u32,
        share: f64,
        out: &mut RowBuffer<T>,
    ) {
        assert_eq!(row.0.len(), row.1.len());
        // SAFETY: `self` vouches for the type and the instructions, and there is room for eight more.
        unsafe {
            let (diagonal, zero) = (_mm256_set1_epi32(diagonal as i32), _mm512_setzero_pd());
            let (mut largest, mut total, mut kept) = (zero, zero, zero);
            for first in (0..row.0.len()).step_by(8) {
                let (_, columns, values) = load(row, first);
                let others =
                    _mm512_maskz_mov_pd(_mm256_cmpneq_epi32_mask(columns, diagonal), values);
                (largest, total) =
                    (_mm512_max_pd(largest, _mm512_abs_pd(others)), _mm512_add_pd(total, others));
            }
            let bar = share * _mm512_reduce_max_pd(largest);
            for first in (0..row.0.len()).step_by(8) {
                let (_, columns, values) = load(row, first);
                let large = _mm512_mask_cmp_pd_mask::<_CMP_GE_OQ>(
                    _mm256_cmpneq_epi32_mask(columns, diagonal),
                    _mm512_abs_pd(values),
                    _mm512_set1_pd(bar),
                );
                kept = _mm512_mask_add_pd(kept, large, kept, values);
            }
            let (bar, stretch) =
                sparsification(bar, _mm512_reduce_add_pd(total), _mm512_reduce_add_pd(kept));
            out.push_written(
                row.0.len() + 8,
                #[inline(always)]
                |to_columns, to_values| {
                    let mut len = 0;
                    for first in (0..row.0.len()).step_by(8) {
                        let (mask, columns, values) = load(row, first);
                        let is_other = _mm256_cmpneq_epi32_mask(columns, diagonal);
                        let small = _mm512_mask_cmp_pd_mask::<_CMP_LT_OQ>(
                            is_other,
                            _mm512_abs_pd(values),
                            _mm512_set1_pd(bar),
                        );
                        let values =
                            _mm512_mask_mul_pd(values, is_other, values, _mm512_set1_pd(stretch));
                        len = store((to_columns, to_values), len, (mask & !small, columns, values));
                    }
                    len
                },
            );
        }
    }
}

/// Up to eight entries of a row from `first` on, with their mask. The other lanes are zero.
///
/// # Safety
/// An [`Avx512<T>`] exists, and the row has as many values as columns.
#[inline(always)]
unsafe fn load<T>((columns, values): Row<'_, T>, first: usize) -> Part {
    // SAFETY: masked lanes are not read.
    unsafe {
        let mask = _bzhi_u32(0xff, columns.len().saturating_sub(first).min(8) as u32) as u8;
        (
            mask,
            _mm256_maskz_loadu_epi32(mask, columns.as_ptr().wrapping_add(first).cast()),
            _mm512_maskz_loadu_pd(mask, values.as_ptr().wrapping_add(first).cast()),
        )
    }
}

/// Writes the lanes of a mask behind `len` entries, and returns the new length.
///
/// # Safety
/// An [`Avx512<T>`] exists, and there is room for eight more.
#[inline(always)]
unsafe fn store<T>((columns, values): (*mut u32, *mut T), len: usize, own: Part) -> usize {
    // SAFETY: the caller's promise.
    unsafe {
        _mm256_storeu_si256(columns.add(len).cast(), _mm256_maskz_compress_epi32(own.0, own.1));
        _mm512_storeu_pd(values.add(len).cast(), _mm512_maskz_compress_pd(own.0, own.2));
    }
    len + own.0.count_ones() as usize
}

/// Ranks each entry by counting those above it.
///
/// # Safety
/// As for [`load`], and the row has at most `8 * N` entries.
#[inline(always)]
unsafe fn push_largest_of<T: Scalar, const N: usize>(
    row: Row<'_, T>,
    factor: T,
    most: usize,
    out: &mut RowBuffer<T>,
) {
    // SAFETY: the caller's promise.
    unsafe {
        let mut parts = [(0, _mm256_setzero_si256(), _mm512_setzero_pd()); N];
        let mut ranks = [_mm512_setzero_si512(); N];
        for k in 0..N {
            let (mask, columns, values) = load(row, 8 * k);
            let values = _mm512_mul_pd(values, _mm512_set1_pd(factor.re()));
            let size =
                _mm512_castpd_si512(_mm512_mul_pd(_mm512_abs_pd(values), _mm512_set1_pd(NUDGE)));
            let hash = _mm512_cvtepu32_epi64(_mm256_mullo_epi32(
                columns,
                _mm256_set1_epi32(SCRAMBLE as i32),
            ));
            ranks[k] = _mm512_maskz_or_epi64(
                mask,
                _mm512_slli_epi64::<32>(_mm512_srli_epi64::<44>(size)),
                hash,
            );
            parts[k] = (mask, columns, values);
        }
        let mut above = [_mm512_setzero_si512(); N];
        for mut other in ranks {
            for _ in 0..8 {
                for k in 0..N {
                    // The sign of the difference counts one.
                    above[k] = _mm512_add_epi64(
                        above[k],
                        _mm512_srli_epi64::<63>(_mm512_sub_epi64(ranks[k], other)),
                    );
                }
                other = _mm512_alignr_epi64::<1>(other, other);
            }
        }
        let (mut total, mut rest) = (_mm512_setzero_pd(), _mm512_setzero_pd());
        for k in 0..N {
            parts[k].0 =
                _mm512_mask_cmplt_epi64_mask(parts[k].0, above[k], _mm512_set1_epi64(most as i64));
            (total, rest) = (
                _mm512_add_pd(total, parts[k].2),
                _mm512_mask_add_pd(rest, parts[k].0, rest, parts[k].2),
            );
        }
        let (total, rest) = (_mm512_reduce_add_pd(total), _mm512_reduce_add_pd(rest));
        let stretch = _mm512_set1_pd(stretch_to(total, rest));
        out.push_written(
            8 * N,
            #[inline(always)]
            |columns, values| {
                let mut len = 0;
                for (mask, own_columns, own) in parts {
                    len = store(
                        (columns, values),
                        len,
                        (mask, own_columns, _mm512_mul_pd(own, stretch)),
                    );
                }
                len
            },
        );
    }
}
