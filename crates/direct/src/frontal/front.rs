//! A dense front, and the recursion over its columns that both kinds of pivoting share.

use std::ops::Range;

use faer::MatRef;
use sparsum_matrix::memory::{self, Collect};

use super::form::Form;
use super::update::{Contribution, Update};
use crate::element::Element;
use crate::tally::Tally;

/// A scaled pivot below this is rounding error.
pub const NULL_PIVOT: f64 = 1e-14;
/// A scaled row or column below this may be rounding error that has grown.
pub const NULL_LINE: f64 = 1e-11;
/// What replaces a null pivot: far above the rounding errors that it divides, far below the matrix.
pub const REPLACEMENT: f64 = 1e-8;
/// A pivot of any size is stable if it changes no scaled entry by more than this.
pub const HARMLESS_CHANGE: f64 = 8.0;
/// One below this has lost all but a digit of single precision.
pub const TINY_PIVOT: f64 = 1e-6;
/// Runs of up to this many columns are eliminated one by one.
const UNBLOCKED: usize = 12;

/// The fully summed rows and columns, which may be pivots, and the later ones that they touch.
pub struct Indices {
    pub rows: Vec<u32>,
    pub columns: Vec<u32>,
    pub border: Vec<u32>,
}

pub struct Front<'a, T> {
    pub form: Form,
    pub indices: Indices,
    /// The fully summed columns. In the symmetric forms, places above the diagonal are scratch.
    pub panel: &'a mut [T],
    /// For LU, the fully summed rows in the columns of the border. In the symmetric forms, the
    /// diagonal and the subdiagonal of D, in pairs.
    pub side: &'a mut [T],
    pub update: Update<T>,
}

/// How the elimination of a front went.
#[derive(Default)]
pub struct Outcome {
    pub eliminated: usize,
    pub tally: Tally,
    /// The pivots that single precision cannot tell from zero.
    pub tiny: usize,
    pub is_positive: bool,
}

impl<'a, T: Element> Front<'a, T> {
    /// `storage` has room for the panel and the side.
    pub fn new(form: Form, indices: Indices, storage: &'a mut [T], update: Update<T>) -> Self {
        let (summed, border) = (indices.rows.len(), indices.border.len());
        let (panel, side) = storage.split_at_mut(summed * (summed + border));
        Self { form, indices, panel, side, update }
    }

    pub fn summed(&self) -> usize {
        self.indices.rows.len()
    }

    pub fn size(&self) -> usize {
        self.summed() + self.indices.border.len()
    }

    /// The first columns of L in the rows of the border; and for LU, the same of the transpose of U.
    pub fn border_sides(&self, eliminated: usize) -> impl Iterator<Item = MatRef<'_, T>> {
        let (summed, size) = (self.summed(), self.size());
        let lower = MatRef::from_column_major_slice(self.panel, size, summed).get(summed.., ..);
        let upper = || MatRef::from_column_major_slice(self.side, size - summed, summed);
        let sides = [lower].into_iter().chain((!self.form.is_symmetric()).then(upper));
        sides.map(move |side| side.get(.., ..eliminated))
    }

    pub fn finish(self, eliminated: usize) -> (Indices, Option<Contribution<T>>) {
        let (size, border) = (self.size(), self.indices.border.len());
        let contribution = (size > eliminated).then(|| {
            let delayed = self.panel[eliminated * size..].chunks_exact(size);
            let top =
                if self.form.is_symmetric() { &[] } else { &self.side[eliminated * border..] };
            Contribution {
                rows: memory::copied(&self.indices.rows[eliminated..]),
                columns: memory::copied(&self.indices.columns[eliminated..]),
                border: memory::copied(&self.indices.border),
                left: delayed.flat_map(|column| &column[eliminated..]).copied().into_vec(),
                top: memory::copied(top),
                update: self.update,
            }
        });
        (self.indices, contribution)
    }
}

/// A way to choose pivots in a panel. Each method takes columns that all earlier pivots have updated.
pub trait Pivoting {
    /// Eliminates what it can, moves the other columns behind and returns where they start.
    fn unblocked(&mut self, columns: Range<usize>) -> usize;
    /// Eliminates all of them where they stand, or else does nothing. Tells which.
    fn unsearched(&mut self, columns: Range<usize>) -> bool;
    /// Applies pivots to later columns.
    fn apply(&mut self, pivots: Range<usize>, columns: Range<usize>);
    /// Exchanges two candidates, the earlier given first.
    fn exchange(&mut self, first: usize, second: usize);

    /// Does what `unblocked` does, with nearly all of the work in matrix products.
    fn blocked(&mut self, columns: Range<usize>) -> usize {
        let Range { start, end } = columns;
        if columns.len() <= UNBLOCKED {
            return self.unblocked(columns);
        }
        if self.unsearched(columns.clone()) {
            return end;
        }
        let middle = start + (columns.len() / 2).next_multiple_of(4);
        let first_end = self.blocked(start..middle);
        if first_end > start {
            self.apply(start..first_end, middle..end);
        }
        let failed = middle - first_end;
        for k in 0..failed.min(end - middle) {
            self.exchange(first_end + k, end - 1 - k);
        }
        let second_end = self.blocked(first_end..end - failed);
        if failed > 0 && second_end > first_end {
            self.apply(first_end..second_end, end - failed..end);
        }
        second_end
    }

    /// Retries the failed columns for as long as that gains pivots.
    fn exhaust(&mut self, mut columns: Range<usize>) -> usize {
        loop {
            let mut reached = self.blocked(columns.clone());
            if reached == columns.start && columns.len() > UNBLOCKED {
                // The partner of a 2 x 2 pivot may lie in another block.
                reached = self.unblocked(columns.clone());
            }
            if reached == columns.start || reached == columns.end {
                return reached;
            }
            columns.start = reached;
        }
    }
}
