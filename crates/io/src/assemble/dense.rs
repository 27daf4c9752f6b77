//! Dense matrices from values that come column by column.

use rayon::prelude::*;

use super::Symmetry;
use crate::error::{Result, Warning};
use crate::matrix::Value;
use crate::{Matrix, memory};

/// How many values a file holds: all, or those of the lower triangle.
pub(crate) fn stored_values(rows: usize, cols: usize, symmetry: Symmetry) -> usize {
    match symmetry {
        Symmetry::General => rows * cols,
        Symmetry::Skew => rows * rows.saturating_sub(1) / 2,
        Symmetry::Symmetric | Symmetry::Hermitian => rows * (rows + 1) / 2,
    }
}

/// Builds the matrix from its [`stored_values`].
pub(crate) fn from_columns<T: Value>(
    (rows, cols): (usize, usize),
    symmetry: Symmetry,
    stored: Vec<T>,
    warnings: &mut Vec<Warning>,
) -> Result<Matrix> {
    // Each column is read a few cache lines at a time.
    const BAND: usize = 32;
    if cols == 0 || (symmetry == Symmetry::General && rows.min(cols) <= 1) {
        return Ok(T::dense_from(rows, cols, stored));
    }
    let gap = usize::from(symmetry == Symmetry::Skew);
    let lower =
        |i: usize, j: usize| stored[j * (rows - gap) - j * j.saturating_sub(1) / 2 + i - j - gap];
    let entry = |i: usize, j: usize| match symmetry {
        Symmetry::General => stored[j * rows + i],
        Symmetry::Skew if i == j => T::ZERO,
        _ if i >= j => lower(i, j),
        _ => symmetry.mirror(lower(j, i)),
    };
    let mut values = memory::zeroed(rows * cols)?;
    let bands = values.par_chunks_mut(BAND * cols).with_min_len((1 << 12) / cols + 1);
    bands.enumerate().for_each(|(band, values)| {
        for j in 0..cols {
            for (i, row) in values.chunks_exact_mut(cols).enumerate() {
                row[j] = entry(band * BAND + i, j);
            }
        }
    });
    warnings.extend(symmetry.check_diagonal((0..rows.min(cols)).map(|i| (i, entry(i, i)))));
    Ok(T::dense_from(rows, cols, values))
}
