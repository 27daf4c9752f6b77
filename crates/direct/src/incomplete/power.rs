//! The pattern of a power of the matrix, for ILU(p). Heuveline, Lukarski and Weiss, "Enhanced
//! parallel ILU(p)-based preconditioners for multi-core CPUs and GPUs", 2011.

use sparsum_graph::NONE;
use sparsum_matrix::memory;
use sparsum_matrix::memory::Grow;

use super::factors::Pattern;

/// The columns that each row reaches in up to `extra + 1` steps.
pub fn fill(offsets: &[usize], columns: &[u32], extra: usize) -> Pattern {
    let rows = offsets.len() - 1;
    let mut pattern = Pattern { offsets: vec![0], columns: Vec::new() };
    let (mut reached_from, mut reached) = (memory::filled(NONE, rows), Vec::new());
    for row in 0..rows as u32 {
        reached.push(row);
        reached_from[row as usize] = row;
        let mut front = 0..1;
        for _ in 0..=extra {
            for place in front.clone() {
                let from = reached[place] as usize;
                for &column in &columns[offsets[from]..offsets[from + 1]] {
                    if std::mem::replace(&mut reached_from[column as usize], row) != row {
                        reached.push(column);
                    }
                }
            }
            front = front.end..reached.len();
        }
        reached.sort_unstable();
        pattern.columns.append_all(reached.drain(..));
        pattern.offsets.append_one(pattern.columns.len());
    }
    pattern
}
