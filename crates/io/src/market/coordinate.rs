//! Sparse files: one entry to a line. Settles the size and what the indices count from.

use sparsum_matrix::MAX_DIMENSION;

use super::body::{self, Body};
use super::header::{Header, TRIPLETS, no_banner};
use super::tail::Appended;
use crate::assemble::Triplets;
use crate::error::{Error, Result, Warning};
use crate::matrix::Value;
use crate::text::lines::Text;
use crate::{Loaded, ReadAs};

pub(super) fn read<T: Value>(
    text: Text,
    header: &Header,
    mut warnings: Vec<Warning>,
) -> Result<Loaded> {
    let mut triplets = Triplets::<T>::new(body::expected_entries(&text, header));
    let mut body = body::read(text, header, &mut warnings, |batch, runs| {
        triplets.extend(&batch.rows, &batch.columns, bytemuck::cast_slice(&batch.numbers), runs)
    })?;
    let rhs = match body.tail.take() {
        Some(tail) => tail.into_rhs::<T>(header, &mut warnings)?,
        None if matches!(header.appended, Appended::Lis { has_rhs: true, .. }) => {
            return Err(Error::at(
                header.line,
                "the size line announces a right-hand side, but none follows",
            ));
        }
        None => None,
    };
    let declared = match header.doubtful {
        Some(first) => {
            settle_first_line(first, header.line, &mut body, &mut triplets, &mut warnings)?
        }
        None => header.shape,
    };

    let zero_line = body.zero_index_line.or(header.amgx.zero_based.then_some(header.line));
    let shift = usize::from(zero_line.is_some() && body.entries > 0);
    let [rows, cols] = body.largest.map(|largest| largest as usize + shift);
    // The column of a vector's entries is not from the file.
    let cols = if header.indices == 1 { 1 } else { cols };
    let shape = declared.unwrap_or((rows, cols));
    if rows > shape.0 || (header.indices == 2 && cols > shape.1) {
        let (axis, last) = if rows > shape.0 { ("row", shape.0) } else { ("column", shape.1) };
        let cause = format!("indices count from 0 here, but from 1 where the {axis} is {last}");
        return Err(Error::at(zero_line.unwrap_or(header.line), cause));
    }
    if shift == 1 {
        triplets.shift_indices(header.indices == 2)?;
        if !header.amgx.zero_based {
            warnings.push(Warning::new(zero_line, "an index is 0, so all are read as 0-based"));
        }
    }

    let line_of = |entry| body.line_of(entry);
    // SAFETY: the largest indices were just compared with the shape, and after the shift none is
    // negative. The header has checked the dimensions and that symmetry comes with a square.
    let matrix = unsafe { triplets.assemble(shape, header.symmetry, line_of, &mut warnings)? };
    Ok(Loaded { rhs, ..Loaded::new(matrix, warnings) })
}

/// Decides whether a first line of three whole numbers is the size, which it returns, or an entry.
fn settle_first_line<T: Value>(
    [row, column, third]: [u64; 3],
    line: u64,
    body: &mut Body,
    triplets: &mut Triplets<T>,
    warnings: &mut Vec<Warning>,
) -> Result<Option<(usize, usize)>> {
    let bounds_all = u64::from(body.largest[0]) <= row && u64::from(body.largest[1]) <= column;
    let counts_all = third == body.entries as u64;
    let representable = row.max(column) < MAX_DIMENSION as u64 && third < 1 << 53;
    if representable && bounds_all && counts_all {
        warnings.insert(0, no_banner(line, "a general coordinate matrix of this size"));
        return Ok(Some((row as usize, column as usize)));
    }
    if !representable || bounds_all || (counts_all && third <= row * column) {
        let cause = format!(
            "no %%MatrixMarket banner, and this is either an entry or a size line that does not \
             fit the {} entries after it: name {} or {}",
            body.entries,
            ReadAs::Triplets.hint(),
            ReadAs::SizedTriplets.hint()
        );
        return Err(Error::at(line, cause));
    }
    let [row, column] = [row as u32, column as u32];
    triplets.prepend(row.wrapping_sub(1), column.wrapping_sub(1), T::from_real(third as f64))?;
    body.largest = [body.largest[0].max(row), body.largest[1].max(column)];
    body.entries += 1;
    if row == 0 || column == 0 {
        body.zero_index_line = Some(line);
    }
    warnings.insert(0, no_banner(line, TRIPLETS));
    Ok(None)
}
