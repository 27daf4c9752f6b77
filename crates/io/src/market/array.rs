//! Dense files: one value to a line, column by column.

use super::body;
use super::header::Header;
use crate::assemble::{Columns, StoredSymmetry};
use crate::error::{Error, Result, Warning};
use crate::matrix::Value;
use crate::text::lines::Text;
use crate::text::number;
use crate::{Loaded, memory};

pub(super) fn read<T: Value>(
    text: Text,
    header: &Header,
    mut warnings: Vec<Warning>,
) -> Result<Loaded> {
    let expected = body::expected_entries(&text, header);
    let needs_turning = |&(rows, cols): &(usize, usize)| {
        header.symmetry != StoredSymmetry::General || rows.min(cols) > 1
    };
    // A file too short for its header is only read on to be refused.
    if let Some(shape) = header.shape.filter(needs_turning).filter(|_| expected == header.entries) {
        let mut columns = Columns::<T>::new(shape, header.symmetry);
        body::read(text, header, &mut warnings, |batch, _| {
            columns.extend(bytemuck::cast_slice(&batch.numbers))
        })?;
        return Ok(Loaded::new(columns.finish(&mut warnings)?, warnings));
    }
    let mut values: Vec<T> = Vec::new();
    body::read(text, header, &mut warnings, |batch, _| {
        memory::append(&mut values, bytemuck::cast_slice(&batch.numbers), expected)
    })?;
    let (rows, cols) = match header.shape {
        Some(shape) => shape,
        None => (number::dimension(values.len() as u64).map_err(Error::invalid)?, 1),
    };
    Ok(Loaded::new(T::dense_from(rows, cols, values), warnings))
}
