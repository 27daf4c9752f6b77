//! Incomplete factorisations whose entries are square tiles: they keep or drop a tile as a whole,
//! and pivot within the tiles of the diagonal. The scalar methods are Saad's, "Iterative
//! Methods for Sparse Linear Systems", 2003, chapter 10.

mod pattern;
mod threshold;
mod tile;
mod tiles;

use std::cmp::Ordering;

use sparsum_matrix::{Csr, Scalar};
use tiles::Tiles;

use super::{levels, power};
use crate::error::check_input;
use crate::{Error, Field};

/// Which tiles the factors have, and how they are found.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fill {
    /// As [`iluk`](super::iluk); level zero is the pattern of the matrix.
    Level(usize),
    /// As [`ilup`](super::ilup).
    Power(usize),
    /// As [`ilut`](super::ilut), with the Frobenius norm for the size of a tile.
    Threshold {
        /// The most tiles on a side of a row, as a multiple of the matrix's.
        fill: f64,
        /// The least size of a tile, as a share of the mean in its row.
        tau: f64,
    },
    /// Level zero, approached by Chow and Patel's sweeps over all tiles at once.
    Sweeps {
        /// The number of sweeps.
        count: usize,
        /// Their damping.
        omega: f64,
    },
}

/// Factors with `A ≈ (I + lower) D (I + upper)`, where `D` is block diagonal.
#[derive(Debug, Clone, PartialEq)]
pub struct BlockIncomplete<T> {
    /// The tiles below the diagonal.
    pub lower: Csr<T>,
    /// The tiles above it.
    pub upper: Csr<T>,
    /// `D⁻¹`.
    pub inverse_pivots: Csr<T>,
}

/// Factorises `a` in tiles of `size` by `size`.
///
/// # Panics
/// If `size` does not divide the rows.
pub fn block_ilu<T: Field>(
    a: &Csr<T>,
    size: usize,
    fill: Fill,
) -> Result<BlockIncomplete<T>, Error> {
    T::block_ilu(a, size, fill)
}

pub(crate) fn in_blocks<T: Scalar>(
    a: &Csr<T>,
    size: usize,
    fill: Fill,
) -> Result<BlockIncomplete<T>, Error> {
    check_input(a)?;
    assert!(size > 0 && a.rows().is_multiple_of(size), "tiles of {size} must fill the matrix");
    let (own, nodes) = (tiles::pattern(a, size), a.rows() / size);
    let pattern = match fill {
        Fill::Level(k @ 1..) => levels::fill(&own.offsets, &own.columns, k.min(nodes) as u32),
        Fill::Power(k) => power::fill(&own.offsets, &own.columns, k.min(nodes)),
        _ => own,
    };
    let a = Tiles::holding(a, size, pattern);
    match fill {
        Fill::Level(_) | Fill::Power(_) => pattern::eliminate(&a),
        Fill::Threshold { fill, tau } => threshold::eliminate(&a, fill, tau),
        Fill::Sweeps { count, omega } => pattern::sweep(&a, count, omega),
    }?
    .finish()
}

/// Factors that grow by rows, with `A ≈ (I + lower) (D + upper)`.
struct Factors<T> {
    lower: Tiles<T>,
    upper: Tiles<T>,
    inverse_pivots: Tiles<T>,
}

impl<T: Scalar> Factors<T> {
    fn for_matrix(a: &Tiles<T>) -> Self {
        let [lower, upper, inverse_pivots] =
            [a.count() / 2, a.count() / 2, a.rows()].map(|room| Tiles::with_capacity(a.size, room));
        Self { lower, upper, inverse_pivots }
    }

    /// Appends a row of `L D` and `U`, which has a tile on the diagonal.
    fn push_row(&mut self, columns: &[u32], values: &[T]) -> Result<(), Error> {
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
                    self.inverse_pivots.push(j, &tile::inverse(size, entry).ok_or(singular)?);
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
    fn divide(&self, multiplier: &mut [T], entry: &[T], k: usize) {
        tile::multiply(self.lower.size, multiplier, entry, self.inverse_pivots.tile(k));
    }

    fn finish(mut self) -> Result<BlockIncomplete<T>, Error> {
        let size = self.upper.size;
        let mut quotient = vec![T::ZERO; size * size];
        for row in 0..self.upper.rows() {
            for at in self.upper.span(row) {
                tile::multiply(
                    size,
                    &mut quotient,
                    self.inverse_pivots.tile(row),
                    self.upper.tile(at),
                );
                self.upper.tile_mut(at).copy_from_slice(&quotient);
            }
        }
        Ok(BlockIncomplete {
            lower: self.lower.into_entries()?,
            upper: self.upper.into_entries()?,
            inverse_pivots: self.inverse_pivots.into_entries()?,
        })
    }
}
