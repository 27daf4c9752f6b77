//! Sums the contributions to sparse rows, after Gustavson (1978), without branches.

use std::ops::Range;

use sparsum_matrix::{Csr, Scalar, memory};

use super::parallel::prefetch_row;

/// A dense scratch row and the list of its columns in use, in the order of their first use.
///
/// It sums `N` rows with one pattern at once, which shares all the index work among them.
pub struct Accumulator<T, const N: usize = 1> {
    sums: Vec<T>,
    used: Vec<u8>,
    columns: Vec<u32>,
    len: usize,
    mask: usize,
    pending: Vec<(Range<usize>, [T; N])>,
}

impl<T: Scalar, const N: usize> Accumulator<T, N> {
    /// Scratch for rows whose columns differ by less than `span`.
    ///
    /// Columns wrap around in it, so a banded matrix needs little memory for each thread.
    pub fn new(span: usize) -> Self {
        let slots = span.next_power_of_two();
        Self {
            sums: memory::zeroed(slots * N),
            used: memory::zeroed(slots),
            columns: vec![0; slots + 5],
            len: 0,
            mask: slots - 1,
            pending: Vec::new(),
        }
    }

    /// Adds to one column.
    #[inline(always)]
    pub fn add(&mut self, column: u32, values: [T; N]) {
        self.add_distinct(values, [column], [T::ONE]);
    }

    /// Adds multiples of one row of `a`.
    #[inline(always)]
    pub fn add_row(&mut self, factors: [T; N], a: &Csr<T>, row: usize) {
        let span = a.span(row);
        self.add_entries(factors, &a.columns()[span.clone()], &a.values()[span]);
    }

    /// Adds multiples of many rows of `a`. All are requested from memory before the first is
    /// used, since waiting for them one by one would take most of the time.
    #[inline(always)]
    pub fn add_rows(&mut self, a: &Csr<T>, terms: impl Iterator<Item = (usize, [T; N])>) {
        let mut pending = std::mem::take(&mut self.pending);
        pending.clear();
        pending.extend(terms.map(|(row, factors)| (prefetch_row(a, row), factors)));
        for (span, factors) in &pending {
            self.add_entries(*factors, &a.columns()[span.clone()], &a.values()[span.clone()]);
        }
        self.pending = pending;
    }

    #[inline(always)]
    fn add_entries(&mut self, factors: [T; N], mut columns: &[u32], mut values: &[T]) {
        while N == 1
            && let Some((four_columns, rest)) = columns.split_first_chunk::<4>()
            && let Some((four_values, more)) = values.split_first_chunk::<4>()
        {
            self.add_distinct(factors, *four_columns, *four_values);
            (columns, values) = (rest, more);
        }
        for (&column, &value) in columns.iter().zip(values) {
            self.add_distinct(factors, [column], [value]);
        }
    }

    /// Loads for all of some different columns before it stores any, so that no load waits to learn
    /// where a store goes.
    #[inline(always)]
    fn add_distinct<const K: usize>(&mut self, factors: [T; N], columns: [u32; K], values: [T; K]) {
        let (sums, used) = (self.sums.as_mut_ptr().cast::<[T; N]>(), self.used.as_mut_ptr());
        let (list, mask, mut len) = (self.columns.as_mut_ptr(), self.mask, self.len);
        let slots = columns.map(|column| column as usize & mask);
        // SAFETY: the mask keeps the slots in range, and `len` is clamped to the list.
        unsafe {
            let (old, was_used) =
                (slots.map(|slot| *sums.add(slot)), slots.map(|slot| *used.add(slot)));
            for k in 0..K {
                *sums.add(slots[k]) =
                    std::array::from_fn(|lane| old[k][lane] + factors[lane] * values[k]);
                *used.add(slots[k]) = 1;
                *list.add(len) = columns[k];
                len += usize::from(1 - was_used[k]);
            }
        }
        self.len = len.min(mask + 1);
    }

    /// Each column with its sums. Running through them all leaves the accumulator empty.
    #[inline(always)]
    pub fn drain(&mut self) -> impl ExactSizeIterator<Item = (u32, [T; N])> + '_ {
        let (sums, used, mask) =
            (self.sums.as_chunks_mut::<N>().0, self.used.as_mut_slice(), self.mask);
        let columns = self.columns[..self.len].iter();
        self.len = 0;
        columns.map(move |&column| {
            let slot = column as usize & mask;
            used[slot] = 0;
            (column, std::mem::replace(&mut sums[slot], [T::ZERO; N]))
        })
    }
}
