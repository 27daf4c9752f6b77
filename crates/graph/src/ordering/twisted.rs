//! An order by fronts from two ends, whose halves two threads can eliminate at once.
//! Van der Vorst, "Large tridiagonal and block tridiagonal linear systems on vector and parallel
//! computers", 1987.

use std::ops::Range;

use sparsum_matrix::memory::Collect;
use sparsum_matrix::{Csr, Scalar};

use super::cuthill_mckee::fronts;
use crate::graph::Pattern;

/// Half the fronts from one end, then half from the other, and last the front where they meet.
pub fn twisted<T: Scalar>(a: &Csr<T>) -> Vec<u32> {
    let mut order = fronts(Pattern::of(a), 2);
    // A sweep finds the neighbours of the first half before any other vertex, so they end up last.
    order[a.rows() / 2..].reverse();
    order
}

/// Splits the rows of a square pattern into two runs that do not touch each other, and the rest.
/// The first two are empty unless each holds a quarter of the rows.
pub fn independent_runs(a: Pattern) -> [Range<usize>; 3] {
    let n = a.rows();
    let mut earliest = (0..n as u32).into_vec();
    for row in 0..n {
        let mut least = earliest[row];
        for &column in a.row(row) {
            least = least.min(column);
            earliest[column as usize] = earliest[column as usize].min(row as u32);
        }
        earliest[row] = least;
    }
    let (mut start, mut row) = (5 * n / 8, 5 * n / 8 + usize::from(n > 0));
    while row > start {
        row -= 1;
        start = start.min(earliest[row] as usize);
    }
    let end = (start..n).find(|&row| (earliest[row] as usize) < start).unwrap_or(n);
    if 4 * start.min(end - start) < n { [0..0, 0..0, 0..n] } else { [0..start, start..end, end..n] }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{inverse, scramble};

    #[test]
    fn a_shuffled_strip_falls_into_two_halves_and_one_front() {
        for (n, width) in [(400, 1), (1000, 4), (999, 9)] {
            let mut numbers = Vec::from_iter(0..n as u32);
            numbers.sort_by_key(|&number| scramble(number));
            let renumbered = |order: &[u32]| {
                let places = inverse(order);
                let row = |&i: &u32| {
                    let near = (i as usize).saturating_sub(width)..n.min(i as usize + width + 1);
                    let mut row = Vec::from_iter(near.map(|j| (places[j] as usize, 1.0)));
                    row.sort_by_key(|entry| entry.0);
                    row
                };
                Csr::from_rows(n, order.iter().map(row)).unwrap()
            };
            let shuffled = renumbered(&numbers);
            assert_eq!(independent_runs(Pattern::of(&shuffled)), [0..0, 0..0, 0..n]);
            let order = Vec::from_iter(twisted(&shuffled).iter().map(|&i| numbers[i as usize]));
            let runs = independent_runs(Pattern::of(&renumbered(&order)));
            assert_eq!(runs, [0..n / 2, n / 2..n - width, n - width..n]);
        }
    }
}
