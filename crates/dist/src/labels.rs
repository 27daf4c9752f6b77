//! Coarse indices, numbered over all ranks.

use std::hint::select_unpredictable;

use sparsum_backend::NO_LABEL;
use sparsum_matrix::memory;

use crate::World;
use crate::halo::Halo;
use crate::layout::{Layout, Numbering};

/// The global root or label of a row that has none.
pub const NONE: u64 = u64::MAX;

/// A coarse index or none for each own row.
pub struct Labels {
    /// In the numbers of `coarse`.
    pub(crate) local: sparsum_cpu::Labels,
    pub(crate) rows: Layout,
    pub(crate) coarse: Numbering,
}

fn listed(
    len: usize,
    labels: impl Iterator<Item = u32>,
    coarse: &Numbering,
) -> sparsum_cpu::Labels {
    let mut of_row = memory::with_capacity(len);
    of_row.extend(labels);
    sparsum_cpu::Labels::new(of_row, coarse.len())
}

impl Labels {
    /// Numbers the chosen rows in their global order.
    pub(crate) fn number(world: &World, rows: &Layout, chosen: impl Fn(usize) -> bool) -> Self {
        let (mut count, mut of_row) = (0, memory::with_capacity(rows.len()));
        of_row.extend((0..rows.len()).map(|row| {
            let (label, chosen) = (count as u32, chosen(row));
            count += usize::from(chosen);
            select_unpredictable(chosen, label, NO_LABEL)
        }));
        let coarse = Numbering::spanning(&Layout::of(world, count), []);
        Self { local: sparsum_cpu::Labels::new(of_row, count), rows: rows.clone(), coarse }
    }

    /// Numbers the rows that are their own root, and gives every row the label of its root, which is
    /// a global row or [`NONE`].
    pub(crate) fn of_roots(world: &World, rows: &Layout, roots: &[u64]) -> Self {
        let first = rows.own().start;
        let numbered = Self::number(world, rows, |row| roots[row] == first + row as u64);
        let known = Numbering::spanning(rows, roots.iter().copied().filter(|&root| root != NONE));
        // Labels rise with their roots, so the ghosts of both are in one order.
        let ghosts = Halo::new(world, &known).gather(|row| numbered.global(row));
        let coarse = Numbering { ghosts, layout: numbered.coarse.layout };
        let label =
            |&root: &u64| match numbered.local.of_row().get(root.wrapping_sub(first) as usize) {
                Some(&label) => label,
                None if root == NONE => NO_LABEL,
                None => known.local(root) - rows.len() as u32 + coarse.own() as u32,
            };
        Self {
            local: listed(roots.len(), roots.iter().map(label), &coarse),
            rows: numbered.rows,
            coarse,
        }
    }

    /// The global label of a row, or [`NONE`].
    fn global(&self, row: usize) -> u64 {
        match self.local.of_row()[row] {
            NO_LABEL => NONE,
            label => self.coarse.global(label as usize),
        }
    }

    /// The labels of the own rows and then `more`, in a numbering that has them all.
    fn renumbered(&self, coarse: &Numbering, more: &[u64]) -> sparsum_cpu::Labels {
        let all = (0..self.rows.len()).map(|row| self.global(row)).chain(more.iter().copied());
        let local = all.map(|label| if label == NONE { NO_LABEL } else { coarse.local(label) });
        listed(self.rows.len() + more.len(), local, coarse)
    }

    /// The same as the rows of a coarse level, which fewer ranks own if it is small.
    pub(crate) fn gathered(self) -> Self {
        let layout = self.coarse.layout.gathered();
        if layout == self.coarse.layout {
            return self;
        }
        let all = (0..self.coarse.len()).map(|label| self.coarse.global(label));
        let coarse = Numbering::spanning(&layout, all);
        Self { local: self.renumbered(&coarse, &[]), rows: self.rows, coarse }
    }

    /// The labels of the own rows and of a halo's ghosts, and their numbering.
    pub(crate) fn extended(&self, halo: &Halo) -> (sparsum_cpu::Labels, Numbering) {
        let of_ghosts = halo.gather(|row| self.global(row));
        let coarse = self.coarse.with(of_ghosts.iter().copied().filter(|&label| label != NONE));
        (self.renumbered(&coarse, &of_ghosts), coarse)
    }
}
