//! The rows of a matrix in the form that one local operation needs: in a wider numbering, with the
//! rows of other ranks, or without their columns.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use sparsum_backend::{DROPPED, Error, Result, Shape, Triplet};
use sparsum_matrix::{Csr, Scalar};

use crate::change::Change;
use crate::halo::Halo;
use crate::layout::Numbering;
use crate::local::Local;
use crate::matrix::{Frame, sorted};
use crate::patch::Patch;
use crate::{Matrix, lock};

/// Changed rows. On the host, if nothing else refers to them, they are the matrix's own, which cannot be used
/// until it gets them back at the end of the loan.
pub struct Loan<'a, T: Scalar> {
    rows: Option<Local<T>>,
    owner: Option<(&'a Matrix<T>, Patch<T>)>,
}

impl<T: Scalar> Loan<'_, T> {
    pub fn local(&self) -> Local<T> {
        self.rows.clone().expect("only the drop takes them")
    }
}

impl<T: Scalar> Drop for Loan<'_, T> {
    fn drop(&mut self) {
        if let Some(((owner, inverse), Local::Host(rows))) = self.owner.take().zip(self.rows.take())
        {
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
    pub(crate) fn lend(&self, change: Change<T>) -> Loan<'_, T> {
        if let Some(rows) = &self.resident {
            return Loan { rows: Some(change.on_device(&**rows)), owner: None };
        }
        let patch = change.into_patch(&self.csr(), &self.frame.border);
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
    pub(crate) fn lend_both(pair: [(&Self, Change<T>); 2]) -> [Loan<'_, T>; 2] {
        let _forces_copies =
            Arc::ptr_eq(&pair[0].0.entries, &pair[1].0.entries).then(|| pair[0].0.local());
        pair.map(|(a, change)| a.lend(change))
    }

    /// The own rows and `extra` entries in a matrix of so many rows, in a wider numbering.
    pub(crate) fn widening(
        &self,
        rows: usize,
        wide: &Numbering,
        extra: Vec<Triplet<T>>,
    ) -> Change<T> {
        let ghosts = self.frame.columns.ghosts_in(wide);
        Change { kept: self.rows(), shape: (rows, wide.len()), ghosts, extra }
    }

    /// The same without the ghosts' columns, in a matrix of any shape.
    pub(crate) fn narrowing(&self, shape: (usize, usize), extra: Vec<Triplet<T>>) -> Change<T> {
        let ghosts = vec![DROPPED; self.frame.columns.ghosts.len()];
        Change { kept: self.rows(), shape, ghosts, extra }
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
            whole if whole == *columns => Loan { rows: Some(self.local()), owner: None },
            whole => self.lend(self.widening(whole.len(), &whole, vec![])),
        };
        Ok((nodes, loan))
    }

    /// The own rows in the own columns, of which there is at least one if it `is_operator`.
    pub(crate) fn block(&self, is_operator: bool) -> Local<T> {
        let cols = self.cols().max(is_operator.into());
        let change = self.narrowing((self.rows(), cols), Vec::new());
        match self.local() {
            whole if self.frame.columns.ghosts.is_empty() && whole.cols() == cols => whole,
            Local::Host(a) => change.into_patch(&a, &self.frame.border).copy(&a).into(),
            Local::Device(a) => change.on_device(&*a),
        }
    }

    /// The rows that are ghosts to a halo, each under the `number` that it has in the numbering of
    /// all their columns, and that numbering.
    fn fetch(
        &self,
        halo: &Halo,
        number: impl Fn(usize, &Numbering) -> u32,
    ) -> (Vec<Triplet<T>>, Numbering) {
        let ((csr, places), columns) = (self.local().rows_at(&halo.shared), &self.frame.columns);
        let (lengths, terms) = halo.gather_lists(&places, |row| {
            csr.row(row).map(|(j, value)| Term { column: columns.global(j), value })
        });
        let wide = columns.with(terms.iter().map(|term| term.column));
        let (mut triplets, mut rest) = (Vec::with_capacity(terms.len()), &terms[..]);
        let column = wide.finder();
        for (ghost, len) in lengths.into_iter().enumerate() {
            let (row, terms) = (number(ghost, &wide), rest.split_off(..len).expect("as announced"));
            triplets.extend(terms.iter().map(|term| (row, column(term.column), term.value)));
        }
        drop(column);
        (triplets, wide)
    }

    /// The change to a row for each column of `left`, and the numbering of their columns.
    pub(crate) fn fetching(&self, left: &Frame) -> (Change<T>, Numbering) {
        assert_eq!(left.columns.layout, self.frame.rows);
        let (fetched, wide) = self.fetch(left.halo(), |ghost, _| (self.rows() + ghost) as u32);
        (self.widening(left.columns.len(), &wide, fetched), wide)
    }

    /// The rows after that change.
    pub(crate) fn rows_for(&self, left: &Frame) -> (Loan<'_, T>, Numbering) {
        let (change, wide) = self.fetching(left);
        (self.lend(change), wide)
    }

    /// A square matrix with the rows of its ghosts filled in, and its numbering.
    pub(crate) fn overlapped(&self) -> (Loan<'_, T>, Numbering) {
        let ghosts = &self.frame.columns.ghosts;
        let (fetched, wide) =
            self.fetch(self.frame.halo(), |ghost, wide| wide.local(ghosts[ghost]));
        (self.lend(self.widening(wide.len(), &wide, fetched)), wide)
    }

    /// A copy of that, in which those rows are sorted too.
    pub(crate) fn sorted_overlap(&self) -> (Local<T>, Numbering) {
        let (rows, wide) = self.overlapped();
        match rows.local() {
            Local::Host(rows) => (sorted(Csr::clone(&rows), self.rows()..wide.len()).into(), wide),
            on_device => (on_device, wide),
        }
    }
}
