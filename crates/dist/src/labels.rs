//! Coarse indices, numbered over all ranks.

use sparsum_matrix::{Scalar, memory};
use sparsum_solve::Result;

use crate::halo::Halo;
use crate::layout::{Layout, Numbering};
use crate::{Matrix, World};

/// The label of a row that has none.
pub const NONE: u64 = u64::MAX;

/// A global coarse index or [`NONE`] for each own row.
pub struct Labels {
    pub(crate) of_row: Vec<u64>,
    pub(crate) rows: Layout,
    /// Who owns the coarse indices.
    pub(crate) coarse: Layout,
}

impl Labels {
    /// Numbers the chosen rows in their global order.
    pub(crate) fn number(world: &World, rows: &Layout, chosen: impl Fn(usize) -> bool) -> Self {
        let coarse = Layout::of(world, (0..rows.len()).filter(|&row| chosen(row)).count());
        let (mut next, mut of_row) = (coarse.own().start, memory::with_capacity(rows.len()));
        of_row.extend((0..rows.len()).map(|row| {
            let (label, chosen) = (next, chosen(row));
            next += u64::from(chosen);
            if chosen { label } else { NONE }
        }));
        Self { of_row, rows: rows.clone(), coarse }
    }

    /// Numbers the rows that are their own root, and gives every row the label of its root, which is
    /// a global row or [`NONE`].
    pub(crate) fn of_roots(world: &World, rows: &Layout, mut roots: Vec<u64>) -> Self {
        let first = rows.own().start;
        let numbered = Self::number(world, rows, |row| roots[row] == first + row as u64);
        let known = Numbering::spanning(rows, roots.iter().copied().filter(|&root| root != NONE));
        let labels = Halo::new(world, &known).extend(numbered.of_row, 1);
        for root in roots.iter_mut().filter(|root| **root != NONE) {
            *root = labels[known.local(*root) as usize];
        }
        Self { of_row: roots, ..numbered }
    }

    /// The same as the rows of a coarse level, which fewer ranks own if it is small.
    pub(crate) fn gathered(self) -> Self {
        Self { coarse: self.coarse.gathered(), ..self }
    }

    /// The matrix with `block` rows for each row here and `width` columns for each label.
    /// `entries(node, unknown)` are those of one of its rows, within the columns of its label.
    pub(crate) fn interpolation<T: Scalar, R: Iterator<Item = (usize, T)>>(
        &self,
        world: &World,
        [block, width]: [usize; 2],
        entries: impl Fn(usize, usize) -> R,
    ) -> Result<Matrix<T>> {
        let rows = self.rows.map(|start| start * block as u64);
        let cols = self.coarse.map(|start| start * width as u64);
        let room = if rows.len() == 0 { 0 } else { rows.len() * entries(0, 0).count() };
        let (mut ids, mut values) = (memory::with_capacity(room), memory::with_capacity(room));
        let mut offsets = memory::with_capacity(rows.len() + 1);
        offsets.push(0);
        for (node, &label) in self.of_row.iter().enumerate() {
            for unknown in 0..block {
                for (column, value) in entries(node, unknown).filter(|_| label != NONE) {
                    ids.push(label * width as u64 + column as u64);
                    values.push(value);
                }
                offsets.push(ids.len());
            }
        }
        Matrix::from_global(world, [&rows, &cols], offsets, &ids, values)
    }
}
