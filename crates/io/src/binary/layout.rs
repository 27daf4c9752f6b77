//! The rules that a binary file must keep, for both of its readers.

use byteorder::{ByteOrder, LittleEndian};
use sparsum_matrix::{MAX_DIMENSION, StructureError};

use crate::error::{Error, Result, Warning};
use crate::text::number::dimension;

pub(super) const WORD: usize = 8;
pub(super) const COLUMNS_TAG: &[u8; WORD] = b"CRS:COLS";

/// Both layouts start with two words below 2^32, which no text and no other format does.
pub(crate) fn is_binary(head: &[u8]) -> bool {
    head.len() >= WORD
        && head[4..].chunks(WORD).take(2).all(|high| high.iter().take(4).all(|&b| b == 0))
}

pub(super) fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::invalid(format!("damaged binary file: {cause}"))
}

pub(super) fn cut_short(part: &str) -> Error {
    damaged(format!("it is cut short in its {part}"))
}

/// The rows and the second word, which is 0 for a sparse matrix and else the columns.
pub(super) fn header(bytes: &[u8]) -> Result<(usize, usize)> {
    let word = |at: usize| {
        let bytes = bytes.get(at..at + WORD).ok_or_else(|| cut_short("header"))?;
        dimension(LittleEndian::read_u64(bytes)).map_err(damaged)
    };
    Ok((word(0)?, word(WORD)?))
}

/// A header and nothing else is a dense matrix without columns, or the stump of a sparse one.
pub(super) fn no_columns(rows: usize) -> Warning {
    Warning::new(None, format!("read as a dense {rows} by 0 matrix, but it may be cut short"))
}

/// Checks offsets that start at row `first`.
pub(super) fn check_offsets(offsets: &[usize], first: usize) -> Result<()> {
    match offsets.windows(2).position(|ends| ends[0] > ends[1]) {
        Some(row) => Err(damaged(StructureError::Offsets(first + row))),
        None => Ok(()),
    }
}

/// What the bytes after the indices hold.
pub(super) struct Values {
    pub is_complex: bool,
    /// The number of columns, if the file states it.
    pub cols: Option<usize>,
}

impl Values {
    /// Explains `bytes` that end with `last` as `count` values and, if `sparse`, perhaps a tag.
    pub fn explain(bytes: usize, last: &[u8], count: usize, sparse: bool) -> Result<Self> {
        let tagged = sparse && bytes >= 2 * WORD && last.ends_with(COLUMNS_TAG);
        let cols = tagged.then(|| LittleEndian::read_u64(&last[last.len() - 2 * WORD..]));
        let cols = cols.map(dimension).transpose().map_err(damaged)?;
        let (bytes, real) = (bytes - usize::from(tagged) * 2 * WORD, count.saturating_mul(WORD));
        if bytes < real {
            return Err(cut_short("values"));
        } else if bytes != real && bytes != 2 * real {
            return Err(damaged(format!(
                "its length fits neither {count} real nor complex values"
            )));
        }
        Ok(Self { is_complex: bytes != real, cols })
    }

    /// The number of columns of a matrix whose indices need `needed`.
    pub fn settle_cols(
        &self,
        rows: usize,
        needed: u64,
        warnings: &mut Vec<Warning>,
    ) -> Result<usize> {
        let limit = self.cols.unwrap_or(MAX_DIMENSION);
        if needed > limit as u64 {
            return Err(damaged(format!("column {needed} is out of range (at most {limit})")));
        }
        if self.cols.is_none() && needed > rows as u64 {
            let cause = format!(
                "column {needed} is out of range for a square matrix of {rows} rows: unless the \
                 file is damaged, the matrix is {rows} by {needed}, and is read as that"
            );
            warnings.push(Warning::new(None, cause));
        }
        Ok(self.cols.unwrap_or(rows.max(needed as usize)))
    }
}

/// What a stretch of column indices is like.
#[derive(Clone, Copy, Default)]
pub(super) struct Survey {
    /// The largest index plus one.
    pub needed_cols: u64,
    /// Whether a row's columns fail to rise somewhere.
    pub disordered: bool,
}

impl Survey {
    /// Surveys `columns`, which start at entry `first` of a matrix with these checked `offsets`.
    /// `passed` hears of the bytes of offsets gone through, which empty rows can make very many.
    pub fn of(columns: &[u32], first: usize, offsets: &[usize], passed: impl Fn(usize)) -> Self {
        let Some(&largest) = columns.iter().max() else { return Self::default() };
        // Counting all descents vectorises. In sorted rows, each is at the start of a row.
        let pairs = columns.iter().zip(&columns[1..]);
        let descents: u32 = pairs.map(|(left, right)| u32::from(left >= right)).sum();
        let (mut at_starts, mut previous) = (0, first);
        let starts = &offsets[offsets.partition_point(|&start| start <= first)..];
        let end = first + columns.len();
        for starts in starts.chunks(1 << 12).take_while(|starts| starts[0] < end) {
            for &start in starts.iter().take_while(|&&start| start < end) {
                let descends = columns[start - first - 1] >= columns[start - first];
                at_starts += u32::from(descends & (start != previous));
                previous = start;
            }
            passed(size_of_val(starts));
        }
        Self { needed_cols: u64::from(largest) + 1, disordered: descents != at_starts }
    }

    pub fn join(self, other: Self) -> Self {
        let needed_cols = self.needed_cols.max(other.needed_cols);
        Self { needed_cols, disordered: self.disordered | other.disordered }
    }

    /// Whether the columns fail to rise between two stretches, the second starting at `entry`.
    pub fn seam<I: Ord>(columns: &[I], entry: usize, offsets: &[usize]) -> bool {
        entry > 0 && columns[entry - 1] >= columns[entry] && offsets.binary_search(&entry).is_err()
    }
}

/// Copies indices to 32 bits.
pub(super) fn narrow(wide: &[u64], narrow: &mut [u32]) -> Result<()> {
    let mut bits = 0;
    for (to, &from) in narrow.iter_mut().zip(wide) {
        *to = from as u32;
        bits |= from;
    }
    if bits >> 31 == 0 {
        return Ok(());
    }
    let index = wide.iter().find(|&&index| index >> 31 != 0).map_or(0, |&index| index as i64);
    Err(damaged(format!("the column index {index} is out of range")))
}
