//! Which rank takes which rows.

use std::ops::Range;

use sparsum_backend::MAX_CANDIDATES;

/// The first row of each rank, and then the number of rows.
pub struct Bounds(pub Vec<usize>);

/// The rows that must stay together: a multiple of each block size that is given, and of any that
/// the analysis may find. The blocks of Schur's `parts` need not divide all the rows.
pub fn grain(rows: usize, given: [Option<usize>; 2], parts: [Option<usize>; 2]) -> usize {
    let whole =
        (2..=8).chain(given.into_iter().flatten()).filter(|&size| rows.is_multiple_of(size));
    let sizes = whole.chain(parts.into_iter().flatten().filter(|&size| size <= MAX_CANDIDATES));
    sizes.filter(|size| (1..=rows).contains(size)).fold(1, |grain, size| {
        (1..)
            .map(|times| times * grain)
            .find(|common: &usize| common.is_multiple_of(size))
            .unwrap_or(rows)
    })
}

/// The first row of one of `ranks`, so that each has about as many entries. `before` counts the
/// entries before a row.
pub fn first_row(
    [rank, ranks]: [usize; 2],
    rows: usize,
    grain: usize,
    before: impl Fn(usize) -> usize,
) -> usize {
    let share = (before(rows) as u128 * rank as u128 / ranks as u128) as usize;
    let (mut low, mut high) = (0, rows / grain);
    while low < high {
        let middle = (low + high) / 2;
        (low, high) =
            if before(middle * grain) < share { (middle + 1, high) } else { (low, middle) };
    }
    low * grain
}

impl Bounds {
    /// Every rank must know its own first row.
    pub fn gather(world: &sparsum_dist::World, first_row: usize, rows: usize) -> Self {
        Self([world.each(first_row), vec![rows]].concat())
    }

    pub fn of(&self, rank: usize) -> Range<usize> {
        self.0[rank]..self.0[rank + 1]
    }

    pub fn rows(&self) -> usize {
        self.0[self.0.len() - 1]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_get_equal_entries_and_whole_nodes() {
        let none = [None; 2];
        assert_eq!([grain(33, none, none), grain(132, [Some(11), None], none)], [3, 132]);
        assert_eq!(grain(46, none, [Some(3), None]), 6);
        // Row `i` has `2 i + 1` entries.
        let firsts = [0, 1, 2, 3].map(|rank| first_row([rank, 4], 99, 3, |row| row * row));
        assert_eq!(firsts, [0, 51, 72, 87]);
    }
}
