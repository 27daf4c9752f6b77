//! The product of a frozen matrix and a vector.
//!
//! Traffic for each entry: its value, and 2 or 4 bytes of index (a quarter byte on diagonals).

use std::mem::MaybeUninit;
use std::ops::{Add, Mul};

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use sparsum_matrix::Scalar;
use wide::{f32x4, f64x2};

use super::layout::{Form, Window};
use super::{LANES, Sliced, WINDOW};
use crate::cpu::parallel::{AHEAD, prefetch, prefetch_all};

impl<T: Scalar> Sliced<T> {
    /// The products of the rows of one window.
    ///
    /// # Safety
    /// `x` has an element for each column of the matrix.
    #[inline(always)]
    pub(in crate::cpu) unsafe fn multiply_window(
        &self,
        index: usize,
        x: &[T],
        products: &mut [T; WINDOW],
    ) {
        let window = &self.layout.windows[index];
        let windows: &[Window] = &self.layout.windows;
        prefetch_all(windows.get(index + 1..index + 2).unwrap_or_default());
        let mut values = &self.values[window.first_value..];
        let mut words = &self.layout.words[window.first_word..];
        let mut sorted = MaybeUninit::uninit();
        let all =
            if window.order.is_some() { sorted.write([T::ZERO; WINDOW]) } else { &mut *products };
        for (slice, sums) in window.slices.iter().zip(all.as_chunks_mut().0) {
            let (own_values, own_words);
            (own_values, values) = values.split_at(slice.value_count());
            (own_words, words) = words.split_at(slice.word_count());
            // SAFETY: a layout holds only valid columns, and diagonals that fit.
            unsafe {
                match slice.form {
                    Form::Diagonals => *sums = along_diagonals(own_values, own_words, x),
                    Form::Padded => gathered::<T, 32>(own_values, own_words, x, sums),
                    Form::Narrow => gathered::<T, 16>(
                        own_values,
                        own_words,
                        &x[window.first_column as usize..],
                        sums,
                    ),
                    Form::Ragged => *sums = row_by_row(own_values, own_words, x),
                }
            }
        }
        if let Some(order) = &window.order {
            // SAFETY: a window with an order has written it above.
            let sorted = unsafe { sorted.assume_init_ref() };
            order.iter().zip(sorted).for_each(|(&row, &sum)| products[usize::from(row)] = sum);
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
/// Each index of `BITS` bits is below the length of `x`.
#[inline(always)]
unsafe fn gathered<T: Scalar, const BITS: usize>(
    values: &[T],
    words: &[u32],
    x: &[T],
    out: &mut [T; LANES],
) {
    // SAFETY: the caller's promise.
    unsafe {
        match size_of::<T>() {
            4 => gathered_in::<T, BITS, f32, f32x4, 4>(values, words, x, out),
            8 => gathered_in::<T, BITS, f64, f64x2, 2>(values, words, x, out),
            _ => gathered_in::<T, BITS, T, T, 1>(values, words, x, out),
        }
    }
}

/// Works in vectors `V` of `N` elements `E`, which is `T`. Left to itself, the compiler would load
/// the values one by one too. Loads are what limits this loop, so one fetches two indices.
///
/// # Safety
/// Each index of `BITS` bits is below the length of `x`.
#[inline(always)]
unsafe fn gathered_in<T: Scalar, const BITS: usize, E: Pod, V, const N: usize>(
    values: &[T],
    words: &[u32],
    x: &[T],
    out: &mut [T; LANES],
) where
    V: Pod + Add<Output = V> + Mul<Output = V>,
{
    let (values, x): (&[E], &[E]) = (cast_slice(values), cast_slice(x));
    let mut sums = [V::zeroed(); LANES];
    for (values, words) in
        values.as_chunks::<LANES>().0.iter().zip(words.chunks_exact(LANES * BITS / 32))
    {
        prefetch(values, AHEAD / size_of::<E>());
        prefetch(words, AHEAD / 4);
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
                x.as_ptr().add(column(N * group + lane) as usize).read_volatile()
            });
            sums[group] = sums[group] + read::<E, V>(&values[N * group..][..N]) * read::<E, V>(&x);
        }
    }
    // Stored as they are: one wide load from these narrow stores would stall.
    let groups = cast_slice_mut::<T, u8>(out).chunks_exact_mut(size_of::<V>());
    groups.zip(&sums).for_each(|(group, sum)| group.copy_from_slice(bytemuck::bytes_of(sum)));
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
