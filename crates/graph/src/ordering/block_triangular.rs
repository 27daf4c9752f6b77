//! The finest order of rows and columns in which a matrix is block lower triangular. Duff and Reid, "An
//! implementation of Tarjan's algorithm for the block triangularization of a matrix", 1978.

use std::ops::Range;

use sparsum_matrix::memory::{self, Grow};
use sparsum_matrix::{Csr, Scalar};

use crate::transversal::transversal;

/// Marks a column whose block is complete.
const PLACED: u32 = u32::MAX;

/// The steps of a substitution. No row has a nonzero in the columns of a later block.
pub struct BlockOrder {
    /// The column of each step. They rise within a block.
    pub columns: Vec<u32>,
    /// The row that goes with each column.
    pub row_of: Vec<u32>,
    /// The steps of each block that has more than one.
    pub blocks: Vec<Range<usize>>,
}

impl BlockOrder {
    /// None for a structurally singular matrix. Stored zeros count as absent.
    pub fn find<T: Scalar>(a: &Csr<T>) -> Option<Self> {
        let (row_of, n) = (transversal(a)?, a.rows());
        let (mut columns, mut blocks) = (memory::with_capacity(n), Vec::new());
        // The height in `open` that each column is known to reach down to, from one.
        let (mut lowest, mut open) = (memory::zeroed::<u32>(n), Vec::<u32>::new());
        let mut path = Vec::<(usize, u32, Range<usize>)>::new();
        // An upper triangle is then found without a search, like a lower one.
        let is_upper = a.span(row_of[n - 1] as usize).len() < a.span(row_of[0] as usize).len();
        for root in (0..n).map(|k| if is_upper { n - 1 - k } else { k }) {
            let mut entered = (lowest[root] == 0).then_some(root);
            loop {
                if let Some(column) = entered.take() {
                    open.append_one(column as u32);
                    lowest[column] = open.len() as u32;
                    path.append_one((column, lowest[column], a.span(row_of[column] as usize)));
                }
                let Some((column, height, entries)) = path.last_mut() else { break };
                while entries.start < entries.end && entered.is_none() {
                    let other = a.columns()[entries.start] as usize;
                    match lowest[other] {
                        _ if a.values()[entries.start] == T::ZERO => {}
                        // The entry is looked at again when the search comes back.
                        0 => entered = Some(other),
                        reached => lowest[*column] = lowest[*column].min(reached),
                    }
                    entries.start += usize::from(entered.is_none());
                }
                if entered.is_none() {
                    if lowest[*column] == *height {
                        let start = columns.len();
                        columns.extend(open.drain(*height as usize - 1..));
                        columns[start..].iter().for_each(|&j: &u32| lowest[j as usize] = PLACED);
                        columns[start..].sort_unstable();
                        blocks.append_all(
                            (columns.len() > start + 1).then_some(start..columns.len()),
                        );
                    }
                    path.pop();
                }
            }
        }
        Some(Self { columns, row_of, blocks })
    }

    /// The rows of the largest block.
    pub fn largest(&self) -> usize {
        self.blocks.iter().map(Range::len).max().unwrap_or(1)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::{inverse, scramble};

    #[test]
    fn shuffled_blocks_are_found_in_an_order_of_substitution() {
        for seed in 0..200u32 {
            let random = |k: usize| scramble(seed << 16 | k as u32) as usize;
            let (size, count) = (1 + random(0) % 5, 1 + random(1) % 30);
            let (n, mut shuffles) = (size * count, [2, 3].map(|_| Vec::from_iter(0..size * count)));
            (0..2).for_each(|axis| shuffles[axis].sort_by_key(|&i| random(1000 * (axis + 1) + i)));
            let row = |&i: &usize| {
                let first = i - i % size;
                let columns = [i, first + (i + 1) % size, random(5000 + i) % (first + size)];
                BTreeSet::from(columns.map(|j| shuffles[1][j])).into_iter().map(|j| (j, 1.0))
            };
            let a = Csr::from_rows(n, shuffles[0].iter().map(row)).unwrap();
            let order = BlockOrder::find(&a).unwrap();
            let sizes = Vec::from_iter(order.blocks.iter().map(Range::len));
            assert_eq!(sizes, vec![size; if size > 1 { count } else { 0 }]);
            assert_eq!(BTreeSet::from_iter(&order.row_of).len(), n);
            let steps = inverse(&order.columns);
            for (column, &row) in order.row_of.iter().enumerate() {
                let block = |j: usize| steps[j] as usize / size;
                assert!(a.get(row as usize, column).is_some());
                assert!(a.row(row as usize).all(|(j, _)| block(j) <= block(column)));
            }
        }
        let singular =
            Csr::from_rows(3, [vec![(0, 1.0)], vec![(0, 1.0), (1, 0.0)], vec![(1, 1.0), (2, 1.0)]]);
        assert!(BlockOrder::find(&singular.unwrap()).is_none());
    }
}
