//! ILUT: Gaussian elimination that keeps the largest entries of each row.
//! Saad, "ILUT: a dual threshold incomplete LU factorization", 1994.

use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;

use sparsum_graph::{NONE, check_input};
use sparsum_matrix::{Csr, Scalar, memory};

use super::factors::{Incomplete, Triangle, reciprocal};
use crate::Error;

/// A pivot below this share of the mean modulus in its row is replaced.
pub const TINY_PIVOT: f64 = 1e-12;
/// The least share that a replaced pivot has.
pub const REPLACED_PIVOT: f64 = 1e-4;
/// Entries this much larger than the row show that the factors are growing without bound.
const GROWTH_LIMIT: f64 = 1e30;

pub fn by_threshold<T: Scalar>(a: &Csr<T>, fill: f64, tau: f64) -> Result<Incomplete<T>, Error> {
    check_input(a)?;
    let n = a.rows();
    let mut lower = Triangle::with_capacity(a.entries());
    let mut upper = Triangle::<T>::with_capacity(a.entries());
    let mut inverse_diagonal: Vec<T> = memory::with_capacity(n);
    let mut work = WorkRow::new(n);
    let mut kept: Vec<(u32, T)> = Vec::new();
    for row in 0..n {
        let total: f64 = a.row(row).map(|(_, value)| value.modulus()).sum();
        let mean = if total > 0.0 { total / a.span(row).len() as f64 } else { 1.0 };
        let tolerance = tau * mean;
        // A side that is empty in `a` counts as one entry, or it could never take any fill.
        let quota = |side| {
            let count = a.row(row).filter(|(j, _)| j.cmp(&row) == side).count();
            (fill * count.max(1) as f64) as usize
        };
        work.start(row);
        a.row(row).for_each(|(j, value)| work.add(j, value));

        // Entries of L are judged before division by their pivots, in the units of this row.
        kept.clear();
        let (lower_quota, mut cutoff) = (quota(Ordering::Less), tolerance);
        while let Some(Reverse(k)) = work.left.pop() {
            let value = work.values[k as usize];
            if value.modulus() > GROWTH_LIMIT * mean {
                return Err(Error::Overflow);
            }
            if value.modulus() > cutoff {
                kept.push((k, value));
                if kept.len() / 2 > lower_quota {
                    // Entries that can no longer be kept are not worth the fill that they cause.
                    keep_largest(&mut kept, lower_quota);
                    cutoff = kept.iter().map(|(_, v)| v.modulus()).fold(f64::INFINITY, f64::min);
                }
                let multiplier = -value * inverse_diagonal[k as usize];
                upper.row(k as usize).for_each(|(j, u)| work.add(j, multiplier * u));
            }
        }
        keep_largest(&mut kept, lower_quota);
        lower.push_row(kept.iter().map(|&(k, value)| (k, value * inverse_diagonal[k as usize])));

        kept.clear();
        let right = work.right.iter().map(|&j| (j, work.values[j as usize]));
        kept.extend(right.filter(|(_, value)| value.modulus() > tolerance));
        keep_largest(&mut kept, quota(Ordering::Greater));
        upper.push_row(kept.iter().copied());

        let mut pivot = work.values[row];
        if pivot.modulus() < TINY_PIVOT * mean {
            pivot = T::from_real(tolerance.max(REPLACED_PIVOT * mean).copysign(pivot.re()));
        }
        let inverse = reciprocal(pivot);
        if !inverse.is_finite() {
            return Err(Error::Overflow);
        }
        inverse_diagonal.push(inverse);
    }
    Ok(Incomplete { lower: lower.finish()?, upper: upper.finish()?, inverse_diagonal })
}

/// Leaves the `quota` largest entries, sorted by column.
pub fn keep_largest<T: Scalar>(entries: &mut Vec<(u32, T)>, quota: usize) {
    if entries.len() > quota {
        entries.select_nth_unstable_by_key(quota, |&(j, v)| (Reverse(v.modulus().to_bits()), j));
        entries.truncate(quota);
    }
    entries.sort_unstable_by_key(|&(column, _)| column);
}

/// The row being eliminated, spread over a dense array.
struct WorkRow<T> {
    row: u32,
    values: Vec<T>,
    /// The row for which each value was last set.
    owner: Vec<u32>,
    left: BinaryHeap<Reverse<u32>>,
    right: Vec<u32>,
}

impl<T: Scalar> WorkRow<T> {
    fn new(n: usize) -> Self {
        let (values, owner) = (memory::zeroed(n), memory::filled(NONE, n));
        Self { row: 0, values, owner, left: BinaryHeap::new(), right: Vec::new() }
    }

    fn start(&mut self, row: usize) {
        self.row = row as u32;
        (self.values[row], self.owner[row]) = (T::ZERO, self.row);
        self.right.clear();
    }

    #[inline]
    fn add(&mut self, column: usize, value: T) {
        if self.owner[column] == self.row {
            self.values[column] += value;
            return;
        }
        (self.values[column], self.owner[column]) = (value, self.row);
        if column < self.row as usize {
            self.left.push(Reverse(column as u32));
        } else {
            self.right.push(column as u32);
        }
    }
}
