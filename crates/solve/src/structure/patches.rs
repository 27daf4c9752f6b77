//! How well a point smoother can do, judged on small patches of a definite matrix.
//!
//! A patch is a row with its neighbours, and is held at its rim. Its softest mode is too short for a
//! coarse level, so the smoother must damp it. Thin elements and rubber make that mode far softer
//! than the diagonal, and multigrid then takes as many times longer as the root of that ratio.

use sparsum_backend::priority;
use sparsum_matrix::Scalar;
use sparsum_matrix::parallel::{self, Grain};

use crate::eigen::least_eigenpair;
use crate::rows::RowView;

const SAMPLES: u32 = 16;
/// The most rows of a patch, whose work is their cube.
const LARGEST: usize = 100;
/// A patch's least eigenvalue over that of its traces is 0.6 to 0.85 in steel, from 0.35 in a shell, and
/// up to 0.17 at a Poisson's ratio of 0.499.
const RUBBER_SHARE: f64 = 0.27;
/// The rows of a patch that is six elements wide in the plane, and the number of those.
const WIDE: usize = 120;
const WIDE_SAMPLES: usize = 3;
/// The most unknowns that an edge of two such triangles is coupled to.
const PLANE_ROW: usize = 12;
/// The energy of such a patch's softest mode, over that of its part at the vertices, is 0.1 to 0.35
/// for Morley's triangle, and from 0.95 for quadratic ones.
const PLATE_SHARE: f64 = 0.6;

/// What a solid's patches show.
#[derive(Debug, Clone, Copy)]
pub struct Softness {
    /// The lower quartile of their least eigenvalues, with the diagonal scaled to one.
    pub least: f64,
    /// Whether they are far softer than their components' Laplacian, which thin elements are not.
    pub is_incompressible: bool,
}

pub fn softness<T: Scalar>(a: RowView<'_, T>) -> Option<Softness> {
    let patches = (0..SAMPLES).map(|sample| a.slices(priority(sample) as usize % a.rows()).0);
    let patches = patches.filter(|rows| (2..=LARGEST).contains(&rows.len())).map(|rows| {
        let mut rows = rows.to_vec();
        // This puts the unknowns of each node side by side.
        rows.sort_by_key(|&row| a.slices(row as usize).0);
        Patch::of(a, &rows)
    });
    let pairs = parallel::map(patches, Grain::One, |patch| {
        let least = patch.softest_mode()?.0;
        Some([
            least,
            patch
                .traces()
                .and_then(|traces| traces.softest_mode())
                .map_or(1.0, |mode| least / mode.0),
        ])
    });
    let quantile = |which: usize, part: usize| {
        let mut values = Vec::from_iter(pairs.iter().flatten().map(|pair| pair[which]));
        values.sort_by(f64::total_cmp);
        values.get(values.len() / part).copied()
    };
    Some(Softness { least: quantile(0, 4)?, is_incompressible: quantile(1, 2)? < RUBBER_SHARE })
}

/// Whether smooth functions of a basis are those of its vertices plus small corrections, as in a
/// hierarchical one. A plate's slopes have the same pattern, but cancel nearly all of its vertices' energy.
pub fn splits_at_vertices<T: Scalar>(
    a: RowView<'_, T>,
    seeds: &[usize],
    members: &dyn Fn(usize) -> bool,
    is_vertex: &mut dyn FnMut(usize) -> bool,
) -> bool {
    let share = |&seed: &usize| {
        let mut rows = vec![seed as u32];
        for next in 0..WIDE {
            let Some(&row) = rows.get(next).filter(|_| rows.len() < WIDE) else { break };
            for (j, value) in a.row(row as usize) {
                if rows.len() < WIDE
                    && value != T::ZERO
                    && members(j)
                    && !rows.contains(&(j as u32))
                {
                    rows.push(j as u32);
                }
            }
        }
        // In space, so few rows are too narrow a patch to tell.
        if rows.len() < WIDE
            || 2 * rows.iter().filter(|&&i| a.row(i as usize).len() <= PLANE_ROW).count() < WIDE
        {
            return None;
        }
        let patch = Patch::of(a, &rows);
        let (least, mode) = patch.softest_mode()?;
        let vertices = Vec::from_iter((0..rows.len()).filter(|&i| is_vertex(rows[i] as usize)));
        let energy = |&i: &usize| {
            vertices.iter().map(|&j| mode[i] * patch.scaled(i, j) * mode[j]).sum::<f64>()
        };
        Some(least / vertices.iter().map(energy).sum::<f64>())
    };
    let shares = Vec::from_iter(seeds.iter().take(WIDE_SAMPLES).filter_map(share));

    2 * shares.iter().filter(|&&share| share < PLATE_SHARE).count() <= shares.len()
}

/// The real part of the matrix of some rows.
struct Patch(Vec<Vec<f64>>);

impl Patch {
    fn of<T: Scalar>(a: RowView<'_, T>, rows: &[u32]) -> Self {
        let mut places = Vec::from_iter(rows.iter().map(|&row| row as usize).zip(0..));
        places.sort_unstable();
        let line = |&row: &u32| {
            let (mut line, mut entries) = (vec![0.0; rows.len()], a.row(row as usize).peekable());
            for &(column, place) in &places {
                while let Some((j, value)) = entries.next_if(|entry| entry.0 <= column) {
                    line[place] = if j == column { value.re() } else { 0.0 };
                }
            }
            line
        };
        Self(rows.iter().map(line).collect())
    }

    /// An entry of its symmetric part, with the diagonal scaled to one.
    fn scaled(&self, i: usize, j: usize) -> f64 {
        let a = &self.0;
        (a[i][j] + a[j][i]) / 2.0 / (a[i][i] / a[j][j]).sqrt() / a[j][j]
    }

    fn softest_mode(&self) -> Option<(f64, Vec<f64>)> {
        least_eigenpair(self.0.len(), &|i, j| self.scaled(i, j))
    }

    /// The traces of its blocks of three by three.
    fn traces(&self) -> Option<Self> {
        let (a, nodes) = (&self.0, 0..self.0.len() / 3);
        let line = |p: usize| {
            nodes.clone().map(|q| (0..3).map(|k| a[3 * p + k][3 * q + k]).sum()).collect()
        };
        a.len().is_multiple_of(3).then(|| Self(nodes.clone().map(line).collect()))
    }
}
