//! The values of a dense view column by column, in bounded memory.

use std::io;

use sparsum_matrix::os;

use crate::matrix::Value;
use crate::view::{Column, View};

const PANEL_BYTES: usize = 16 << 20;
/// A piece of a longer row of a file is read, since a fault would map far more than the piece.
const LONGEST_MAPPED_ROW: usize = 2 << 10;
/// The rows that are turned at a time, so that whole cache lines of each column are written.
const BAND: usize = 16;

/// Holds as many whole columns as fit, or else a part of one.
pub(crate) struct Panels<'a, I, T> {
    view: &'a View<'a, I, T>,
    lower_only: bool,
    /// The row and the column of the next value.
    next: (usize, usize),
    /// The row and the column of the panel's first value.
    corner: (usize, usize),
    height: usize,
    panel: Vec<T>,
}

impl<'a, I: Column, T: Value> Panels<'a, I, T> {
    pub fn new(view: &'a View<'a, I, T>, lower_only: bool) -> Self {
        Self { view, lower_only, next: (0, 0), corner: (0, 0), height: 0, panel: Vec::new() }
    }

    /// Replaces `values` with the next `most`, or with all that are left.
    pub fn fill(&mut self, values: &mut Vec<T>, most: usize) -> io::Result<()> {
        values.clear();
        while values.len() < most && self.next.1 < self.view.cols && self.view.rows > 0 {
            let (row, column) = self.next;
            let place = |this: &Self| {
                let down = row.checked_sub(this.corner.0).filter(|&down| down < this.height)?;
                this.panel.chunks(this.height).nth(column - this.corner.1).map(|_| down)
            };
            let down = place(self).map_or_else(|| self.load(most).map(|()| 0), Ok)?;
            let count = (self.height - down).min(most - values.len());
            let start = (column - self.corner.1) * self.height + down;
            values.extend_from_slice(&self.panel[start..][..count]);
            self.next = match row + count == self.view.rows {
                true => (if self.lower_only { column + 1 } else { 0 }, column + 1),
                false => (row + count, column),
            };
        }
        Ok(())
    }

    /// Loads the panel that starts with the next value. A lone column comes `most` rows at a time.
    fn load(&mut self, most: usize) -> io::Result<()> {
        let (view, (top, left)) = (self.view, self.next);
        let width = (PANEL_BYTES / size_of::<T>() / view.rows).clamp(1, view.cols - left);
        let height = (view.rows - top).min(if width == 1 { most } else { usize::MAX });
        (self.corner, self.height) = (self.next, height);
        self.panel.resize(width * height, T::ZERO);
        let file = view.mapping.filter(|_| view.cols * size_of::<T>() > LONGEST_MAPPED_ROW);
        let (mut band, step) = (Vec::new(), width.min(1 << 12));
        for first in (0..width).step_by(step) {
            let width = step.min(width - first);
            for down in (0..height).step_by(BAND) {
                band.resize(width * BAND.min(height - down), T::ZERO);
                for (row, to) in (top + down..).zip(band.chunks_exact_mut(width)) {
                    let from = &view.values[row * view.cols + left + first..][..width];
                    match file {
                        Some(mapping) => {
                            let at = from.as_ptr().addr() - mapping.bytes().as_ptr().addr();
                            os::read_exact_at(
                                &mapping.file,
                                bytemuck::cast_slice_mut(to),
                                at as u64,
                            )?;
                        }
                        None => to.copy_from_slice(from),
                    }
                }
                for column in 0..width {
                    let to = self.panel[(first + column) * height + down..].iter_mut();
                    to.zip(band[column..].iter().step_by(width)).for_each(|(to, from)| *to = *from);
                }
                if file.is_none() {
                    view.used(BAND * view.cols, 0);
                }
            }
        }
        Ok(())
    }
}
