//! Built-in model problems.

use std::ops::Range;

use rayon::prelude::*;
use sparsum_backend::{Error, Result};
use sparsum_matrix::memory::{self, cut};
use sparsum_matrix::{Csr, MAX_DIMENSION};

/// The seven-point Laplacian on an `n` by `n` by `n` grid with fixed walls.
pub fn poisson(n: usize) -> Result<Csr<f64>> {
    stretched_poisson(n, 1.0)
}

/// The same with spacings of 1, `stretch` and its square along the three axes.
pub fn stretched_poisson(n: usize, stretch: f64) -> Result<Csr<f64>> {
    let grid = Grid::new(n, stretch, MAX_DIMENSION)?;
    let (offsets, columns, values) = grid.generate(0..grid.rows(), |column| column as u32)?;
    Csr::new(grid.rows(), offsets, columns, values).map_err(|fault| Error::Input(fault.to_string()))
}

/// The matrix of [`stretched_poisson`], of which any rows can be made by themselves.
pub struct Grid {
    n: usize,
    couplings: [f64; 3],
}

impl Grid {
    /// A grid that may have up to `most_rows` points.
    pub fn new(n: usize, stretch: f64, most_rows: usize) -> Result<Self> {
        let couplings = [0, -2, -4].map(|power| stretch.powi(power));
        if !(stretch > 0.0 && couplings[2].is_normal()) {
            return Err(Error::Input(format!(
                "an anisotropy of {stretch} is not between 1e-76 and 1e76"
            )));
        }
        if !n.checked_pow(3).is_some_and(|rows| (1..=most_rows).contains(&rows)) {
            let most = (most_rows as f64).cbrt() as usize;
            return Err(Error::Input(format!("a grid of size {n} is not between 1 and {most}")));
        }
        Ok(Self { n, couplings })
    }

    /// The rows of the matrix.
    pub fn rows(&self) -> usize {
        self.n.pow(3)
    }

    /// The entries of the rows before this one.
    pub fn entries_before(&self, row: usize) -> usize {
        // A row lacks an entry for each wall that it touches.
        let at_walls = |stride: usize| {
            let (periods, rest) = (row / (stride * self.n), row % (stride * self.n));
            2 * periods * stride + rest.min(stride) + rest.saturating_sub(stride * (self.n - 1))
        };
        7 * row - at_walls(1) - at_walls(self.n) - at_walls(self.n * self.n)
    }

    /// The offsets, columns and values of some rows. `index` gives a column its type.
    pub fn generate<I: bytemuck::Pod + Send>(
        &self,
        rows: Range<usize>,
        index: impl Fn(usize) -> I + Sync,
    ) -> Result<(Vec<usize>, Vec<I>, Vec<f64>)> {
        let (n, [along_x, along_y, along_z]) = (self.n, self.couplings);
        let (plane, base) = (n * n, self.entries_before(rows.start));
        let before = |row: usize| self.entries_before(row.min(rows.end)) - base;
        let entries = before(rows.end);
        sparsum_backend::host_memory::check_room(
            ((8 + size_of::<I>()) * entries + 8 * rows.len()) as u64,
        )?;
        let sizes = || rows.clone().step_by(plane).map(|row| before(row + plane) - before(row));
        let mut offsets = memory::zeroed(rows.len() + 1);
        let (mut columns, mut values) = (memory::zeroed(entries), memory::zeroed(entries));
        let pieces = (
            offsets[1..].par_chunks_mut(plane),
            cut(&mut columns, sizes()),
            cut(&mut values, sizes()),
        );
        pieces.into_par_iter().enumerate().for_each(|(piece, (ends, columns, values))| {
            let first = rows.start + piece * plane;
            let (start, mut len) = (before(first), 0);
            for (row, end) in (first..).zip(ends) {
                let (line, x) = (row / n, row % n);
                let axes = [(x, 1, along_x), (line % n, n, along_y), (line / n, plane, along_z)];
                let mut put = |column: usize, value| {
                    (columns[len], values[len]) = (index(column), value);
                    len += 1;
                };
                for (position, stride, coupling) in axes.into_iter().rev() {
                    if position > 0 {
                        put(row - stride, -coupling);
                    }
                }
                put(row, 2.0 * (along_x + along_y + along_z));
                for (position, stride, coupling) in axes {
                    if position + 1 < n {
                        put(row + stride, -coupling);
                    }
                }
                *end = start + len;
            }
        });
        Ok((offsets, columns, values))
    }
}
