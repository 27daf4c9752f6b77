//! Ginkgo's binary files: a header of four words, then a row, a column and a value for each entry.

use rayon::prelude::*;
use sparsum_matrix::Complex64;

use crate::assemble::{StoredSymmetry, Triplets};
use crate::error::{Error, Result};
use crate::matrix::Value;
use crate::raw::{Encoding, Kind};
use crate::whole::Whole;
use crate::{Loaded, memory};

const HEADER_BYTES: usize = 32;
/// The entries that a thread decodes at a time.
const BLOCK: usize = 1 << 14;

pub(crate) fn is_ginkgo(head: &[u8]) -> bool {
    matches!(head.strip_prefix(b"GINKGO"), Some([b'S' | b'D' | b'C' | b'Z', b'I' | b'L', ..]))
}

pub(crate) fn read(whole: &Whole) -> Result<Loaded> {
    let read =
        if b"CZ".contains(&whole.bytes()[6]) { read_as::<Complex64> } else { read_as::<f64> };
    Ok(read(whole)?.in_format("Ginkgo binary"))
}

fn read_as<T: Value>(whole: &Whole) -> Result<Loaded> {
    let damaged = |cause: &str| Error::invalid(format!("damaged Ginkgo file: {cause}"));
    let (header, records) = whole
        .bytes()
        .split_first_chunk::<HEADER_BYTES>()
        .ok_or_else(|| damaged("it is cut short"))?;
    let [_, rows, cols, entries] = bytemuck::pod_read_unaligned::<[usize; 4]>(header);
    let encoding = |kind, is_wide| {
        Encoding::new(kind, if is_wide { 8 } else { 4 }, false).expect("a common type")
    };
    let (index, part) = (
        encoding(Kind::Signed, header[7] == b'L'),
        encoding(Kind::Float, b"DZ".contains(&header[6])),
    );
    let stride = 2 * index.width + T::DOUBLES * part.width;
    if entries.checked_mul(stride) != Some(records.len()) {
        return Err(damaged(&format!("its length does not fit the {entries} entries declared")));
    }
    memory::ensure(entries, 2 * size_of::<u32>() + size_of::<T>())?;
    let (mut row, mut column): (Vec<u32>, Vec<u32>) =
        (memory::zeroed(entries)?, memory::zeroed(entries)?);
    let mut values: Vec<T> = memory::zeroed(entries)?;
    let blocks = (
        records.par_chunks(BLOCK * stride),
        row.par_chunks_mut(BLOCK),
        column.par_chunks_mut(BLOCK),
        values.par_chunks_mut(BLOCK),
    );
    blocks.into_par_iter().for_each(|(records, row, column, values)| {
        index.decode(records, stride, row);
        index.decode(&records[index.width..], stride, column);
        match T::IS_COMPLEX {
            true => records.chunks(stride).zip(values.chunks_mut(1)).for_each(|(record, value)| {
                part.decode::<f64>(
                    &record[2 * index.width..],
                    part.width,
                    bytemuck::cast_slice_mut(value),
                );
            }),
            false => part.decode::<f64>(
                &records[2 * index.width..],
                stride,
                bytemuck::cast_slice_mut(values),
            ),
        }
        whole.used(records.len());
    });
    let mut warnings = Vec::new();
    let matrix = Triplets::from_parts(row, column, values).assemble_checked(
        (rows, cols),
        StoredSymmetry::General,
        &mut warnings,
    )?;
    Ok(Loaded::new(matrix, warnings))
}
