//! The pivoting of one front, for a machine whose own has failed on it.

use sparsum_matrix::memory::{self, Collect};
use sparsum_matrix::{Complex64, Scalar};

use super::form::Form;
use super::front::{Front, Indices};
use super::symmetric::times_diagonal;
use super::update::Update;
use crate::element::Element;
use crate::kernels::is_single;
use crate::tally::Tally;

/// The fully summed columns of a front, and its fully summed rows as columns. Only what lies below their
/// diagonals counts, and the diagonal of the first.
pub struct Panel<'a, T> {
    /// Becomes L.
    pub lower: &'a mut [T],
    /// Becomes the transpose of U. In the symmetric forms it is not read, and becomes the mirror image of `L D`.
    pub upper: &'a mut [T],
    /// Gets the diagonal and the subdiagonal of D in pairs; for LU, the diagonal of U.
    pub pivots: &'a mut [T],
}

/// What became of a panel. The columns that were not eliminated come last, and are up to date.
pub struct Pivoted {
    /// The number of pivots.
    pub eliminated: usize,
    /// The old place of each fully summed row, and of each such column.
    pub places: [Vec<u32>; 2],
    /// What the pivots add up to.
    pub tally: Tally,
}

impl<T: Scalar> Panel<'_, T> {
    /// Eliminates what passes the host's test with this `threshold`.
    pub fn factor(self, form: Form, threshold: f64) -> Pivoted {
        let parts = [self.lower, self.upper, self.pivots].map(bytemuck::cast_slice_mut);
        factor_bytes(parts, [T::IS_COMPLEX, is_single::<T>()], form, threshold)
    }
}

/// Not generic, so that the kernels are compiled in this crate alone.
#[inline(never)]
fn factor_bytes(parts: [&mut [u8]; 3], kind: [bool; 2], form: Form, threshold: f64) -> Pivoted {
    match kind {
        [false, false] => factor::<f64>(parts, form, threshold),
        [false, true] => factor::<f32>(parts, form, threshold),
        [true, false] => factor::<Complex64>(parts, form, threshold),
        [true, true] => factor::<faer::c32>(parts, form, threshold),
    }
}

fn factor<T: Element>(parts: [&mut [u8]; 3], form: Form, threshold: f64) -> Pivoted {
    let [lower, upper, pivots] = parts.map(bytemuck::cast_slice_mut::<u8, T>);
    let (summed, size) = (pivots.len() / 2, 2 * lower.len() / pivots.len());
    let numbers = || (0..summed as u32).into_vec();
    let indices =
        Indices { rows: numbers(), columns: numbers(), border: memory::zeroed(size - summed) };
    let mut side = memory::zeroed(form.panel_entries(summed, size - summed) - lower.len());
    let mut front =
        Front { form, indices, panel: lower, side: &mut side, update: Update::none(form) };
    let beside = || (0..summed).flat_map(|k| (k + 1..size).map(move |j| (k, j)));
    if !form.is_symmetric() {
        beside().for_each(|(k, j)| *front.in_summed_row(k, j) = upper[k * size + j]);
    }
    let outcome = front.factor(threshold);
    if form.is_symmetric() {
        pivots.copy_from_slice(front.side);
        let l = faer::MatRef::from_column_major_slice(front.panel, size, summed);
        let scaled = times_diagonal(form, l, &pivots.as_chunks().0[..outcome.eliminated]);
        upper[..scaled.len()].copy_from_slice(&scaled);
    } else {
        beside().for_each(|(k, j)| upper[k * size + j] = *front.in_summed_row(k, j));
        (0..summed).for_each(|k| {
            (pivots[2 * k], pivots[2 * k + 1]) = (front.panel[k * size + k], T::ZERO)
        });
    }
    let Indices { rows, columns, .. } = front.indices;
    Pivoted { eliminated: outcome.eliminated, places: [rows, columns], tally: outcome.tally }
}
