//! How well a point smoother can do, judged on small patches of a definite matrix.
//!
//! A patch is a row with its neighbours, and is held at its rim. Its softest mode is too short for a
//! coarse level, so the smoother must damp it. Thin elements and rubber make that mode far softer
//! than the diagonal, and multigrid then takes as many times longer as the root of that ratio.

use sparsum_backend::priority;
use sparsum_matrix::Scalar;

use crate::eigen::least_eigenpair;
use crate::rows::RowView;

const SAMPLES: u32 = 16;
/// The most rows of a patch, whose work is their cube.
const LARGEST: usize = 100;

/// The lower quartile of the patches' least eigenvalues, with the diagonal scaled to one.
pub fn softest_mode<T: Scalar>(a: RowView<'_, T>) -> Option<f64> {
    let patches = (0..SAMPLES).map(|sample| a.slices(priority(sample) as usize % a.rows()).0);
    let patches = patches.filter(|rows| (2..=LARGEST).contains(&rows.len()));
    let mut least: Vec<f64> = patches.filter_map(|rows| least_eigenvalue(a, rows)).collect();
    least.sort_by(f64::total_cmp);
    least.get(least.len() / 4).copied()
}

fn least_eigenvalue<T: Scalar>(a: RowView<'_, T>, rows: &[u32]) -> Option<f64> {
    let entry = |i: usize, j: usize| a.entry(rows[i] as usize, rows[j] as usize).re();
    let diagonal: Vec<f64> = (0..rows.len()).map(|i| entry(i, i)).collect();
    let scaled =
        |i: usize, j: usize| entry(i, j) / (diagonal[i] / diagonal[j]).sqrt() / diagonal[j];
    Some(least_eigenpair(rows.len(), &scaled)?.0)
}
