//! Coarse indices, numbered over all ranks.

use std::hint::select_unpredictable;

use sparsum_backend::{Borders, NO_LABEL, Result};
use sparsum_matrix::memory::{self, Collect};

use crate::halo::Halo;
use crate::layout::{Layout, Numbering};
use crate::{Dist, World};

/// A coarse level gives a host and a device no fewer nodes than this, since messages would cost more than they.
const FEWEST_NODES: [u64; 2] = [500, 4000];

/// The global root or label of a row that has none.
pub const NONE: u64 = u64::MAX;

/// A coarse index or none for each own row.
pub struct Labels<L> {
    /// In the numbers of `coarse`.
    pub(crate) local: L,
    pub(crate) rows: Layout,
    pub(crate) coarse: Numbering,
    /// Whether no rank has a label of another.
    pub(crate) are_own: bool,
}

/// Labels that the host has found.
pub type Listed = Labels<Vec<u32>>;

impl Listed {
    /// Numbers the chosen rows in their global order.
    pub(crate) fn number(world: &World, rows: &Layout, chosen: impl Fn(usize) -> bool) -> Self {
        let (mut count, mut local) = (0, memory::with_capacity(rows.len()));
        local.extend((0..rows.len()).map(|row| {
            let (label, chosen) = (count as u32, chosen(row));
            count += usize::from(chosen);
            select_unpredictable(chosen, label, NO_LABEL)
        }));
        let coarse = Numbering::spanning(&Layout::of(world, count), []);
        Self { local, rows: rows.clone(), coarse, are_own: true }
    }

    /// Numbers the rows that are their own root, and gives every row the label of its root, which is
    /// a global row or [`NONE`].
    pub(crate) fn of_roots(world: &World, rows: &Layout, roots: &[u64]) -> Self {
        let first = rows.own().start;
        let numbered = Self::number(world, rows, |row| roots[row] == first + row as u64);
        let known = Numbering::spanning(rows, roots.iter().copied().filter(|&root| root != NONE));
        // Labels rise with their roots, so the ghosts of both are in one order.
        let ghosts = Halo::new(world, &known).gather(|row| numbered.global(numbered.local[row]));
        let coarse = Numbering { ghosts, layout: numbered.coarse.layout };
        let label = |&root: &u64| match numbered.local.get(root.wrapping_sub(first) as usize) {
            Some(&label) => label,
            None if root == NONE => NO_LABEL,
            None => known.local(root) - rows.len() as u32 + coarse.own() as u32,
        };
        Self {
            local: roots.iter().map(label).into_vec(),
            rows: numbered.rows,
            coarse,
            are_own: false,
        }
    }
}

impl<L> Labels<L> {
    /// The global number of a label, or [`NONE`].
    fn global(&self, label: u32) -> u64 {
        if label == NO_LABEL { NONE } else { self.coarse.global(label as usize) }
    }
}

impl<B: Borders> Dist<B> {
    pub(crate) fn upload_labels(&self, listed: Listed) -> Result<Labels<B::Labels>> {
        let Labels { local, rows, coarse, are_own } = listed;
        let local = self.alone(self.inner.upload_labels(local, coarse.len()))?;
        Ok(Labels { local, rows, coarse, are_own })
    }

    /// Numbers across the ranks the labels that each has found for its own rows alone.
    pub(crate) fn joined(&self, rows: &Layout, local: &B::Labels) -> Result<Labels<B::Labels>> {
        let count = self.inner.label_count(local);
        let coarse = Numbering::spanning(&Layout::of(&self.world, count), []);
        let local = self.alone(self.inner.relabeled(local, rows.len(), &[], &[], count))?;
        Ok(Labels { local, rows: rows.clone(), coarse, are_own: true })
    }

    /// The same as the rows of a coarse level, which fewer ranks own if it is small.
    pub(crate) fn gathered(&self, labels: Labels<B::Labels>) -> Result<Labels<B::Labels>> {
        let layout = labels.coarse.layout.gathered(FEWEST_NODES[usize::from(!B::IS_HOST)]);
        if layout == labels.coarse.layout {
            return Ok(labels);
        }
        let all = Vec::from_iter((0..labels.coarse.len()).map(|label| labels.coarse.global(label)));
        let (coarse, rows) = (Numbering::spanning(&layout, all.iter().copied()), labels.rows);
        let local = self.inner.relabeled(
            &labels.local,
            rows.len(),
            &coarse.locals(&all),
            &[],
            coarse.len(),
        );
        Ok(Labels { local: self.alone(local)?, rows, coarse, are_own: false })
    }

    /// The labels of the own rows and of a halo's ghosts, and their numbering.
    pub(crate) fn labels_with_ghosts(
        &self,
        labels: &Labels<B::Labels>,
        halo: &Halo,
    ) -> Result<(B::Labels, Numbering)> {
        let mut shared = self.alone(self.inner.labels_at(&labels.local, &halo.shared))?.into_iter();
        let of_ghosts = halo.gather(|_| labels.global(shared.next().expect("one for each")));
        let coarse = labels.coarse.with(of_ghosts.iter().copied().filter(|&label| label != NONE));
        let more = of_ghosts
            .iter()
            .map(|&id| if id == NONE { NO_LABEL } else { coarse.local(id) })
            .into_vec();
        let (kept, renamed) = (labels.rows.len(), labels.coarse.ghosts_in(&coarse));
        Ok((
            self.alone(self.inner.relabeled(&labels.local, kept, &renamed, &more, coarse.len()))?,
            coarse,
        ))
    }
}
