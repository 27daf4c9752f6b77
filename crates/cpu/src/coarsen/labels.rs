//! The aggregate or the coarse point of each row.

use sparsum_backend::NO_LABEL;
use sparsum_matrix::parallel::{self, Grain};

use crate::parallel::{PIECE, map_ranges, zeros};

/// A coarse index or [`NO_LABEL`] for each row.
pub struct Labels {
    pub(super) of_row: Vec<u32>,
    pub(super) count: usize,
}

impl Labels {
    /// Takes labels that are below `count`, or [`NO_LABEL`].
    pub fn new(of_row: Vec<u32>, count: usize) -> Self {
        let is_sound = |label: u32| (label == NO_LABEL) | (label < count as u32);
        assert!(of_row.iter().fold(true, |all, &label| all & is_sound(label)));
        Self { of_row, count }
    }

    /// The label of each row.
    #[inline]
    pub fn of_row(&self) -> &[u32] {
        &self.of_row
    }

    /// Numbers the chosen rows in order.
    pub(super) fn number(rows: usize, chosen: impl Fn(usize) -> bool + Sync) -> Self {
        let mut firsts = map_ranges(rows, PIECE, |rows| rows.filter(|&row| chosen(row)).count());
        let count = firsts.iter_mut().fold(0, |sum, first| sum + std::mem::replace(first, sum));
        let mut of_row = zeros(rows);
        parallel::for_each(
            of_row.chunks_mut(PIECE).zip(firsts).enumerate(),
            Grain::Small,
            |(piece, (labels, mut next))| {
                for (row, label) in (piece * PIECE..).zip(labels) {
                    let chosen = chosen(row);
                    *label = std::hint::select_unpredictable(chosen, next as u32, NO_LABEL);
                    next += usize::from(chosen);
                }
            },
        );
        Self { of_row, count }
    }
}
