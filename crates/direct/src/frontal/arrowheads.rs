//! The scaled and permuted matrix, sorted by the first pivot that needs each entry. Each task does that
//! for its own pivots, so that no copy of the whole matrix is made.

use std::ops::Range;

use sparsum_graph::{Buckets, inverse, pieces};
use sparsum_matrix::memory::{self, Collect, Grow};
use sparsum_matrix::parallel::{self, Grain};
use sparsum_matrix::{Csr, Scalar};

use crate::Symbolic;

/// The entries that some consecutive pivots need, each with its other index.
pub struct Arrowheads<T> {
    first: u32,
    /// For LU, the rows right of the diagonal; else the columns from the diagonal down.
    ends: Vec<usize>,
    entries: Vec<(u32, T)>,
    /// For LU, the columns from the diagonal down.
    below: Option<Buckets<(u32, T)>>,
}

impl<T: Scalar> Arrowheads<T> {
    pub fn column(&self, pivot: u32) -> &[(u32, T)] {
        let at = (pivot - self.first) as usize;
        self.below
            .as_ref()
            .map_or_else(|| &self.entries[self.ends[at]..self.ends[at + 1]], |below| below.get(at))
    }

    /// Empty in the symmetric forms.
    pub fn row(&self, pivot: u32) -> &[(u32, T)] {
        let at = (pivot - self.first) as usize;
        if self.below.is_some() { &self.entries[self.ends[at]..self.ends[at + 1]] } else { &[] }
    }
}

/// Makes the arrowheads of each task.
pub struct Source<'a, U, T> {
    a: &'a Csr<U>,
    plan: &'a Symbolic,
    column_place: Vec<u32>,
    /// For LU, the entries from the diagonal down in each piece of the rows, by task: column, row and value.
    below: Vec<Buckets<(u32, u32, T)>>,
}

impl<'a, U: Scalar, T: Scalar> Source<'a, U, T> {
    pub fn new(a: &'a Csr<U>, plan: &'a Symbolic) -> Self {
        let (fronts, tasks) = (&*plan.fronts, plan.fronts.tasks.len());
        let mut source =
            Self { a, plan, column_place: inverse(&fronts.column_order), below: Vec::new() };
        if !fronts.form.is_symmetric() {
            let task_of = (0..tasks)
                .flat_map(|task| source.pivots(task).map(move |_| task as u32))
                .into_vec();
            let of_piece = |pivots: Range<usize>| {
                let mut entries = Vec::new();
                for i in pivots.map(|i| i as u32) {
                    source.for_row(i, |j| j <= i, |j, value| entries.append_one((j, i, value)));
                }
                let by_task =
                    entries.iter().map(|&entry| (task_of[entry.0 as usize] as usize, entry));
                Buckets::new(tasks, (0, 0, T::ZERO), by_task)
            };
            source.below = parallel::map(pieces(a.rows(), a.entries()), Grain::One, of_piece);
        }
        source
    }

    fn pivots(&self, task: usize) -> Range<u32> {
        let nodes = &self.plan.fronts.nodes[self.plan.fronts.tasks[task].nodes.clone()];
        nodes[0].first_pivot..nodes[nodes.len() - 1].pivot_range().end
    }

    #[inline]
    fn for_row(&self, pivot: u32, is_wanted: impl Fn(u32) -> bool, mut take: impl FnMut(u32, T)) {
        let row = self.plan.fronts.row_order[pivot as usize] as usize;
        for (column, value) in self.a.row(row) {
            if is_wanted(self.column_place[column]) {
                take(self.column_place[column], self.plan.scaling.entry(row, column, value).cast());
            }
        }
    }

    pub fn arrowheads(&self, task: usize) -> Arrowheads<T> {
        let (pivots, form) = (self.pivots(task), self.plan.fronts.form);
        let (first, mut ends, mut entries) =
            (pivots.start, memory::with_capacity(pivots.len() + 1), Vec::new());
        ends.push(0);
        for i in pivots.clone() {
            let least = i + u32::from(!form.is_symmetric());
            self.for_row(i, |j| j >= least, |j, value| entries.append_one((j, form.mirror(value))));
            ends.push(entries.len());
        }
        let below = self.below.iter().flat_map(|piece| piece.get(task));
        let below = below.map(|&(j, i, value)| ((j - first) as usize, (i, value)));
        let below = (!form.is_symmetric()).then(|| Buckets::new(pivots.len(), (0, T::ZERO), below));
        Arrowheads { first, ends, entries, below }
    }
}
