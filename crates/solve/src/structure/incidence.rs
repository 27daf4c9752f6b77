//! Signed sets of rows, of which each row lies in two at most: the nodes of edges, or the cells of faces.

use sparsum_matrix::Csr;
use sparsum_matrix::memory::{self, Grow};

/// A row, and whether it is turned against the first of its set.
pub type Member = (u32, bool);

pub fn sign(is_turned: bool) -> f64 {
    if is_turned { -1.0 } else { 1.0 }
}

/// A column for each set, turned so that each row leaves one set and enters the other. Only then does
/// the constant have no gradient, as multigrid expects.
pub fn gradient_of<'a>(rows: usize, count: usize, set: impl Fn(usize) -> &'a [Member]) -> Csr<f64> {
    let mut offsets = memory::zeroed::<usize>(rows + 2);
    (0..count).flat_map(&set).for_each(|member| offsets[member.0 as usize + 2] += 1);
    (2..rows + 2).for_each(|row| offsets[row] += offsets[row - 1]);
    let entries = offsets[rows + 1];
    let (mut columns, mut values) =
        (memory::zeroed::<u32>(entries), memory::zeroed::<f64>(entries));
    for column in 0..count {
        for &(row, is_turned) in set(column) {
            let place = &mut offsets[row as usize + 1];
            (columns[*place], values[*place]) = (column as u32, sign(is_turned));
            *place += 1;
        }
    }
    offsets.pop();
    let (mut turns, mut queue) = (memory::zeroed::<i8>(count), Vec::new());
    for root in 0..count {
        let mut next = queue.len();
        if turns[root] == 0 {
            turns[root] = 1;
            queue.append_one(root);
        }
        while let Some(&column) = queue.get(next) {
            for &(row, is_turned) in set(column) {
                for place in offsets[row as usize]..offsets[row as usize + 1] {
                    let other = columns[place] as usize;
                    if turns[other] == 0 {
                        turns[other] = -turns[column] * (sign(is_turned) * values[place]) as i8;
                        queue.append_one(other);
                    }
                }
            }
            next += 1;
        }
    }
    values.iter_mut().zip(&columns).for_each(|(value, &j)| *value *= f64::from(turns[j as usize]));
    Csr::new(count, offsets, columns, values).expect("each member has its place")
}
