//! Dense blocks, column by column.

use faer::{Mat, MatMut, MatRef};
use sparsum_matrix::{Scalar, memory};

const BY_COLUMNS: &str = "blocks are stored by columns";

#[inline(always)]
pub fn columns<T>(matrix: MatRef<'_, T>) -> impl DoubleEndedIterator<Item = &[T]> {
    matrix.col_iter().map(|column| column.try_as_col_major().expect(BY_COLUMNS).as_slice())
}

#[inline(always)]
pub fn columns_mut<T>(matrix: MatMut<'_, T>) -> impl Iterator<Item = &mut [T]> {
    matrix
        .col_iter_mut()
        .map(|column| column.try_as_col_major_mut().expect(BY_COLUMNS).as_slice_mut())
}

/// Grows a matrix, with zeros in the new places.
pub fn enlarge<T: Scalar>(matrix: &mut Mat<T>, height: usize, width: usize) {
    memory::foreign(height * width * size_of::<T>(), || matrix.try_reserve(height, width));
    matrix.resize_with(height, width, |_, _| T::ZERO);
}

/// A copy whose columns start on cache lines.
pub fn aligned<T: Scalar>(matrix: MatRef<T>) -> Mat<T> {
    let mut aligned = Mat::new();
    enlarge(&mut aligned, matrix.nrows(), matrix.ncols());
    copy(aligned.as_mut(), matrix);
    aligned
}

pub fn copy<T: Copy>(to: MatMut<T>, from: MatRef<T>) {
    columns_mut(to).zip(columns(from)).for_each(|(to, from)| to.copy_from_slice(from));
}
