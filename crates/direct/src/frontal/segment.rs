//! The part of the factors that one task computes.
//!
//! A segment works on a vector of its own: its pivots in the order of their elimination, then the
//! later rows (going forward) or columns (going backward) that it touches.

use std::ops::Range;

use sparsum_matrix::memory;
use sparsum_matrix::memory::{Collect, Grow};

use super::form::Form;
use super::front::{Front, Indices, Outcome};
use super::low_rank::strip::{Strip, Strips};
use super::spares::append_zeros;
use crate::element::Element;
use crate::tally::Tally;

/// The rows or the columns of a segment.
#[derive(Default)]
pub struct Axis {
    /// The planned number of each pivot, in the order of elimination.
    pub pivots: Vec<u32>,
    /// What each front did not eliminate: planned numbers until [`Axis::localize`], then places in
    /// the segment's vector.
    pub remaining: Vec<u32>,
    /// The steps at which the later rows or columns are eliminated, sorted.
    pub later: Vec<u32>,
}

impl Axis {
    fn push(&mut self, summed: &[u32], eliminated: usize, border: &[u32]) {
        self.pivots.append_slice(&summed[..eliminated]);
        self.remaining.append_slice(&summed[eliminated..]);
        self.remaining.append_slice(border);
    }

    /// `step_of` tells when each planned number was eliminated; the segment took `steps`.
    pub fn localize(&mut self, steps: &Range<u32>, step_of: &[u32]) {
        self.remaining.iter_mut().for_each(|index| *index = step_of[*index as usize]);
        self.later = self.remaining.iter().copied().filter(|&step| step >= steps.end).into_vec();
        self.later.sort_unstable();
        self.later.dedup();
        self.later.shrink_to_fit();
        let mut remaining = std::mem::take(&mut self.remaining);
        remaining.iter_mut().for_each(|step| *step = self.place(steps, *step) as u32);
        self.remaining = remaining;
    }

    /// The place of each of some increasing steps.
    pub fn places(&self, steps: &Range<u32>, wanted: &[u32]) -> impl Iterator<Item = usize> {
        let mut passed = 0;
        wanted.iter().map(move |&step| {
            if step < steps.end {
                return (step - steps.start) as usize;
            }
            passed += self.later[passed..].iter().take_while(|&&other| other < step).count();
            steps.len() + passed
        })
    }

    #[inline]
    fn place(&self, steps: &Range<u32>, step: u32) -> usize {
        if step < steps.end {
            (step - steps.start) as usize
        } else {
            steps.len() + self.later.partition_point(|&other| other < step)
        }
    }
}

/// Where one front lies in the arrays of its segment.
pub struct Block {
    first_value: usize,
    first_remaining: usize,
    first_pivot: u32,
    eliminated: u32,
    summed: u32,
    /// The rows of the dense panel.
    size: u32,
    /// The further rows, which are in strips.
    compressed: u32,
    /// Those strips, for L and then as many for the transpose of U.
    strips: Range<u32>,
}

pub struct Segment<T: Element> {
    values: Vec<T>,
    blocks: Vec<Block>,
    pub strips: Strips<T>,
    pub form: Form,
    pub rows: Axis,
    /// Empty in the symmetric forms.
    pub columns: Axis,
    pub tally: Tally,
}

/// One front of a segment, as `Front` laid it out.
pub struct View<'a, T> {
    pub block: &'a Block,
    pub pivots: Range<usize>,
    pub remaining: Range<usize>,
    pub size: usize,
    pub panel: &'a [T],
    pub side: &'a [T],
}

impl<T: Element> Segment<T> {
    pub fn with_capacity(form: Form, entries: usize, packed: usize) -> Self {
        let (values, rows, columns) =
            (memory::with_capacity(entries), Axis::default(), Axis::default());
        Self {
            values,
            blocks: Vec::new(),
            strips: Strips::with_capacity(packed),
            form,
            rows,
            columns,
            tally: Tally::default(),
        }
    }

    /// Zeros for the next front to be factorised in.
    pub fn allocate(&mut self, entries: usize) -> &mut [T] {
        let start = self.values.len();
        append_zeros(&mut self.values, entries);
        &mut self.values[start..]
    }

    /// Keeps the front that was allocated last.
    pub fn push(&mut self, indices: &Indices, outcome: Outcome) {
        let entries = self.form.panel_entries(indices.rows.len(), indices.border.len());
        let first_value = self.values.len() - entries;
        if outcome.eliminated == 0 {
            self.values.truncate(first_value);
        }
        self.record(indices, outcome, first_value, 0..0);
    }

    /// Keeps the fully summed square of a front, and strips for the rest of it. Returns the bytes
    /// that the strips take.
    pub fn push_packed<'a>(
        &mut self,
        front: &Front<T>,
        outcome: Outcome,
        strips: impl Iterator<Item = Strip<'a, T>>,
        are_short: bool,
    ) -> u64 {
        let (first_value, first_strip) = (self.values.len(), self.strips.count() as u32);
        let bytes = self.strips.bytes();
        for column in front.panel.chunks_exact(front.size()) {
            self.values.append_slice(&column[..front.summed()]);
        }
        if self.form.is_symmetric() {
            self.values.append_slice(front.side);
        }
        strips.for_each(|strip| self.strips.push(strip, are_short));
        self.record(&front.indices, outcome, first_value, first_strip..self.strips.count() as u32);
        (self.strips.bytes() - bytes) as u64
    }

    fn record(
        &mut self,
        indices: &Indices,
        outcome: Outcome,
        first_value: usize,
        strips: Range<u32>,
    ) {
        let (summed, border) = (indices.rows.len(), indices.border.len());
        let compressed = if strips.is_empty() { 0 } else { border };
        self.blocks.append_one(Block {
            first_value,
            first_remaining: self.rows.remaining.len(),
            first_pivot: self.rows.pivots.len() as u32,
            eliminated: outcome.eliminated as u32,
            summed: summed as u32,
            size: (summed + border - compressed) as u32,
            compressed: compressed as u32,
            strips,
        });
        self.rows.push(&indices.rows, outcome.eliminated, &indices.border);
        if !self.form.is_symmetric() {
            self.columns.push(&indices.columns, outcome.eliminated, &indices.border);
        }
        self.tally = self.tally + outcome.tally;
    }

    pub fn bytes(&self) -> usize {
        let indices = self.rows.remaining.len() + self.columns.remaining.len();
        size_of_val(&self.values[..])
            + self.strips.bytes()
            + size_of_val(&self.blocks[..])
            + 4 * indices
    }

    pub fn shrink(&mut self) {
        self.strips.shrink();
    }

    /// The strips of L, and those of the transpose of U.
    #[inline(always)]
    pub fn sides(&self, block: &Block) -> [Range<usize>; 2] {
        let (start, end) = (block.strips.start as usize, block.strips.end as usize);
        let middle = start.midpoint(end);
        if self.form.is_symmetric() {
            [start..end, start..end]
        } else {
            [start..middle, middle..end]
        }
    }

    /// The columns, or else the rows.
    pub fn axis(&self, of_columns: bool) -> &Axis {
        if of_columns && !self.form.is_symmetric() { &self.columns } else { &self.rows }
    }

    #[inline(always)]
    pub fn views(&self) -> impl DoubleEndedIterator<Item = View<'_, T>> {
        self.blocks.iter().filter(|block| block.eliminated > 0).map(|block| {
            let (size, eliminated) = (block.size as usize, block.eliminated as usize);
            let (panel, side) =
                self.values[block.first_value..].split_at(block.summed as usize * size);
            let pivots = block.first_pivot as usize..block.first_pivot as usize + eliminated;
            let left = size + block.compressed as usize - eliminated;
            let remaining = block.first_remaining..block.first_remaining + left;
            View { block, pivots, remaining, size, panel, side }
        })
    }
}
