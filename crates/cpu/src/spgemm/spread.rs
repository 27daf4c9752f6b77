//! Sums a row of many terms in a dense vector, in one pass. It gives the bits and the order of
//! [`RowSum`](super::accumulator::RowSum).
//!
//! A column that has no sum holds a negative zero, which adds like any zero and which no sum gives.

use sparsum_matrix::{Scalar, memory};

use crate::rows::buffer::RowBuffer;

/// Each thread has a vector of its own, which must stay small.
const MOST_COLUMNS: usize = 1 << 21;
const WORD: usize = u64::BITS as usize;

pub struct Spread<T> {
    /// Made at its first use.
    sums: Vec<T>,
    /// A power of two, so that a mask keeps an index inside.
    len: usize,
    /// A bit for each term that is the first in its column. A list of those would make every load wait for the last one.
    firsts: Vec<u64>,
}

impl<T: Scalar> Spread<T> {
    pub fn new(cols: usize) -> Option<Self> {
        let len = cols.next_power_of_two();
        (len <= MOST_COLUMNS).then_some(Self { sums: Vec::new(), len, firsts: Vec::new() })
    }

    /// Appends a row for the terms up to each of the ends.
    #[inline(never)]
    pub fn push_rows(
        &mut self,
        (columns, values): (&[u32], &[T]),
        ends: &[usize],
        out: &mut RowBuffer<T>,
    ) {
        if self.sums.is_empty() {
            self.sums = memory::filled(-T::ZERO, self.len);
        }
        let (sums, mask, mut start) = (self.sums.as_mut_ptr(), self.len - 1, 0);
        // SAFETY: the mask keeps the index in range, and no two references live at once.
        let sum_of = |column: u32| unsafe { &mut *sums.add(column as usize & mask) };
        for &end in ends {
            let (columns, values) = (&columns[start..end], &values[start..end]);
            self.firsts.clear();
            for (columns, values) in columns.chunks(WORD).zip(values.chunks(WORD)) {
                let mut bits = 0u64;
                for (&column, &value) in columns.iter().zip(values) {
                    let sum = sum_of(column);
                    bits = 2 * bits + u64::from(sum.re().to_bits() == (-0f64).to_bits());
                    // Adding zero turns a negative one into a positive one.
                    *sum += value + T::ZERO;
                }
                self.firsts.push(bits.reverse_bits() >> (WORD - columns.len()));
            }
            // SAFETY: each bit stands for a term, and one entry is written for it.
            unsafe {
                out.push_written(columns.len(), |to_columns, to_values| {
                    let mut len = 0;
                    for (columns, mut bits) in columns.chunks(WORD).zip(self.firsts.iter().copied())
                    {
                        while bits != 0 {
                            let column = *columns.get_unchecked(bits.trailing_zeros() as usize);
                            to_columns.add(len).write(column);
                            to_values.add(len).write(std::mem::replace(sum_of(column), -T::ZERO));
                            (bits, len) = (bits & (bits - 1), len + 1);
                        }
                    }
                    len
                });
            }
            start = end;
        }
    }
}
