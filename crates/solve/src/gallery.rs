//! Built-in model problems.

use rayon::prelude::*;
use sparsum_matrix::{Csr, MAX_DIMENSION, memory};

use crate::cpu::parallel::cut;
use crate::{Error, Result};

/// The seven-point Laplacian on an `n` by `n` by `n` grid with fixed walls.
pub fn poisson(n: usize) -> Result<Csr<f64>> {
    stretched_poisson(n, 1.0)
}

/// The same with spacings of 1, `stretch` and its square along the three axes.
pub fn stretched_poisson(n: usize, stretch: f64) -> Result<Csr<f64>> {
    let [along_x, along_y, along_z] = [0, -2, -4].map(|power| stretch.powi(power));
    if !(stretch > 0.0 && along_z.is_normal()) {
        return Err(Error::Input(format!(
            "an anisotropy of {stretch} is not between 1e-76 and 1e76"
        )));
    }
    let rows = n.checked_pow(3).filter(|rows| (1..=MAX_DIMENSION).contains(rows));
    let rows =
        rows.ok_or_else(|| Error::Input(format!("a grid of size {n} is not between 1 and 1290")))?;
    let plane = n * n;
    let entries = 7 * rows - 6 * plane;
    crate::host_memory::check_room(12 * entries as u64 + 8 * rows as u64)?;
    let size_of_plane =
        |z: usize| (5 + usize::from(z > 0) + usize::from(z + 1 < n)) * plane - 4 * n;
    let mut offsets = memory::zeroed(rows + 1);
    let (mut columns, mut values) = (memory::zeroed(entries), memory::zeroed(entries));
    let planes = (
        offsets[1..].par_chunks_mut(plane),
        cut(&mut columns, (0..n).map(size_of_plane)),
        cut(&mut values, (0..n).map(size_of_plane)),
    );
    planes.into_par_iter().enumerate().for_each(|(z, (ends, columns, values))| {
        let start: usize = (0..z).map(size_of_plane).sum();
        let mut len = 0;
        for (place, end) in ends.iter_mut().enumerate() {
            let (row, y, x) = (z * plane + place, place / n, place % n);
            let axes = [(x, 1, along_x), (y, n, along_y), (z, plane, along_z)];
            let mut put = |column: usize, value| {
                (columns[len], values[len]) = (column as u32, value);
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
    Csr::new(rows, offsets, columns, values).map_err(|fault| Error::Input(fault.to_string()))
}
