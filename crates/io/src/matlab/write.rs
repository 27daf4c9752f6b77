//! Writes one variable in version 5, without compression.

use std::io::{self, Write};

use bytemuck::Pod;
use sparsum_matrix::{Csr, Dense, Scalar};

use super::HEADER_BYTES;
use super::element::{DOUBLE, INT8, INT32, MATRIX, UINT32};
use super::variable::{FULL, IS_COMPLEX, SPARSE};
use crate::Shape;
use crate::assemble::ByColumn;
use crate::raw::{write_all, write_slice};

/// The format allows 4 GiB, but MATLAB loads only half of that.
pub(crate) const MOST_BYTES: usize = i32::MAX as usize;

/// The bytes of a variable with a name of up to eight letters.
pub(crate) fn bytes(Shape { rows, cols, entries }: Shape, is_complex: bool) -> usize {
    let element = |bytes: usize| 8 + bytes.next_multiple_of(8);
    let pattern = entries.map_or(0, |entries| element(4 * entries) + element(4 * (cols + 1)));
    3 * element(8)
        + pattern
        + (1 + usize::from(is_complex)) * element(8 * entries.unwrap_or(rows * cols))
}

/// Writes a tag, what `fill` makes of `count` items, and the padding.
fn element<P>(
    out: &mut dyn Write,
    kind: u32,
    count: usize,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let bytes = count * size_of::<P>();
    write_slice(out, &[kind, bytes as u32])?;
    fill(out)?;
    out.write_all(&[0; 8][..bytes.next_multiple_of(8) - bytes])
}

fn slice<P: Pod>(out: &mut dyn Write, kind: u32, items: &[P]) -> io::Result<()> {
    element::<P>(out, kind, items.len(), |out| write_slice(out, items))
}

fn start<T: Scalar>(out: &mut dyn Write, shape: Shape, name: &str) -> io::Result<()> {
    write!(out, "{:1$}", "MATLAB 5.0 MAT-file, written by Sparsum", HEADER_BYTES - 12)?;
    out.write_all(b"\0\0\0\0\0\0\0\0\0\x01IM")?;
    write_slice(out, &[MATRIX, bytes(shape, T::IS_COMPLEX) as u32])?;
    let flags = shape.entries.map_or(FULL, |_| SPARSE) | if T::IS_COMPLEX { IS_COMPLEX } else { 0 };
    slice(out, UINT32, &[flags, shape.entries.map_or(0, |entries| entries.max(1) as u32)])?;
    slice(out, INT32, &[shape.rows as u32, shape.cols as u32])?;
    slice(out, INT8, name.as_bytes())
}

fn parts<T: Scalar, I: Iterator<Item = T> + Send>(
    out: &mut dyn Write,
    count: usize,
    values: impl Fn() -> I,
) -> io::Result<()> {
    element::<f64>(out, DOUBLE, count, |out| write_all(out, values().map(T::re)))?;
    match T::IS_COMPLEX {
        true => element::<f64>(out, DOUBLE, count, |out| write_all(out, values().map(T::im))),
        false => Ok(()),
    }
}

pub(crate) fn sparse<T: Scalar>(out: &mut dyn Write, a: &Csr<T>, name: &str) -> io::Result<()> {
    let columns = ByColumn::new(a)?;
    start::<T>(out, Shape { rows: a.rows(), cols: a.cols(), entries: Some(a.entries()) }, name)?;
    slice(out, INT32, &columns.row_indices)?;
    element::<u32>(out, INT32, a.cols() + 1, |out| {
        write_all(out, columns.offsets.iter().map(|&at| at as u32))
    })?;
    parts(out, a.entries(), || columns.values())
}

pub(crate) fn dense<T: Scalar>(out: &mut dyn Write, a: &Dense<T>, name: &str) -> io::Result<()> {
    start::<T>(out, Shape::dense(a.rows(), a.cols()), name)?;
    parts(out, a.values().len(), || (0..a.cols()).flat_map(|column| a.column(column)))
}
