//! Factors made of blocks, finished and growing.

use std::cmp::Ordering;

use sparsum_matrix::{Csr, Scalar};

use super::block;
use super::matrix::BlockMatrix;
use crate::error::Error;

/// Factors with `A ≈ (I + lower) D (I + upper)`, where `D` is block diagonal.
#[derive(Debug, Clone, PartialEq)]
pub struct BlockIncomplete<T> {
    /// The blocks below the diagonal.
    pub lower: Csr<T>,
    /// The blocks above it.
    pub upper: Csr<T>,
    /// `D⁻¹`.
    pub inverse_pivots: Csr<T>,
}

/// Factors that grow by rows, with `A ≈ (I + lower) (D + upper)`.
pub struct Factors<T> {
    pub lower: BlockMatrix<T>,
    pub upper: BlockMatrix<T>,
    pub inverse_pivots: BlockMatrix<T>,
}

impl<T: Scalar> Factors<T> {
    pub fn for_matrix(a: &BlockMatrix<T>) -> Self {
        let [lower, upper, inverse_pivots] = [a.count() / 2, a.count() / 2, a.rows()]
            .map(|room| BlockMatrix::with_capacity(a.size, room));
        Self { lower, upper, inverse_pivots }
    }

    /// Appends a row of `L D` and `U`, which has a block on the diagonal.
    pub fn push_row(&mut self, columns: &[u32], values: &[T]) -> Result<(), Error> {
        let (row, size) = (self.lower.rows(), self.lower.size);
        if !values.iter().all(|value| value.is_finite()) {
            return Err(Error::Overflow);
        }
        let mut multiplier = vec![T::ZERO; size * size];
        for (&j, entry) in columns.iter().zip(values.chunks_exact(size * size)) {
            match (j as usize).cmp(&row) {
                Ordering::Less => {
                    self.divide(&mut multiplier, entry, j as usize);
                    self.lower.push(j, &multiplier);
                }
                Ordering::Equal => {
                    let singular = Error::ZeroPivot { row: row * size };
                    self.inverse_pivots.push(j, &block::inverse(size, entry).ok_or(singular)?);
                }
                Ordering::Greater => self.upper.push(j, entry),
            }
        }
        for part in [&mut self.lower, &mut self.upper, &mut self.inverse_pivots] {
            part.close_row();
        }
        Ok(())
    }

    /// Sets `multiplier` to `entry` divided by pivot `k` on the right.
    pub fn divide(&self, multiplier: &mut [T], entry: &[T], k: usize) {
        block::multiply(self.lower.size, multiplier, entry, self.inverse_pivots.block(k));
    }

    pub fn finish(mut self) -> Result<BlockIncomplete<T>, Error> {
        let size = self.upper.size;
        let mut quotient = vec![T::ZERO; size * size];
        for row in 0..self.upper.rows() {
            for at in self.upper.span(row) {
                block::multiply(
                    size,
                    &mut quotient,
                    self.inverse_pivots.block(row),
                    self.upper.block(at),
                );
                self.upper.block_mut(at).copy_from_slice(&quotient);
            }
        }
        Ok(BlockIncomplete {
            lower: self.lower.into_entries()?,
            upper: self.upper.into_entries()?,
            inverse_pivots: self.inverse_pivots.into_entries()?,
        })
    }
}
