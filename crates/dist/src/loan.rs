//! The rows of a matrix in the form that one local operation needs: in a wider numbering, with the
//! rows of other ranks, or without their columns.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use sparsum_backend::{Error, Result, Shape};
use sparsum_matrix::{Csr, Scalar};

use crate::halo::Halo;
use crate::layout::Numbering;
use crate::matrix::Frame;
use crate::patch::{DROPPED, Patch, Renumbered, Triplet};
use crate::{Matrix, lock};

/// Patched rows. If nothing else refers to them they are the matrix's own, which cannot be used
/// until it gets them back at the end of the loan.
pub struct Loan<'a, T: Scalar> {
    rows: Option<Arc<Csr<T>>>,
    owner: Option<(&'a Matrix<T>, Patch<T>)>,
}

impl<T: Scalar> Loan<'_, T> {
    pub fn csr(&self) -> Arc<Csr<T>> {
        self.rows.clone().expect("only the drop takes them")
    }
}

impl<T: Scalar> Drop for Loan<'_, T> {
    fn drop(&mut self) {
        if let Some(((owner, inverse), rows)) = self.owner.take().zip(self.rows.take()) {
            *lock(&owner.entries) = Some(inverse.apply(Arc::unwrap_or_clone(rows)).into());
        }
    }
}

/// An entry of a row that is on its way to another rank.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
struct Term<T> {
    column: u64,
    value: T,
}

impl<T: Scalar> Matrix<T> {
    pub(crate) fn lend(&self, patch: Patch<T>) -> Loan<'_, T> {
        let mut entries = lock(&self.entries);
        let (rows, owner) = match entries.take().map(Arc::try_unwrap).expect("one loan at a time") {
            Ok(rows) => {
                let inverse = patch.inverse(&rows);
                (patch.apply(rows), Some((self, inverse)))
            }
            Err(shared) => {
                *entries = Some(shared.clone());
                (patch.copy(&shared), None)
            }
        };
        Loan { rows: Some(rows.into()), owner }
    }

    /// Two loans at a time, perhaps of one matrix.
    pub(crate) fn lend_both(pair: [(&Self, Patch<T>); 2]) -> [Loan<'_, T>; 2] {
        let _forces_copies =
            Arc::ptr_eq(&pair[0].0.entries, &pair[1].0.entries).then(|| pair[0].0.csr());
        pair.map(|(a, patch)| a.lend(patch))
    }

    fn patch(&self, ghosts: &[u32], shape: (usize, usize), extra: Vec<Triplet<T>>) -> Patch<T> {
        let (a, border) = (&self.csr(), &self.frame.border);
        Renumbered { a, rows: self.rows(), border, ghosts }.patch(shape, extra)
    }

    /// The own rows and `extra` entries in a matrix of so many rows, in a wider numbering.
    pub(crate) fn widening(
        &self,
        rows: usize,
        wide: &Numbering,
        extra: Vec<Triplet<T>>,
    ) -> Patch<T> {
        self.patch(&self.frame.columns.ghosts_in(wide), (rows, wide.len()), extra)
    }

    /// The same without the ghosts' columns, in a matrix of any shape.
    pub(crate) fn narrowing(&self, shape: (usize, usize), extra: Vec<Triplet<T>>) -> Patch<T> {
        self.patch(&vec![DROPPED; self.frame.columns.ghosts.len()], shape, extra)
    }

    /// The nodes of `block` unknowns that a square matrix reaches, and its rows with a column for each of their unknowns.
    pub(crate) fn in_whole_nodes(&self, block: usize) -> Result<(Numbering, Loan<'_, T>)> {
        let (columns, size) = (&self.frame.columns, block as u64);
        if !columns.layout.keeps_whole(block) {
            return Err(Error::Parameter(format!(
                "a node of {block} unknowns is split between two ranks; give the block size"
            )));
        }
        let layout = columns.layout.map(|start| start / size);
        let nodes = Numbering::spanning(&layout, columns.ghosts.iter().map(|id| id / size));
        let loan = match nodes.in_blocks(block) {
            whole if whole == *columns => Loan { rows: Some(self.csr()), owner: None },
            whole => self.lend(self.widening(whole.len(), &whole, vec![])),
        };
        Ok((nodes, loan))
    }

    /// The own rows in the own columns.
    pub(crate) fn block(&self) -> Arc<Csr<T>> {
        if self.frame.columns.ghosts.is_empty() {
            return self.csr();
        }
        self.narrowing((self.rows(), self.cols()), Vec::new()).copy(&self.csr()).into()
    }

    /// The rows that are ghosts to a halo, each under the `number` that it has in the numbering of
    /// all their columns, and that numbering.
    fn fetch(
        &self,
        halo: &Halo,
        number: impl Fn(usize, &Numbering) -> u32,
    ) -> (Vec<Triplet<T>>, Numbering) {
        let (csr, columns) = (self.csr(), &self.frame.columns);
        let (lengths, terms) = halo.gather_lists(|row| {
            csr.row(row).map(|(j, value)| Term { column: columns.global(j), value })
        });
        let wide = columns.with(terms.iter().map(|term| term.column));
        let (mut triplets, mut rest) = (Vec::with_capacity(terms.len()), &terms[..]);
        for (ghost, len) in lengths.into_iter().enumerate() {
            let (row, terms) = (number(ghost, &wide), rest.split_off(..len).expect("as announced"));
            triplets.extend(terms.iter().map(|term| (row, wide.local(term.column), term.value)));
        }
        (triplets, wide)
    }

    /// The change to a row for each column of `left`, and the numbering of their columns.
    pub(crate) fn fetching(&self, left: &Frame) -> (Patch<T>, Numbering) {
        assert_eq!(left.columns.layout, self.frame.rows);
        let (fetched, wide) = self.fetch(left.halo(), |ghost, _| (self.rows() + ghost) as u32);
        (self.widening(left.columns.len(), &wide, fetched), wide)
    }

    /// The rows after that change.
    pub(crate) fn rows_for(&self, left: &Frame) -> (Loan<'_, T>, Numbering) {
        let (patch, wide) = self.fetching(left);
        (self.lend(patch), wide)
    }

    /// A square matrix with the rows of its ghosts filled in, and its numbering.
    pub(crate) fn overlapped(&self) -> (Loan<'_, T>, Numbering) {
        let ghosts = &self.frame.columns.ghosts;
        let (fetched, wide) =
            self.fetch(self.frame.halo(), |ghost, wide| wide.local(ghosts[ghost]));
        (self.lend(self.widening(wide.len(), &wide, fetched)), wide)
    }
}
