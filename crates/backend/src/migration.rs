//! Rows that have gone to other ranks than the caller gave them to.

use sparsum_matrix::{Scalar, memory};

/// What the caller of a repartitioning knows of a square matrix.
#[derive(Clone, Copy)]
pub struct Grouping<'a> {
    /// So many consecutive rows form a node. Rows that store the same columns stay together anyway.
    pub block: usize,
    /// Whether nothing but their order tells which rows form a node.
    pub keeps_order: bool,
    /// For each of this rank's rows, whether it is a constraint of a saddle point.
    pub constraints: Option<&'a [bool]>,
    /// If any rank has dense rows or columns, this rank's. They would draw all others into one part.
    pub hubs: Option<&'a [u32]>,
}

/// The way between the caller's rows and the solver's. All ranks must make the same calls. An item is `width` words.
pub trait Migration: Send + Sync {
    /// The rows and the entries that the caller gave this rank.
    fn given(&self) -> [usize; 2];
    /// The caller's number for each row that this rank has now.
    fn origins(&self) -> &[u64];
    /// Moves an item for each row.
    fn move_rows(&self, width: usize, given: &[u64], moved: &mut [u64]);
    /// Brings them back.
    fn return_rows(&self, width: usize, moved: &[u64], given: &mut [u64]);
    /// Moves an item for each entry. On both sides a row is in the order of its global columns.
    fn move_entries(&self, width: usize, given: &[u64], moved: &mut [u64]);
}

impl dyn Migration + '_ {
    /// The solver's rows of a table with so many columns.
    pub fn forward<T: Scalar>(&self, given: &[T], columns: usize) -> Vec<T> {
        let mut moved = memory::zeroed::<T>(columns * self.origins().len());
        self.move_rows(
            columns * size_of::<T>() / 8,
            bytemuck::cast_slice(given),
            bytemuck::cast_slice_mut(&mut moved),
        );
        moved
    }

    /// The caller's rows of a vector.
    pub fn back<T: Scalar>(&self, moved: &[T]) -> Vec<T> {
        let mut given = memory::zeroed::<T>(self.given()[0]);
        self.return_rows(
            size_of::<T>() / 8,
            bytemuck::cast_slice(moved),
            bytemuck::cast_slice_mut(&mut given),
        );
        given
    }

    /// The values of the solver's `entries`.
    pub fn values<T: Scalar>(&self, given: &[T], entries: usize) -> Vec<T> {
        let mut moved = memory::zeroed::<T>(entries);
        self.move_entries(
            size_of::<T>() / 8,
            bytemuck::cast_slice(given),
            bytemuck::cast_slice_mut(&mut moved),
        );
        moved
    }
}
