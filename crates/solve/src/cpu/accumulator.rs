//! Sums the contributions to one sparse row, after Gustavson (1978), without branches.

use sparsum_matrix::{Scalar, memory};

/// A dense scratch row and the list of its columns in use, in the order of their first use.
pub struct Accumulator<T> {
    sums: Vec<T>,
    used: Vec<u8>,
    columns: Vec<u32>,
    len: usize,
    mask: usize,
}

impl<T: Scalar> Accumulator<T> {
    /// Scratch for rows whose columns differ by less than `span`.
    ///
    /// Columns wrap around in it, so a banded matrix needs little memory for each thread.
    pub fn new(span: usize) -> Self {
        let slots = span.next_power_of_two();
        Self {
            sums: memory::zeroed(slots),
            used: memory::zeroed(slots),
            columns: vec![0; slots + 1],
            len: 0,
            mask: slots - 1,
        }
    }

    /// The number of columns in use.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Adds to one column.
    #[inline(always)]
    pub fn add(&mut self, column: u32, value: T) {
        self.add_row(value, &[column], &[T::ONE]);
    }

    /// Adds a multiple of a sparse row.
    #[inline(always)]
    pub fn add_row(&mut self, factor: T, columns: &[u32], values: &[T]) {
        let (sums, used, list) =
            (self.sums.as_mut_ptr(), self.used.as_mut_ptr(), self.columns.as_mut_ptr());
        let (mut len, mask) = (self.len, self.mask);
        for (&column, &value) in columns.iter().zip(values) {
            let slot = column as usize & mask;
            // SAFETY: the mask keeps `slot` in range, and `len` counts slots in use.
            unsafe {
                *list.add(len) = column;
                len += usize::from(1 - *used.add(slot));
                *used.add(slot) = 1;
                *sums.add(slot) += factor * value;
            }
        }
        self.len = len;
    }

    /// Hands over each column's sum and leaves the accumulator empty.
    #[inline(always)]
    pub fn drain(&mut self, mut take: impl FnMut(u32, T)) {
        for &column in &self.columns[..std::mem::take(&mut self.len)] {
            let slot = column as usize & self.mask;
            self.used[slot] = 0;
            take(column, std::mem::replace(&mut self.sums[slot], T::ZERO));
        }
    }
}
