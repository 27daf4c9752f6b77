//! Writes PETSc's binary objects, in double precision.

use std::io::{self, Write};

use sparsum_matrix::{Csr, Dense, Scalar};

use super::{DENSE, MATRIX_CLASS, VECTOR_CLASS};
use crate::raw::write_all;

fn integers(
    out: &mut dyn Write,
    is_wide: bool,
    items: impl Iterator<Item = i64> + Send,
) -> io::Result<()> {
    match is_wide {
        true => write_all(out, items.map(i64::to_be)),
        false => write_all(out, items.map(|item| (item as i32).to_be())),
    }
}

fn values<T: Scalar>(out: &mut dyn Write, values: &[T]) -> io::Result<()> {
    write_all(out, bytemuck::cast_slice::<T, u64>(values).iter().map(|bits| bits.to_be()))
}

pub(crate) fn sparse<T: Scalar>(out: &mut dyn Write, a: &Csr<T>, is_wide: bool) -> io::Result<()> {
    let header = [MATRIX_CLASS, a.rows() as i64, a.cols() as i64, a.entries() as i64];
    integers(
        out,
        is_wide,
        header.into_iter().chain((0..a.rows()).map(|row| a.span(row).len() as i64)),
    )?;
    integers(out, is_wide, a.columns().iter().map(|&column| column.into()))?;
    values(out, a.values())
}

/// A single column is a vector.
pub(crate) fn dense<T: Scalar>(out: &mut dyn Write, a: &Dense<T>, is_wide: bool) -> io::Result<()> {
    let (rows, cols) = (a.rows() as i64, a.cols() as i64);
    let header: &[i64] =
        if cols == 1 { &[VECTOR_CLASS, rows] } else { &[MATRIX_CLASS, rows, cols, DENSE] };
    integers(out, is_wide, header.iter().copied())?;
    values(out, a.values())
}
