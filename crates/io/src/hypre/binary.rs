//! A rank's binary file: a header of little-endian words, then all rows, all columns and all values.

use super::Gathered;
use crate::error::{Error, Result};
use crate::memory;
use crate::raw::{Encoding, Kind, Number};
use crate::whole::Whole;

const VERSION: u64 = 1;

enum Header {
    Matrix {
        index: Encoding,
        value: Encoding,
        all_rows: u64,
        entries: u64,
        rows: [i64; 2],
        cols: [i64; 2],
    },
    Vector {
        value: Encoding,
        all_rows: u64,
        rows: [i64; 2],
        width: u64,
        is_by_row: bool,
    },
}

impl Header {
    /// With its bytes.
    fn parse(head: &[u8]) -> Option<(Self, usize)> {
        let words: Vec<u64> =
            head.chunks_exact(8).take(11).map(bytemuck::pod_read_unaligned).collect();
        let encoding = |kind, width: u64| Encoding::new(kind, width as usize, false);
        let are_small = |sizes: &[u64]| sizes.iter().all(|&size| size < 1 << 48);
        match words[..] {
            [
                VERSION,
                value @ (4 | 8),
                first,
                end,
                all_rows @ (1..),
                len,
                width @ (1..),
                order @ (0 | 1),
                ..,
            ] if end.checked_sub(first) == Some(len)
                && end <= all_rows
                && are_small(&[all_rows, width]) =>
            {
                let (value, rows) = (encoding(Kind::Float, value)?, [first as i64, end as i64 - 1]);
                Some((Self::Vector { value, all_rows, rows, width, is_by_row: order == 1 }, 64))
            }
            [
                VERSION,
                index @ (4 | 8),
                value @ (4 | 8),
                all_rows,
                all_cols,
                _,
                entries,
                top,
                bottom,
                left,
                right,
            ] if are_small(&[all_rows, all_cols, entries, top, left]) => {
                let (index, value) =
                    (encoding(Kind::Signed, index)?, encoding(Kind::Float, value)?);
                let (rows, cols) = ([top as i64, bottom as i64], [left as i64, right as i64]);
                Some((Self::Matrix { index, value, all_rows, entries, rows, cols }, 88))
            }
            _ => None,
        }
    }
}

/// In our own layout, these words would be a matrix of one row that starts with subnormal numbers.
pub(crate) fn is_binary(head: &[u8]) -> bool {
    Header::parse(head).is_some()
}

impl Gathered {
    pub(super) fn add_binary(&mut self, whole: &Whole) -> Result<()> {
        let (header, start) = Header::parse(whole.bytes()).expect("the format has been recognised");
        let reader = &mut whole.reader(start..whole.bytes().len());
        let check_length = |count: u64, width: usize| match count.checked_mul(width as u64)
            == Some((whole.bytes().len() - start) as u64)
        {
            true => Ok(count as usize),
            false => Err(Error::invalid(format!(
                "damaged hypre file: its length does not fit the {count} values declared"
            ))),
        };
        let ranks = self.ranks;
        match header {
            Header::Matrix { index, value, all_rows, entries, rows, cols } => {
                let count = check_length(entries, 2 * index.width + value.width)?;
                self.extend(rows, Some(cols))?;
                self.all_rows = Some(all_rows);
                let bases = self.bases();
                for (all, base) in [&mut self.row_indices, &mut self.columns].into_iter().zip(bases)
                {
                    let own = room(all, count, ranks)?;
                    index.read_into(reader, own)?;
                    own.iter_mut().for_each(|index| *index = index.wrapping_sub(base));
                }
                value.read_into(reader, room(&mut self.doubles, count, ranks)?)
            }
            Header::Vector { value, all_rows, rows, width, is_by_row } => {
                let (len, width) = (
                    (rows[1] - rows[0] + 1) as usize,
                    crate::text::number::dimension(width).map_err(Error::invalid)?,
                );
                let count = check_length((len as u64).saturating_mul(width as u64), value.width)?;
                self.extend(rows, None)?;
                self.set_width(width)?;
                self.all_rows = Some(all_rows);
                let stored: Vec<f64> = value.read(reader, count)?;
                for (at, place) in room(&mut self.doubles, count, ranks)?.iter_mut().enumerate() {
                    *place = stored[if is_by_row { at } else { at % width * len + at / width }];
                }
                Ok(())
            }
        }
    }
}

/// Appends `count` zeros, where each of so many ranks may have about as many.
fn room<N: Number>(all: &mut Vec<N>, count: usize, ranks: usize) -> Result<&mut [N]> {
    let old = all.len();
    if old + count > all.capacity() {
        memory::reserve(
            all,
            memory::next_capacity(old, old + count, Some(count * ranks), size_of::<N>())?,
        );
    }
    all.resize(old + count, N::zeroed());
    Ok(&mut all[old..])
}
