//! Dense blocks, column by column.

use faer::{Mat, MatMut, MatRef};
use sparsum_matrix::Scalar;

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

/// A copy whose columns start on cache lines.
pub fn aligned<T: Scalar>(matrix: MatRef<T>) -> Mat<T> {
    let mut aligned = Mat::from_fn(matrix.nrows(), matrix.ncols(), |_, _| T::ZERO);
    copy(aligned.as_mut(), matrix);
    aligned
}

pub fn copy<T: Copy>(to: MatMut<T>, from: MatRef<T>) {
    columns_mut(to).zip(columns(from)).for_each(|(to, from)| to.copy_from_slice(from));
}
