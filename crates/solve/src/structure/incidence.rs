//! Signed sets of rows, of which each row lies in two at most: the nodes of edges, or the cells of faces.

use sparsum_matrix::Csr;
use sparsum_matrix::memory::{self, Collect};

/// A row, and whether it is turned against the first of its set.
pub type Member = (u32, bool);

pub fn sign(is_turned: bool) -> f64 {
    if is_turned { -1.0 } else { 1.0 }
}

/// A column for each set, turned so that each row leaves one set and enters the other. Only then does
/// the constant have no gradient, as multigrid expects.
pub fn gradient_of<'a>(rows: usize, count: usize, set: impl Fn(usize) -> &'a [Member]) -> Csr<f64> {
    // One more than twice the column of each entry, plus its turn; zero for none, and then last.
    let mut pairs = memory::zeroed::<[u32; 2]>(rows);
    for column in 0..count {
        memory::prefetch(set((column + 4).min(count - 1)), 0);
        for &(row, is_turned) in set(column) {
            let pair = &mut pairs[row as usize];
            pair[usize::from(pair[0] != 0)] = 1 + 2 * column as u32 + u32::from(is_turned);
        }
    }
    let entry = |code: u32| ((code - 1) / 2, code.is_multiple_of(2));
    let mut turns = Turns((0..count as u32).map(|column| (column, false)).into_vec());
    for pair in pairs.iter().filter(|pair| pair[1] != 0) {
        let [one, other] = pair.map(|code| turns.against_root(entry(code)));
        if one.0 != other.0 {
            turns.0[one.0.max(other.0) as usize] = (one.0.min(other.0), one.1 == other.1);
        }
    }
    let (mut offsets, mut columns, mut values) = (
        memory::with_capacity(rows + 1),
        memory::with_capacity(2 * rows),
        memory::with_capacity(2 * rows),
    );
    offsets.push(0);
    for pair in pairs {
        for entry in pair.into_iter().filter(|&code| code != 0).map(entry) {
            columns.push(entry.0);
            values.push(sign(turns.against_root(entry).1));
        }
        offsets.push(columns.len());
    }
    Csr::new(count, offsets, columns, values).expect("each member has its place")
}

/// For each column, an earlier one of its connected part or itself, and whether it is turned against that.
struct Turns(Vec<(u32, bool)>);

impl Turns {
    /// The first column of the part, and the turn of an entry once all agree with that.
    #[inline]
    fn against_root(&mut self, (mut column, mut is_turned): (u32, bool)) -> (u32, bool) {
        loop {
            let (parent, own) = self.0[column as usize];
            let (above, further) = self.0[parent as usize];
            is_turned ^= own ^ further;
            if above == parent {
                return (above, is_turned);
            }
            (self.0[column as usize], column) = ((above, own ^ further), above);
        }
    }
}
