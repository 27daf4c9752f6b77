//! What a front hands to its parent.

use sparsum_matrix::Scalar;

use super::Form;
use super::spares::Spares;

/// The Schur complement on the border of a front, in tiles of adjacent columns. In the symmetric
/// forms a tile has no rows above its first column.
pub struct Update<T> {
    size: usize,
    is_lower: bool,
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
    pub fn entries(form: Form, size: usize) -> usize {
        let (width, full) = (tile_width(size), size / tile_width(size));
        if form.is_symmetric() {
            Self::lower_offset(size, full) + (size % width).pow(2)
        } else {
            size * size
        }
    }

    fn lower_offset(size: usize, tile: usize) -> usize {
        let width = tile_width(size);
        tile * width * (2 * size + width - tile * width) / 2
    }

    pub fn zeroed(form: Form, size: usize, spares: &Spares<T>) -> Self {
        let values = spares.zeroed(Self::entries(form, size));
        Self { size, is_lower: form.is_symmetric(), values }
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
        let width = tile_width(self.size);
        let (tile, within) =
            if column < width { (0, column) } else { (column / width, column % width) };
        let height = self.size - tile * width;
        let start = Self::lower_offset(self.size, tile) + within * height;
        (column, &self.values[start + within..start + height])
    }

    pub fn tiles(&mut self) -> impl Iterator<Item = Tile<'_, T>> {
        let (size, is_lower, mut rest) = (self.size, self.is_lower, &mut self.values[..]);
        (0..size).step_by(tile_width(size)).map(move |first_column| {
            let first_row = if is_lower { first_column } else { 0 };
            let (height, width) = (size - first_row, tile_width(size).min(size - first_column));
            let values;
            (values, rest) = std::mem::take(&mut rest).split_at_mut(height * width);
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
