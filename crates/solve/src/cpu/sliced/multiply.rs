//! The product of a frozen matrix and a vector.
//!
//! Traffic for each entry: its value, and 4 bytes of index (a quarter byte on diagonals).

use sparsum_matrix::Scalar;

use super::layout::Form;
use super::{LANES, Sliced, WINDOW};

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
            // A volatile read keeps the compiler from gather instructions, which on many
            // processors are slower than separate loads.
            // SAFETY: the caller's promise.
            sums[lane] +=
                values[lane] * unsafe { x.as_ptr().add(columns[lane] as usize).read_volatile() };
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
