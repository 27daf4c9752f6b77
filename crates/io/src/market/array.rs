//! Dense files: one value to a line, column by column.

use super::body;
use super::header::Header;
use crate::error::{Error, Result, Warning};
use crate::matrix::Value;
use crate::text::lines::Text;
use crate::text::number;
use crate::{Loaded, assemble, memory};

pub(super) fn read<T: Value>(
    text: Text,
    header: &Header,
    mut warnings: Vec<Warning>,
) -> Result<Loaded> {
    let expected = body::expected_entries(&text, header);
    let mut values: Vec<T> = Vec::new();
    body::read(text, header, &mut warnings, |batch, _| {
        memory::append(&mut values, bytemuck::cast_slice(&batch.numbers), expected)
    })?;
    let shape = match header.shape {
        Some(shape) => shape,
        None => (number::dimension(values.len() as u64).map_err(Error::invalid)?, 1),
    };
    let matrix = assemble::from_columns(shape, header.symmetry, values, &mut warnings)?;
    Ok(Loaded::new(matrix, warnings))
}
