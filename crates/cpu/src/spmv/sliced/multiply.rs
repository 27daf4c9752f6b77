//! The product of a sliced matrix and a vector.
//!
//! Traffic for each entry: its value, and 2¼ or 4 bytes of index (a quarter byte on diagonals).

use std::mem::MaybeUninit;
use std::ops::{Add, Mul};

use bytemuck::{Pod, cast_slice};
use sparsum_matrix::Scalar;
use wide::{f32x4, f64x2};

use super::Sliced;
use super::layout::{Form, NARROW_WORDS};
use super::shape::{LANES, SLICES, WINDOW};
use crate::simd::prefetch::{AHEAD, prefetch, prefetch_whole};

impl<T: Scalar> Sliced<T> {
    /// The products of as many rows of one window as there is room for.
    ///
    /// # Safety
    /// `x` has an element for each column of the matrix.
    #[inline(always)]
    pub(crate) unsafe fn multiply_into(&self, index: usize, x: &[T], products: &mut [T]) {
        // SAFETY: the caller's promise.
        unsafe {
            self.multiply_window(
                index,
                x,
                #[inline(always)]
                |first, sums| {
                    let rest = products.get_mut(first..).unwrap_or_default();
                    match rest.first_chunk_mut() {
                        Some(own) => *own = *sums,
                        None => rest.copy_from_slice(&sums[..rest.len()]),
                    }
                },
            )
        }
    }

    /// Calls `finish(first row in the window, products)` for each slice of one window, in order.
    ///
    /// # Safety
    /// `x` has an element for each column of the matrix.
    #[inline(always)]
    pub(crate) unsafe fn multiply_window(
        &self,
        index: usize,
        x: &[T],
        mut finish: impl FnMut(usize, &[T; LANES]),
    ) {
        let window = &self.layout.windows[index];
        prefetch_whole(&self.layout.windows, index + 1);
        let mut values = &self.values[window.first_value..];
        let mut words = &self.layout.words[window.first_word..];
        let mut unsorted = [const { MaybeUninit::<T>::uninit() }; WINDOW];
        for (position, slice) in window.slices.iter().enumerate() {
            let (own_values, own_words);
            (own_values, values) = values.split_at(slice.value_count());
            (own_words, words) = words.split_at(slice.word_count());
            // SAFETY: a layout holds only valid columns, and diagonals that fit.
            let sums = unsafe {
                match slice.form {
                    Form::Diagonals => along_diagonals(own_values, own_words, x),
                    Form::Padded => gathered::<T, 32>(own_values, own_words, x),
                    Form::Narrow => gathered::<T, 16>(own_values, own_words, x),
                    Form::Ragged => row_by_row(own_values, own_words, x),
                }
            };
            match &window.order {
                None => finish(position * LANES, &sums),
                Some(order) => {
                    let rows = order.as_chunks::<LANES>().0[position].iter();
                    rows.zip(sums)
                        .for_each(|(&row, sum)| _ = unsorted[usize::from(row)].write(sum));
                }
            }
        }
        if window.order.is_some() {
            // SAFETY: an order names each row once.
            let all = unsafe { &*unsorted.as_ptr().cast::<[[T; LANES]; SLICES]>() };
            for (position, sums) in all.iter().enumerate() {
                finish(position * LANES, sums);
            }
        }
    }
}

/// # Safety
/// Each start plus [`LANES`] is at most the length of `x`.
#[inline(always)]
unsafe fn along_diagonals<T: Scalar>(values: &[T], starts: &[u32], x: &[T]) -> [T; LANES] {
    let mut sums = [T::ZERO; LANES];
    for (values, &start) in values.as_chunks::<LANES>().0.iter().zip(starts) {
        prefetch(values, AHEAD / size_of::<T>());
        // SAFETY: the caller's promise.
        let x = unsafe { &*x.as_ptr().add(start as usize).cast::<[T; LANES]>() };
        for lane in 0..LANES {
            sums[lane] += values[lane] * x[lane];
        }
    }
    sums
}

/// # Safety
/// `words` are steps with indices of `BITS` bits, whose columns are below the length of `x`.
#[inline(always)]
unsafe fn gathered<T: Scalar, const BITS: usize>(
    values: &[T],
    words: &[u32],
    x: &[T],
) -> [T; LANES] {
    // SAFETY: the caller's promise.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        if !T::IS_COMPLEX
            && let Some(gather) = super::gather::Gather::detect()
        {
            return gather.multiply::<T, BITS>(values, words, x);
        }
        match size_of::<T>() {
            4 => gathered_in::<T, BITS, f32, f32x4, 4>(values, words, x),
            8 => gathered_in::<T, BITS, f64, f64x2, 2>(values, words, x),
            _ => gathered_in::<T, BITS, T, T, 1>(values, words, x),
        }
    }
}

/// Works in vectors `V` of `N` elements `E`, which is `T`. Left to itself, the compiler would load
/// the values one by one too. Loads are what limits this loop, so one fetches two indices.
///
/// # Safety
/// `words` are steps with indices of `BITS` bits, whose columns are below the length of `x`.
#[inline(always)]
unsafe fn gathered_in<T: Scalar, const BITS: usize, E: Pod, V, const N: usize>(
    values: &[T],
    words: &[u32],
    x: &[T],
) -> [T; LANES]
where
    V: Pod + Add<Output = V> + Mul<Output = V>,
{
    let (values, x): (&[E], &[E]) = (cast_slice(values), cast_slice(x));
    let mut sums = [V::zeroed(); LANES];
    for (values, words) in values
        .as_chunks::<LANES>()
        .0
        .iter()
        .zip(words.chunks_exact(if BITS == 32 { LANES } else { NARROW_WORDS }))
    {
        prefetch(values, AHEAD / size_of::<E>());
        prefetch(words, AHEAD / 4);
        let x = x.as_ptr().wrapping_add(if BITS == 32 { 0 } else { words[LANES / 2] as usize });
        let column = |lane: usize| {
            let pair = if BITS == 32 {
                read(&words[lane & !1..][..2])
            } else {
                u64::from(words[lane / 2])
            };
            let is_high = (lane % 2 == 1) == cfg!(target_endian = "little");
            if is_high { pair >> BITS } else { pair & ((1 << BITS) - 1) }
        };
        for group in 0..LANES / N {
            // A volatile read keeps the compiler from gather instructions, which on many
            // processors are slower than separate loads.
            // SAFETY: the caller's promise.
            let x: [E; N] = std::array::from_fn(|lane| unsafe {
                x.add(column(N * group + lane) as usize).read_volatile()
            });
            sums[group] = sums[group] + read::<E, V>(&values[N * group..][..N]) * read::<E, V>(&x);
        }
    }
    read(&sums[..LANES / N])
}

#[inline(always)]
fn read<From: Pod, To: Pod>(from: &[From]) -> To {
    bytemuck::pod_read_unaligned(cast_slice(from))
}

#[inline(always)]
fn row_by_row<T: Scalar>(values: &[T], words: &[u32], x: &[T]) -> [T; LANES] {
    let (lengths, columns) = words.split_at(LANES);
    let mut entries = values.iter().zip(columns);
    std::array::from_fn(|lane| {
        let row = entries.by_ref().take(lengths[lane] as usize);
        row.fold(T::ZERO, |sum, (&value, &column)| sum + value * x[column as usize])
    })
}
