//! The finished factors, and the two sweeps over them: a launch for each level.

use std::sync::Arc;

use sparsum_backend::Result;
use sparsum_matrix::memory::Collect;
use sparsum_matrix::{LANES, Scalar};

use super::batch::{Batch, Batches};
use super::elimination::Stored;
use super::front::{Front, SIDE};
use super::tree::Tree;
use crate::runtime::buffer::Buffer;
use crate::runtime::launch::fields;
use crate::runtime::sources::{File, Unit, Variant};
use crate::runtime::stream::Stream;

/// The warps that share a block of vectors.
const GROUPS: usize = LANES / 4;

pub struct Factors<T> {
    variant: Variant,
    _stored: Stored,
    /// The blocks of rows and the blocks of pivots on each level, from the roots on.
    levels: Vec<[Batch; 2]>,
    words: Buffer<u32>,
    /// The rows of all fronts together.
    slots: usize,
    /// For one vector, and for a block once there has been one.
    scratch: [Option<Scratch<T>>; 2],
}

struct Scratch<T> {
    rows: Buffer<T>,
    solved: Buffer<T>,
    progress: Buffer<u32>,
}

impl<T: Scalar> Factors<T> {
    pub fn new(
        stream: &Arc<Stream>,
        tree: &Tree,
        fronts: &[Front],
        stored: Stored,
        variant: Variant,
    ) -> Result<Self> {
        let mut batches = Batches::default();
        let levels = tree.plan.levels.iter().map(|level| {
            let numbers = (level.start as u32..level.end as u32).into_vec();
            let rows = batches.add(&numbers, |at| fronts[at].size.div_ceil(SIDE));
            [rows, batches.add(&numbers, |at| fronts[at].eliminated.div_ceil(SIDE))]
        });
        let (levels, slots) = (levels.into_vec(), fronts.iter().map(|front| front.size).sum());
        let mut factors = Self {
            variant,
            _stored: stored,
            levels,
            words: batches.upload(stream)?,
            slots,
            scratch: [None, None],
        };
        factors.scratch[0] = Some(factors.new_scratch(tree, false)?);
        Ok(factors)
    }

    fn new_scratch(&self, tree: &Tree, is_block: bool) -> Result<Scratch<T>> {
        let (stream, (width, groups)) =
            (self.words.stream(), if is_block { (LANES, GROUPS) } else { (1, 1) });
        Ok(Scratch {
            rows: Buffer::new(stream, width * self.slots)?,
            solved: Buffer::new(stream, width * tree.orders[0].len())?,
            progress: Buffer::new(stream, groups * tree.fronts.len() + self.levels.len())?,
        })
    }

    pub fn substitute(
        &mut self,
        tree: &Tree,
        b: &Buffer<T>,
        x: &Buffer<T>,
        is_transposed: bool,
    ) -> Result<()> {
        let (rows, is_block) = (tree.orders[0].len(), b.len() != tree.orders[0].len());
        assert!(x.len() == b.len() && (!is_block || b.len() == LANES * rows));
        if is_block && self.scratch[1].is_none() {
            self.scratch[1] = Some(self.new_scratch(tree, true)?);
        }
        let Scratch { rows, solved, progress } =
            self.scratch[usize::from(is_block)].as_ref().expect("it was made");
        let (names, groups) = if is_block {
            (["forward_block", "backward_block"], GROUPS)
        } else {
            (["forward", "backward"], 1)
        };
        let (unit, count) = (Unit(File::FrontSolve, self.variant), self.levels.len());
        for (direction, vector) in [b, x].into_iter().enumerate() {
            let axis = direction ^ usize::from(is_transposed && !tree.form.is_symmetric());
            progress.clear();
            for step in 0..count {
                let batch =
                    self.levels[if direction == 0 { count - 1 - step } else { step }][direction];
                let ticket = progress.len() - count + step;
                let sweep = fields![
                    rows,
                    solved,
                    vector,
                    tree.orders[axis],
                    tree.scales[axis],
                    axis,
                    progress,
                    ticket
                ];
                let arguments = fields![tree, batch.of(&self.words), sweep];
                self.words.stream().launch(
                    unit,
                    names[direction],
                    batch.grid(groups, 32),
                    &arguments,
                );
            }
        }
        Ok(())
    }
}
