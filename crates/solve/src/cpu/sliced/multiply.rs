//! The product of a frozen matrix and a vector.
//!
//! Traffic for each entry: its value, and 4 bytes of index (a quarter byte on diagonals).

use std::ops::Range;

use rayon::prelude::*;
use sparsum_matrix::Scalar;

use super::layout::{Form, Window};
use super::{LANES, Sliced, WINDOW};
use crate::cpu::parallel::vectorized;

impl<T: Scalar> Sliced<T> {
    /// Calls `finish(rows, (A x)[rows], y[rows])` for each window, and returns the sums of its
    /// results over fixed groups of windows.
    pub(in crate::cpu) fn multiply(
        &self,
        x: &[T],
        y: &mut [T],
        finish: impl Fn(Range<usize>, &[T], &mut [T]) -> T + Sync,
    ) -> Vec<T> {
        let layout = &*self.layout;
        assert_eq!((y.len(), x.len()), (layout.rows, layout.cols));
        let run = |(task, y): (usize, &mut [T])| {
            vectorized(
                #[inline(always)]
                || {
                    let mut products = [T::ZERO; WINDOW];
                    let mut sum = T::ZERO;
                    for (index, y) in (task * layout.task..).zip(y.chunks_mut(WINDOW)) {
                        // SAFETY: the window is this matrix's, and `x` has its width.
                        unsafe { self.multiply_window(&layout.windows[index], x, &mut products) };
                        sum += finish(
                            index * WINDOW..index * WINDOW + y.len(),
                            &products[..y.len()],
                            y,
                        );
                    }
                    sum
                },
            )
        };
        let rows = layout.task * WINDOW;
        if layout.rows <= rows {
            vec![run((0, y))]
        } else {
            y.par_chunks_mut(rows).enumerate().map(run).collect()
        }
    }

    /// # Safety
    /// `x` has an element for each column of the layout.
    #[inline(always)]
    unsafe fn multiply_window(&self, window: &Window, x: &[T], products: &mut [T; WINDOW]) {
        let mut values = &self.values[window.first_value..];
        let mut words = &self.layout.words[window.first_word..];
        for (position, slice) in window.slices.iter().enumerate() {
            let (own_values, own_words);
            (own_values, values) = values.split_at(slice.value_count());
            (own_words, words) = words.split_at(slice.word_count());
            // SAFETY: a layout holds only valid columns, and diagonals that fit.
            let sums = unsafe {
                match slice.form {
                    Form::Diagonals => along_diagonals(own_values, own_words, x),
                    Form::Padded => gathered(own_values, own_words, x),
                    Form::Ragged => row_by_row(own_values, own_words, x),
                }
            };
            match &window.order {
                None => products.as_chunks_mut().0[position] = sums,
                Some(order) => {
                    for (&row, sum) in order[position * LANES..].iter().zip(sums) {
                        products[usize::from(row)] = sum;
                    }
                }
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
        // SAFETY: the caller's promise.
        let x = unsafe { &*x.as_ptr().add(start as usize).cast::<[T; LANES]>() };
        for lane in 0..LANES {
            sums[lane] += values[lane] * x[lane];
        }
    }
    sums
}

/// # Safety
/// Each column is below the length of `x`.
#[inline(always)]
unsafe fn gathered<T: Scalar>(values: &[T], columns: &[u32], x: &[T]) -> [T; LANES] {
    let mut sums = [T::ZERO; LANES];
    for (values, columns) in
        values.as_chunks::<LANES>().0.iter().zip(columns.as_chunks::<LANES>().0)
    {
        for lane in 0..LANES {
            // SAFETY: the caller's promise.
            sums[lane] += values[lane] * unsafe { *x.get_unchecked(columns[lane] as usize) };
        }
    }
    sums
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
