//! Tells a graph that branches like a tree, as webs and random graphs do, from a mesh. Such a graph has no
//! small separators and no smooth modes: factors and coarse levels fill up, and a diagonal does well.

use std::collections::HashSet;

use sparsum_backend::priority;
use sparsum_matrix::Scalar;

use crate::rows::RowView;

const SAMPLES: u32 = 5;
/// A search must reach so many rows, in at most so many steps.
const REACH: usize = 1000;
const MOST_STEPS: usize = 14;
/// The share of its entries that must lead to new rows on the way. On a grid of seven points it is below
/// that from the third step on, and on denser meshes from the second.
const FRESH: f64 = 0.36;
/// A hub is followed along so many of its entries.
const WIDEST: usize = 32;

pub fn is_expanding<T: Scalar>(a: RowView<'_, T>) -> bool {
    let expands = |&sample: &u32| {
        // Most pages of a web have no link that leads to them, so the search starts where one leads.
        let root = priority(sample) as usize % a.rows();
        let mut level =
            Vec::from_iter((root..a.rows()).take(8).max_by_key(|&row| a.row(row).len()));
        let mut seen = HashSet::<usize>::from_iter(level.iter().copied());
        for _ in 0..MOST_STEPS {
            a.prefetch(level.iter().copied());
            let around = level.iter().flat_map(|&row| a.row(row).take(WIDEST).map(|entry| entry.0));
            let entries = around.clone().count().saturating_sub(level.len());
            level = around.filter(|&row| seen.insert(row)).collect();
            if level.len() as f64 <= FRESH * entries as f64 || seen.len() >= REACH {
                return level.len() as f64 > FRESH * entries as f64;
            }
        }
        false
    };
    a.rows() >= 5 * REACH && (0..SAMPLES).filter(expands).nth(SAMPLES as usize / 2 - 1).is_some()
}
