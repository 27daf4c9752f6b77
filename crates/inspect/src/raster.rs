//! The pattern of a matrix, shrunk or enlarged to a picture's size.

use rayon::prelude::*;
use sparsum_matrix::{Csr, Scalar};

/// A side of a picture is at least this share of the longest allowed, so that a vector shows.
const THINNEST: usize = 16;

/// The number of stored entries under each dot of a picture.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Raster {
    /// The cells down and across. A cell is one place of the matrix, or a block of them.
    cells: [usize; 2],
    /// The dots of a cell in each direction.
    zoom: [usize; 2],
    counts: Vec<u64>,
}

impl Raster {
    /// A picture in the proportions of `a`, with at most `side` dots in each direction, or nothing
    /// if `a` has no rows or no columns.
    pub fn of<T: Scalar>(a: &Csr<T>, side: usize) -> Option<Self> {
        let sizes @ [rows, cols] = [a.rows(), a.cols()];
        if rows == 0 || cols == 0 {
            return None;
        }
        let dots = sizes.map(|size| (size * side / rows.max(cols)).max(side / THINNEST).max(1));
        let cells @ [down, across] = [0, 1].map(|axis| sizes[axis].min(dots[axis]));
        let mut counts = vec![0; down * across];
        counts.par_chunks_mut(across).enumerate().for_each(|(line, counts)| {
            let [start, end] =
                [line, line + 1].map(|line| a.offsets()[(line * rows).div_ceil(down)]);
            for &column in &a.columns()[start..end] {
                counts[column as usize * across / cols] += 1;
            }
        });
        Some(Self { cells, zoom: [0, 1].map(|axis| dots[axis] / cells[axis]), counts })
    }

    /// The dots down and across.
    pub fn size(&self) -> [usize; 2] {
        [0, 1].map(|axis| self.cells[axis] * self.zoom[axis])
    }

    /// The entries under a dot; none outside the picture.
    pub fn count(&self, y: usize, x: usize) -> u64 {
        let (line, place, [down, across]) = (y / self.zoom[0], x / self.zoom[1], self.cells);
        if line < down && place < across { self.counts[line * across + place] } else { 0 }
    }

    /// The most entries under any dot.
    pub fn fullest(&self) -> u64 {
        self.counts.iter().copied().max().unwrap_or(0)
    }
}
