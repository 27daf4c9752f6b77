//! ILUT that keeps the largest blocks of each row.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use sparsum_graph::NONE;
use sparsum_matrix::Scalar;

use super::block;
use super::factors::Factors;
use super::matrix::BlockMatrix;
use crate::Error;
use crate::incomplete::threshold::{REPLACED_PIVOT, TINY_PIVOT, keep_largest};

pub fn eliminate<T: Scalar>(a: &BlockMatrix<T>, fill: f64, tau: f64) -> Result<Factors<T>, Error> {
    let (mut factors, size) = (Factors::for_matrix(a), a.size);
    let (mut work, mut multiplier) = (WorkRow::new(a), vec![T::ZERO; size * size]);
    for row in 0..a.rows() {
        let total: f64 = a.row(row).map(|(_, entry)| block::norm(entry)).sum();
        let mean = if total > 0.0 { total / a.span(row).len() as f64 } else { 1.0 };
        let left = a.columns(row).partition_point(|&j| (j as usize) < row);
        let [lower_quota, upper_quota] =
            [left, a.span(row).len() - left - 1].map(|count| (fill * count.max(1) as f64) as usize);
        work.start(row);
        a.row(row).for_each(|(j, entry)| work.block(j).copy_from_slice(entry));

        // BlockMatrix of L are judged before division by their pivots, in the units of this row.
        let mut kept = Vec::new();
        while let Some(Reverse(k)) = work.left.pop() {
            let norm = block::norm(work.block(k as usize));
            if norm > tau * mean {
                kept.push((k, norm));
                factors.divide(&mut multiplier, work.block(k as usize), k as usize);
                for (j, entry) in factors.upper.row(k as usize) {
                    block::subtract_product(size, work.block(j), &multiplier, entry);
                }
            }
        }
        keep_largest(&mut kept, lower_quota);
        let right = work.columns.iter().zip(work.values.chunks_exact(size * size));
        let right = right.filter(|(j, _)| **j as usize > row).map(|(&j, v)| (j, block::norm(v)));
        let mut right: Vec<_> = right.filter(|&(_, norm)| norm > tau * mean).collect();
        keep_largest(&mut right, upper_quota);

        let pivot = work.block(row);
        let growth = block::inverse(size, pivot).map(|inverse| block::norm(&inverse) * mean);
        if growth.is_none_or(|growth| growth * TINY_PIVOT > 1.0) {
            lift(pivot, size, tau.max(REPLACED_PIVOT), mean);
        }
        let columns: Vec<u32> =
            kept.iter().chain(&[(row as u32, 0.0)]).chain(&right).map(|entry| entry.0).collect();
        let mut values = Vec::with_capacity(columns.len() * size * size);
        columns.iter().for_each(|&j| values.extend_from_slice(work.block(j as usize)));
        factors.push_row(&columns, &values)?;
    }
    Ok(factors)
}

/// Moves each diagonal entry of a singular pivot away from zero, by a `share` of its row, or of
/// `mean` if that is empty.
fn lift<T: Scalar>(pivot: &mut [T], size: usize, share: f64, mean: f64) {
    for (i, row) in pivot.chunks_exact_mut(size).enumerate() {
        let scale = Some(block::norm(row)).filter(|&norm| norm > TINY_PIVOT * mean).unwrap_or(mean);
        let step = (share * scale).copysign(row[i].re());
        row[i] += T::from_real(step);
    }
}

/// The row being eliminated, with its blocks in the order of their arrival.
struct WorkRow<T> {
    row: usize,
    area: usize,
    columns: Vec<u32>,
    values: Vec<T>,
    /// The place of each column among those.
    places: Vec<u32>,
    /// The columns before the diagonal that are yet to be eliminated.
    left: BinaryHeap<Reverse<u32>>,
}

impl<T: Scalar> WorkRow<T> {
    fn new(a: &BlockMatrix<T>) -> Self {
        let (area, places, left) = (a.size * a.size, vec![NONE; a.rows()], BinaryHeap::new());
        Self { row: 0, area, columns: Vec::new(), values: Vec::new(), places, left }
    }

    fn start(&mut self, row: usize) {
        self.columns.drain(..).for_each(|column| self.places[column as usize] = NONE);
        self.values.clear();
        self.row = row;
    }

    /// A block that is new starts as zero.
    fn block(&mut self, column: usize) -> &mut [T] {
        if self.places[column] == NONE {
            self.places[column] = self.columns.len() as u32;
            self.columns.push(column as u32);
            self.values.resize(self.values.len() + self.area, T::ZERO);
            self.left.extend((column < self.row).then_some(Reverse(column as u32)));
        }
        &mut self.values[self.places[column] as usize * self.area..][..self.area]
    }
}
