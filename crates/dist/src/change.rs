//! A change along a rank's borders, and how rows on the host and on a device each take it.

use std::sync::Arc;

use sparsum_backend::{DROPPED, Splice, Triplet};
use sparsum_matrix::memory::{self, Collect};
use sparsum_matrix::{Csr, Scalar};

use crate::local::{Local, Resident};
use crate::patch::{Patch, Renumbered, border};

pub struct Change<T> {
    /// The first rows, which keep their entries.
    pub kept: usize,
    pub shape: (usize, usize),
    /// A new number or [`DROPPED`] for each of the last columns.
    pub ghosts: Vec<u32>,
    /// What is added.
    pub extra: Vec<Triplet<T>>,
}

impl<T: Scalar> Change<T> {
    /// For rows on the host, of which those of the `border` have entries in the last columns.
    pub fn into_patch(self, a: &Csr<T>, border: &[u32]) -> Patch<T> {
        Renumbered { a, rows: self.kept, border, ghosts: &self.ghosts }
            .patch(self.shape, self.extra)
    }

    pub fn apply(self, a: Local<T>) -> Local<T> {
        match a {
            Local::Host(a) => {
                let border = border(&a, self.kept, a.cols() - self.ghosts.len());
                self.into_patch(&a, &border).apply(Arc::unwrap_or_clone(a)).into()
            }
            Local::Device(a) => self.on_device(&*a),
        }
    }

    /// Sorted rows stay so, and new ones are sorted, as the quickest products of a device need.
    pub fn on_device(self, a: &dyn Resident<T>) -> Local<T> {
        let Self { kept, shape: (rows, cols), ghosts, mut extra } = self;
        sort_and_sum(&mut extra);
        let own = a.shape().cols() - ghosts.len();
        let end = ghosts.iter().filter(|&&j| j != DROPPED).max().map_or(own, |&j| j as usize + 1);
        let go_last = extra.iter().all(|entry| entry.0 as usize >= kept || entry.1 as usize >= end);
        let splice = |kept: usize, extra: &[Triplet<T>]| {
            let (grown, gains) = &compressed(cols, extra);
            a.spliced(Splice { kept, rows, ghosts: &ghosts, grown, gains })
        };
        match splice(kept, if go_last { &extra } else { &[] }) {
            Local::Device(old) if !go_last => old.plus(&splice(0, &extra)),
            whole => whole,
        }
    }
}

/// Sorts entries by row and column, and adds up those of one place. They mostly come in order, and short rows would
/// each end on a mispredicted branch, so only the rows that need it are visited.
fn sort_and_sum<T: Scalar>(entries: &mut Vec<Triplet<T>>) {
    if !entries.is_sorted_by_key(|entry| entry.0) {
        entries.sort_by_key(|entry| entry.0);
    }
    let (place, mut next) = (|entry: &Triplet<T>| u64::from(entry.0) << 32 | u64::from(entry.1), 0);
    while let Some(steps) =
        entries[next..].windows(2).position(|pair| place(&pair[0]) > place(&pair[1]))
    {
        let (before, after) = entries.split_at(next + steps);
        let is_in_row = |entry: &&Triplet<T>| entry.0 == after[0].0;
        let start = before.len() - before.iter().rev().take_while(is_in_row).count();
        next = before.len() + after.iter().take_while(is_in_row).count();
        entries[start..next].sort_by_key(|entry| entry.1);
    }
    entries.dedup_by(|later, first| {
        let is_same = place(later) == place(first);
        if is_same {
            first.2 += later.2;
        }
        is_same
    });
}

/// The rows that entries in the order of their rows lie in, and a matrix of just those.
pub fn compressed<T: Scalar>(cols: usize, entries: &[Triplet<T>]) -> (Vec<u32>, Csr<T>) {
    let (mut offsets, mut count, mut last) = (memory::zeroed(entries.len() + 1), 0, DROPPED);
    for (place, entry) in entries.iter().enumerate() {
        offsets[count] = place;
        count += usize::from(std::mem::replace(&mut last, entry.0) != entry.0);
    }
    offsets[count] = entries.len();
    offsets.truncate(count + 1);
    let rows = offsets[..count].iter().map(|&place| entries[place].0).into_vec();
    let (columns, values) =
        (entries.iter().map(|entry| entry.1), entries.iter().map(|entry| entry.2));
    (
        rows,
        Csr::new(cols, offsets, columns.into_vec(), values.into_vec())
            .expect("columns of that shape"),
    )
}
