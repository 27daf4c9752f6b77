//! What a front hands to its parent.

use sparsum_matrix::Scalar;

use super::form::Form;
use super::spares::Spares;

/// The Schur complement on the border of a front, in tiles of adjacent columns. In the symmetric
/// forms a tile has no rows above its first column.
pub struct Update<T> {
    size: usize,
    is_lower: bool,
    /// The first column of each tile and the place of its first value; then the ends of both.
    starts: Vec<(usize, usize)>,
    values: Vec<T>,
}

/// Adjacent columns of a larger matrix, each from `first_row` to the bottom.
pub struct Tile<'a, T> {
    pub first_row: usize,
    pub first_column: usize,
    pub height: usize,
    pub values: &'a mut [T],
}

impl<T> Tile<'_, T> {
    pub fn width(&self) -> usize {
        self.values.len() / self.height
    }
}

/// Wide tiles make faster products; narrow ones waste less above the diagonal.
pub fn tile_width(size: usize) -> usize {
    match size {
        ..=512 => 96,
        513..=2048 => 192,
        _ => 384,
    }
}

impl<T: Scalar> Update<T> {
    /// The entries of [`Update::zeroed`].
    pub fn entries(form: Form, size: usize) -> usize {
        let (width, full) = (tile_width(size), size / tile_width(size));
        if form.is_symmetric() {
            full * width * (2 * size + width - full * width) / 2 + (size % width).pow(2)
        } else {
            size * size
        }
    }

    /// For a front whose border is updated by other means.
    pub fn none(form: Form) -> Self {
        Self { size: 0, is_lower: form.is_symmetric(), starts: Vec::new(), values: Vec::new() }
    }

    pub fn zeroed(form: Form, size: usize, spares: &Spares<T>) -> Self {
        let width = tile_width(size);
        Self::in_tiles(
            form,
            (0..size).step_by(width).map(|first| width.min(size - first)),
            |length| spares.zeroed(length),
        )
    }

    /// Tiles of these widths.
    pub fn in_tiles(
        form: Form,
        widths: impl Iterator<Item = usize> + Clone,
        allocate: impl FnOnce(usize) -> Vec<T>,
    ) -> Self {
        let (size, is_lower) = (widths.clone().sum(), form.is_symmetric());
        let (mut starts, mut column, mut place) = (vec![(0, 0)], 0, 0);
        for width in widths {
            place += width * if is_lower { size - column } else { size };
            column += width;
            starts.push((column, place));
        }
        Self { size, is_lower, starts, values: allocate(place) }
    }

    pub fn recycle(self, spares: &Spares<T>) {
        spares.keep(self.values);
    }

    /// The first row that counts in a column, and the entries from there down.
    #[inline]
    pub fn column(&self, column: usize) -> (usize, &[T]) {
        if !self.is_lower {
            return (0, &self.values[column * self.size..][..self.size]);
        }
        let tile = self.starts.partition_point(|&(first, _)| first <= column) - 1;
        let (first, place) = self.starts[tile];
        let (within, height) = (column - first, self.size - first);
        let start = place + within * height;
        (column, &self.values[start + within..start + height])
    }

    pub fn tiles(&mut self) -> impl Iterator<Item = Tile<'_, T>> {
        let (size, is_lower, mut rest) = (self.size, self.is_lower, &mut self.values[..]);
        self.starts.windows(2).map(move |ends| {
            let first_column = ends[0].0;
            let first_row = if is_lower { first_column } else { 0 };
            let (height, values) = (size - first_row, ends[1].1 - ends[0].1);
            let values = rest.split_off_mut(..values).expect("the tiles fill the values");
            Tile { first_row, first_column, height, values }
        })
    }
}

/// The part of a front that was not eliminated: the delayed rows and columns, then the border.
pub struct Contribution<T> {
    pub rows: Vec<u32>,
    pub columns: Vec<u32>,
    pub border: Vec<u32>,
    /// The delayed columns, in full.
    pub left: Vec<T>,
    /// For LU, the delayed rows in the columns of the border.
    pub top: Vec<T>,
    pub update: Update<T>,
}

impl<T: Scalar> Contribution<T> {
    /// The first row that is stored with a column, and the entries from there down.
    #[inline]
    pub fn column(&self, column: usize) -> (usize, &[T]) {
        let delayed = self.rows.len();
        if column >= delayed {
            let (first, values) = self.update.column(column - delayed);
            return (delayed + first, values);
        }
        let height = delayed + self.border.len();
        let first = if self.update.is_lower { column } else { 0 };
        (first, &self.left[column * height..][first..height])
    }
}
