//! The part of the factors that one task computes, and substitution with it.
//!
//! A segment works on a vector of its own: its pivots in the order of their elimination, then the
//! later rows (going forward) or columns (going backward) that it touches.

use std::ops::Range;

use sparsum_matrix::memory::{Collect, Grow};
use sparsum_matrix::{Scalar, memory};

use super::form::Form;
use super::front::{Front, Indices, Outcome};
use super::low_rank::strip::{Strip, Strips};
use super::symmetric::invert_pair;
use crate::element::Element;
use crate::kernels::{
    AHEAD, dot, dot_four, prefetch, subtract_four, subtract_multiple, vectorized,
};

/// The rows or the columns of a segment.
#[derive(Default)]
pub struct Axis {
    /// The planned number of each pivot, in the order of elimination.
    pub pivots: Vec<u32>,
    /// What each front did not eliminate: planned numbers until [`Axis::localize`], then places in
    /// the segment's vector.
    remaining: Vec<u32>,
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

    #[inline]
    pub fn place(&self, steps: &Range<u32>, step: u32) -> usize {
        if step < steps.end {
            (step - steps.start) as usize
        } else {
            steps.len() + self.later.partition_point(|&other| other < step)
        }
    }
}

/// Where one front lies in the arrays of its segment.
struct Block {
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
    strips: Strips<T>,
    form: Form,
    pub rows: Axis,
    /// Empty in the symmetric forms.
    pub columns: Axis,
    pub perturbed: usize,
    pub is_positive: bool,
}

/// One front of a segment, as `Front` laid it out.
struct View<'a, T> {
    block: &'a Block,
    pivots: Range<usize>,
    remaining: Range<usize>,
    size: usize,
    panel: &'a [T],
    side: &'a [T],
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
            perturbed: 0,
            is_positive: true,
        }
    }

    /// Zeros for the next front to be factorised in.
    pub fn allocate(&mut self, entries: usize) -> &mut [T] {
        let start = self.values.len();
        self.values.set_length(start + entries, T::ZERO);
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
        self.perturbed += outcome.perturbed;
        self.is_positive &= outcome.is_positive;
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
    fn sides(&self, block: &Block) -> [Range<usize>; 2] {
        let (start, end) = (block.strips.start as usize, block.strips.end as usize);
        let middle = start.midpoint(end);
        if self.form.is_symmetric() {
            [start..end, start..end]
        } else {
            [start..middle, middle..end]
        }
    }

    pub fn column_axis(&self) -> &Axis {
        if self.form.is_symmetric() { &self.rows } else { &self.columns }
    }

    #[inline(always)]
    fn views(&self) -> impl DoubleEndedIterator<Item = View<'_, T>> {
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

    /// Solves with L, and in the symmetric forms with D too.
    pub fn forward<U: Scalar>(&self, x: &mut [U]) {
        let (form, mut work, mut spare) = (self.form, Vec::new(), Vec::new());
        vectorized(
            #[inline(always)]
            || {
                for View { block, pivots, remaining, size, panel, side } in self.views() {
                    work.clear();
                    work.append_slice(&x[pivots.clone()]);
                    work.set_length(pivots.len() + remaining.len(), U::ZERO);
                    let (dense, rest) = work.split_at_mut(size);
                    solve_lower(panel, pivots.len(), dense);
                    let [lower, _] = self.sides(block);
                    self.strips.subtract_image(lower, &dense[..pivots.len()], rest, &mut spare);
                    let (solved, changes) = work.split_at_mut(pivots.len());
                    for (&i, &change) in self.rows.remaining[remaining].iter().zip(&*changes) {
                        x[i as usize] += change;
                    }
                    if form.is_symmetric() {
                        solve_block_diagonal(form, side, solved);
                    }
                    x[pivots].copy_from_slice(solved);
                }
            },
        );
    }

    /// Solves with U, or in the symmetric forms with `Lᵀ`, unconjugated.
    pub fn backward<U: Scalar>(&self, x: &mut [U]) {
        let (mut work, mut spare, places) = (Vec::new(), Vec::new(), &self.column_axis().remaining);
        vectorized(
            #[inline(always)]
            || {
                for View { block, pivots, remaining, size, panel, side } in self.views().rev() {
                    work.clear();
                    work.append_slice(&x[pivots.clone()]);
                    work.append_all(places[remaining].iter().map(|&j| x[j as usize]));
                    let (dense, rest) = work.split_at_mut(size);
                    let [_, upper] = self.sides(block);
                    self.strips.subtract_transposed(
                        upper,
                        rest,
                        &mut dense[..pivots.len()],
                        &mut spare,
                    );
                    if self.form.is_symmetric() {
                        solve_lower_transposed(panel, pivots.len(), dense);
                    } else {
                        solve_upper(panel, side, pivots.len(), dense);
                    }
                    x[pivots.clone()].copy_from_slice(&work[..pivots.len()]);
                }
            },
        );
    }
}

/// Columns `first..first + 4` of a panel, below their own rows.
#[inline(always)]
fn four_columns<T>(panel: &[T], size: usize, first: usize) -> [&[T]; 4] {
    let column = |k: usize| &panel[(first + k) * size..][first + 4..size];
    [column(0), column(1), column(2), column(3)]
}

#[inline(always)]
fn solve_lower<T: Scalar, U: Scalar>(panel: &[T], eliminated: usize, work: &mut [U]) {
    let size = work.len();
    for first in (0..eliminated).step_by(4) {
        let is_whole = first + 4 <= eliminated;
        let end = if is_whole { first + 4 } else { size };
        prefetch(&panel[first * size..eliminated.min(first + 4) * size], AHEAD);
        for k in first..end.min(eliminated) {
            let factor = work[k];
            subtract_multiple(&mut work[k + 1..end], factor, &panel[k * size + k + 1..]);
        }
        if is_whole {
            let factors = std::array::from_fn(|k| work[first + k]);
            subtract_four(&mut work[end..], factors, four_columns(panel, size, first));
        }
    }
}

#[inline(always)]
fn solve_lower_transposed<T: Scalar, U: Scalar>(panel: &[T], eliminated: usize, work: &mut [U]) {
    let size = work.len();
    for first in (0..eliminated).step_by(4).rev() {
        let is_whole = first + 4 <= eliminated;
        let end = if is_whole { first + 4 } else { size };
        prefetch(&panel[first * size..eliminated.min(first + 4) * size], -AHEAD);
        if is_whole {
            let known = dot_four(four_columns(panel, size, first), &work[end..]);
            work[first..].iter_mut().zip(known).for_each(|(x, known)| *x -= known);
        }
        for k in (first..end.min(eliminated)).rev() {
            let known = dot(&panel[k * size..][k + 1..end], &work[k + 1..end]);
            work[k] -= known;
        }
    }
}

#[inline(always)]
fn solve_block_diagonal<T: Scalar, U: Scalar>(form: Form, d: &[T], x: &mut [U]) {
    let mut k = 0;
    while k < x.len() {
        if d[2 * k + 1] == T::ZERO {
            x[k] = x[k] / d[2 * k].cast();
            k += 1;
        } else {
            let [a, b, c] =
                invert_pair(form, [d[2 * k], d[2 * k + 1], d[2 * k + 2]].map(T::cast::<U>));
            (x[k], x[k + 1]) = (a * x[k] + form.mirror(b) * x[k + 1], b * x[k] + c * x[k + 1]);
            k += 2;
        }
    }
}

#[inline(always)]
fn solve_upper<T: Scalar, U: Scalar>(panel: &[T], side: &[T], eliminated: usize, work: &mut [U]) {
    let size = work.len();
    let (x, border) = work.split_at_mut(panel.len() / size);
    for k in 0..eliminated {
        x[k] -= dot(&side[k * border.len()..][..border.len()], border);
    }
    for k in (0..x.len()).rev() {
        if k < eliminated {
            x[k] = x[k] / panel[k * size + k].cast();
        }
        let factor = x[k];
        subtract_multiple(&mut x[..k.min(eliminated)], factor, &panel[k * size..]);
    }
}
