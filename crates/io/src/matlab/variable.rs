//! A variable: a sparse or full matrix, or a struct of further ones.

use sparsum_matrix::Complex64;

use super::damaged;
use super::element::{Elements, MATRIX};
use crate::assemble::{Columns, CompressedColumns, StoredSymmetry};
use crate::error::{Error, Result, Warning};
use crate::matrix::Value;
use crate::raw::{Encoding, Kind};
use crate::text::number::dimension;
use crate::{Matrix, Shape};

const STRUCT: u32 = 2;
pub(super) const SPARSE: u32 = 5;
pub(super) const FULL: u32 = 6;
const LAST_NUMERIC: u32 = 15;
pub(super) const IS_COMPLEX: u32 = 0x800;
const IS_LOGICAL: u32 = 0x200;
const DEEPEST: usize = 8;
/// The values of a full matrix that are read at a time.
const BLOCK: usize = 1 << 16;

/// Hears of each matrix, and tells whether to read it.
pub(super) type Wish<'a> = dyn FnMut(&str, Shape) -> bool + 'a;

/// Goes into the next variable as far as is needed, and tells where it ends. A field has its name from outside.
pub(super) fn walk(
    elements: &mut Elements,
    field: Option<&str>,
    depth: usize,
    wish: &mut Wish,
    found: &mut Vec<(String, Matrix, Vec<Warning>)>,
) -> Result<u64> {
    let (kind, bytes) = elements.tag()?;
    let end = elements.position() + bytes as u64;
    if kind != MATRIX {
        return Err(damaged("an element is no variable"));
    } else if bytes == 0 {
        return Ok(end);
    }
    let [flags, room] = elements.numbers::<u32>()?[..] else {
        return Err(damaged("a variable has no flags"));
    };
    let class = flags & 0xff;
    if !matches!(class, STRUCT | SPARSE..=LAST_NUMERIC) {
        return Ok(end);
    }
    let sides: Vec<usize> = elements.numbers()?;
    let own_name = String::from_utf8_lossy(&elements.text()?).into_owned();
    let name = field.unwrap_or(&own_name);
    match (class, &sides[..]) {
        // MATLAB keeps the workspace of its function handles in a variable without a name.
        _ if name.is_empty() => {}
        (STRUCT, [1, 1]) if depth < DEEPEST => {
            let [width @ (1..)] = elements.numbers::<usize>()?[..] else { return Ok(end) };
            for padded in elements.text()?.chunks(width) {
                let field = String::from_utf8_lossy(
                    padded.split(|&byte| byte == 0).next().unwrap_or_default(),
                );
                let end = walk(elements, Some(&format!("{name}.{field}")), depth + 1, wish, found)?;
                elements.skip_to(end)?;
            }
        }
        (SPARSE.., &[rows, cols]) => {
            dimension(rows.max(cols) as u64).map_err(damaged)?;
            let shape = Shape { rows, cols, entries: (class == SPARSE).then_some(room as usize) };
            if wish(name, shape) {
                let mut warnings = Vec::new();
                let read = if flags & IS_COMPLEX > 0 { read::<Complex64> } else { read::<f64> };
                let matrix = read(elements, shape, flags & IS_LOGICAL > 0, &mut warnings)?;
                found.push((name.to_owned(), matrix, warnings));
            }
        }
        _ => {}
    }
    Ok(end)
}

fn too_few() -> Error {
    damaged("the values of a variable do not fit its size")
}

/// The real parts come first, and then all imaginary ones.
fn read<T: Value>(
    elements: &mut Elements,
    shape: Shape,
    is_logical: bool,
    warnings: &mut Vec<Warning>,
) -> Result<Matrix> {
    let Shape { rows, cols, entries } = shape;
    if entries.is_none() {
        let real = read_full(elements, shape, warnings)?;
        if !T::IS_COMPLEX {
            return Ok(real);
        }
        let mut values = <Complex64 as crate::Stored>::dense_of(real).into_values();
        let imaginary = <f64 as crate::Stored>::dense_of(read_full(elements, shape, warnings)?);
        values.iter_mut().zip(imaginary.values()).for_each(|(value, &im)| value.im = im);
        return Ok(Complex64::dense_from(rows, cols, values));
    }
    let (row_indices, offsets) = (elements.numbers()?, elements.numbers::<usize>()?);
    if offsets.len() != cols + 1 {
        return Err(damaged("the columns of a sparse matrix do not fit its size"));
    }
    let mut matrix = CompressedColumns::<T>::new(&offsets, row_indices, rows)?;
    for part in 0..T::DOUBLES {
        let (mut encoding, mut count) = elements.start_numbers()?;
        if is_logical && count < matrix.entries() {
            // MATLAB calls them doubles, and writes a byte for each.
            (encoding, count) =
                (Encoding::new(Kind::Unsigned, 1, false).expect("a byte"), matrix.entries());
        }
        let end = elements.position() + (count * encoding.width) as u64;
        if count < matrix.entries() {
            return Err(too_few());
        }
        let set = |value: &mut T, read| {
            bytemuck::cast_slice_mut::<T, f64>(std::slice::from_mut(value))[part] = read
        };
        matrix.fill(|block| encoding.read_into(elements, block), set)?;
        elements.skip_to(end)?;
    }
    matrix.into_rows().into_checked(cols, warnings)
}

fn read_full(
    elements: &mut Elements,
    Shape { rows, cols, .. }: Shape,
    warnings: &mut Vec<Warning>,
) -> Result<Matrix> {
    let (encoding, count) = elements.start_numbers()?;
    if count != rows * cols {
        return Err(too_few());
    }
    let (mut columns, mut block) =
        (Columns::<f64>::new((rows, cols), StoredSymmetry::General), Vec::new());
    let mut rounding = None;
    for first in (0..count).step_by(BLOCK) {
        block.resize(BLOCK.min(count - first), 0.0);
        encoding.read_into(elements, &mut block)?;
        rounding = rounding.or_else(|| encoding.rounding(&block));
        columns.extend(&block)?;
    }
    warnings.extend(rounding);
    columns.finish(warnings)
}
