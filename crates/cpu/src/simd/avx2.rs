//! The product of blocks for processors that stop at AVX2. Its portable form is beside its caller.

use std::arch::x86_64::*;
use std::marker::PhantomData;

use sparsum_matrix::Scalar;

use super::LINE;
use super::instructions::has_avx2;

/// Proof that `T` is `f64`, and that the processor has the instructions.
#[derive(Clone, Copy)]
pub struct Avx2<T>(PhantomData<T>);

impl<T: Scalar> Avx2<T> {
    #[inline(always)]
    pub fn detect() -> Option<Self> {
        (size_of::<T>() == 8 && !T::IS_COMPLEX && has_avx2()).then_some(Self(PhantomData))
    }

    /// `block += left * right`, for rows of six.
    #[inline(always)]
    pub fn add_product<const H: usize, const G: usize, const W: usize>(
        self,
        left: &[[T; G]; H],
        right: [&[T; W]; G],
        block: &mut [[T; LINE]; H],
    ) {
        assert_eq!(W, 6);
        // SAFETY: `self` vouches for the type and the instructions, and four and two make a row.
        unsafe {
            let mut rows = [(_mm256_setzero_pd(), _mm_setzero_pd()); G];
            for k in 0..G {
                let from = right[k].as_ptr().cast::<f64>();
                rows[k] = (_mm256_loadu_pd(from), _mm_loadu_pd(from.add(4)));
            }
            for i in 0..H {
                let to = block[i].as_mut_ptr().cast::<f64>();
                let (mut front, mut back) = (_mm256_loadu_pd(to), _mm_loadu_pd(to.add(4)));
                for k in 0..G {
                    let factor = _mm256_set1_pd(left[i][k].re());
                    front = _mm256_fmadd_pd(factor, rows[k].0, front);
                    back = _mm_fmadd_pd(_mm256_castpd256_pd128(factor), rows[k].1, back);
                }
                _mm256_storeu_pd(to, front);
                _mm_storeu_pd(to.add(4), back);
            }
        }
    }
}
