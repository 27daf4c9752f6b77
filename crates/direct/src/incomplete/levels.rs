//! The pattern of ILU(k): fill is kept up to a level, where an entry of the matrix has level 0 and
//! one made from two others has the sum of theirs plus one.
//! Saad, "Iterative Methods for Sparse Linear Systems", 2003, section 10.3.3.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use sparsum_graph::NONE;
use sparsum_matrix::memory;
use sparsum_matrix::memory::Grow;

use super::factors::Pattern;

pub fn fill(offsets: &[usize], columns: &[u32], most: u32) -> Pattern {
    let rows = offsets.len() - 1;
    let mut pattern = Pattern { offsets: vec![0], columns: Vec::new() };
    // The level of each entry of the pattern, and where each row's upper part starts.
    let (mut levels, mut upper_starts) = (Vec::<u32>::new(), memory::with_capacity(rows));
    let (mut level_of, mut pending) = (memory::filled(NONE, rows), BinaryHeap::new());
    for row in 0..rows {
        for &column in &columns[offsets[row]..offsets[row + 1]] {
            level_of[column as usize] = 0;
            pending.push(Reverse(column));
        }
        let mut upper_start = levels.len();
        while let Some(Reverse(column)) = pending.pop() {
            let (k, level) =
                (column as usize, std::mem::replace(&mut level_of[column as usize], NONE));
            pattern.columns.append_one(column);
            levels.append_one(level);
            upper_start += usize::from(k <= row);
            if k >= row || level >= most {
                continue;
            }
            let upper = upper_starts[k]..pattern.offsets[k + 1];
            for (&j, other) in pattern.columns[upper.clone()].iter().zip(&levels[upper]) {
                let made = level + other + 1;
                if made <= most {
                    if level_of[j as usize] == NONE {
                        pending.push(Reverse(j));
                    }
                    level_of[j as usize] = level_of[j as usize].min(made);
                }
            }
        }
        upper_starts.push(upper_start);
        pattern.offsets.append_one(levels.len());
    }
    pattern
}
