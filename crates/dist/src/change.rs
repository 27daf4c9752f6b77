//! A change along a rank's borders, and how rows on the host and on a device each take it.

use std::sync::Arc;

use sparsum_backend::{DROPPED, Splice, Triplet};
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
        // They mostly come row by row.
        extra.sort_by_key(|entry| entry.0);
        extra.chunk_by_mut(|a, b| a.0 == b.0).for_each(|row| row.sort_by_key(|entry| entry.1));
        extra.dedup_by(|later, first| {
            let is_same = (later.0, later.1) == (first.0, first.1);
            if is_same {
                first.2 += later.2;
            }
            is_same
        });
        let own = a.shape().cols() - ghosts.len();
        let end = ghosts.iter().filter(|&&j| j != DROPPED).max().map_or(own, |&j| j as usize + 1);
        let go_last = extra.iter().all(|entry| entry.0 as usize >= kept || entry.1 as usize >= end);
        let splice = |kept: usize, extra: &[Triplet<T>]| {
            let by_row = || extra.chunk_by(|a, b| a.0 == b.0);
            let ends = by_row().scan(0, |end, row| {
                *end += row.len();
                Some(*end)
            });
            let (columns, values) = extra.iter().map(|entry| (entry.1, entry.2)).unzip();
            let gains = Csr::new(cols, [0].into_iter().chain(ends).collect(), columns, values);
            let gains = &gains.expect("columns of the new shape");
            let grown = &Vec::from_iter(by_row().map(|row| row[0].0));
            a.spliced(Splice { kept, rows, ghosts: &ghosts, grown, gains })
        };
        match splice(kept, if go_last { &extra } else { &[] }) {
            Local::Device(old) if !go_last => old.plus(&splice(0, &extra)),
            whole => whole,
        }
    }
}
