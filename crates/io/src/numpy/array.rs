//! One `.npy` array.

use std::io::Read;

use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, TypeStr};
use sparsum_matrix::Complex64;

use crate::assemble::{Columns, StoredSymmetry};
use crate::error::{Error, Result, Warning};
use crate::matrix::Value;
use crate::raw::{Encoding, Kind, Number, cut_short};
use crate::text::number::dimension;
use crate::{Matrix, Shape};

/// numpy's own limit on a header.
const LONGEST_HEADER: usize = 10_000;
/// A header with more brackets describes records, and may nest deeply enough to overflow the stack.
const MOST_BRACKETS: usize = 4;

/// An array whose header has been read.
pub(super) struct Array<'a> {
    reader: &'a mut dyn Read,
    dtype: TypeStr,
    pub sides: Vec<u64>,
    pub is_by_column: bool,
    len: usize,
}

fn not_numbers() -> Error {
    Error::invalid(
        "the array holds records or pickled objects, not numbers; save a sparse matrix with scipy.sparse.save_npz",
    )
}

fn read_header(reader: &mut dyn Read) -> Result<NpyHeader> {
    let mut text = vec![0; 12];
    reader.read_exact(&mut text).map_err(cut_short)?;
    let end = match text[6..] {
        [1, _, a, b, ..] => 10 + usize::from(u16::from_le_bytes([a, b])),
        _ => 12 + u32::from_le_bytes([text[8], text[9], text[10], text[11]]) as usize,
    };
    if !(12..LONGEST_HEADER).contains(&end) {
        return Err(Error::invalid("damaged .npy array: its header has an impossible length"));
    }
    text.resize(end, 0);
    reader.read_exact(&mut text[12..]).map_err(cut_short)?;
    if text[10..].iter().filter(|byte| b"([{".contains(byte)).count() > MOST_BRACKETS {
        return Err(not_numbers());
    }
    NpyHeader::from_reader(&text[..])
        .map_err(|_| Error::invalid("damaged .npy array: its header is not understood"))
}

impl<'a> Array<'a> {
    /// `bytes` is the most that the reader can have.
    pub fn open(reader: &'a mut dyn Read, bytes: u64) -> Result<Self> {
        let header = read_header(reader)?;
        let (DType::Plain(dtype), false) = (header.dtype(), header.uses_pickled_array()) else {
            return Err(not_numbers());
        };
        let len = header.shape().iter().fold(1u64, |len, &side| len.saturating_mul(side));
        if len.saturating_mul(dtype.num_bytes().unwrap_or(usize::MAX).max(1) as u64) > bytes {
            return Err(cut_short(std::io::ErrorKind::UnexpectedEof.into()));
        }
        let is_by_column = header.order() == Order::Fortran;
        Ok(Self { reader, dtype, sides: header.shape().to_vec(), is_by_column, len: len as usize })
    }

    pub fn is_complex(&self) -> bool {
        self.dtype.type_char() == TypeChar::Complex
    }

    /// That of a number, or of one part of a complex one.
    fn encoding(&self) -> Result<Encoding> {
        let kind = match self.dtype.type_char() {
            TypeChar::Bool | TypeChar::Uint => Some(Kind::Unsigned),
            TypeChar::Int => Some(Kind::Signed),
            TypeChar::Float | TypeChar::Complex => Some(Kind::Float),
            _ => None,
        };
        let width = self.dtype.size_field() as usize >> usize::from(self.is_complex());
        kind.and_then(|kind| Encoding::new(kind, width, self.dtype.endianness() == Endianness::Big))
            .ok_or_else(|| {
                Error::invalid(format!(
                    "values of the type `{}` are not read: save them as float64",
                    self.dtype
                ))
            })
    }

    /// That of a matrix. One dimension makes a column.
    pub fn shape(&self) -> Result<Shape> {
        self.encoding()?;
        let side = |at: usize| dimension(*self.sides.get(at).unwrap_or(&1)).map_err(Error::invalid);
        match self.sides.iter().skip(2).all(|&side| side == 1) {
            true => Ok(Shape::dense(side(0)?, side(1)?)),
            false => Err(Error::invalid(format!(
                "the array has {} dimensions, and a matrix has two",
                self.sides.len()
            ))),
        }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn into_indices<N: Number>(self) -> Result<Vec<N>> {
        match self.is_complex() {
            true => Err(Error::invalid("an array of indices is complex")),
            false => self.encoding()?.read(self.reader, self.len),
        }
    }

    /// The bytes of a short text, without the zeros of a wide encoding.
    pub fn into_text(self) -> Result<Vec<u8>> {
        let mut text = Vec::new();
        self.reader.take(64).read_to_end(&mut text)?;
        text.retain(|&byte| byte != 0);
        Ok(text)
    }

    /// The next values as they lie. `T` is complex if the array is.
    pub fn read_into<T: Value>(
        &mut self,
        values: &mut [T],
        warnings: &mut Vec<Warning>,
    ) -> Result<()> {
        let (encoding, doubles) = (self.encoding()?, bytemuck::cast_slice_mut(values));
        encoding.read_into::<f64>(self.reader, doubles)?;
        warnings.extend(encoding.rounding(doubles).filter(|warning| !warnings.contains(warning)));
        Ok(())
    }

    pub fn into_values<T: Value>(mut self, warnings: &mut Vec<Warning>) -> Result<Vec<T>> {
        let mut values = crate::memory::zeroed(self.len)?;
        self.read_into(&mut values, warnings).map(|()| values)
    }

    pub fn into_matrix(self, warnings: &mut Vec<Warning>) -> Result<Matrix> {
        if self.is_complex() {
            self.into_dense::<Complex64>(warnings)
        } else {
            self.into_dense::<f64>(warnings)
        }
    }

    fn into_dense<T: Value>(mut self, warnings: &mut Vec<Warning>) -> Result<Matrix> {
        const BLOCK: usize = 1 << 16;
        let Shape { rows, cols, .. } = self.shape()?;
        if !self.is_by_column || rows.min(cols) <= 1 {
            return Ok(T::dense_from(rows, cols, self.into_values(warnings)?));
        }
        let (mut columns, mut block) =
            (Columns::<T>::new((rows, cols), StoredSymmetry::General), Vec::new());
        for first in (0..self.len).step_by(BLOCK) {
            block.resize(BLOCK.min(self.len - first), T::ZERO);
            self.read_into(&mut block, warnings)?;
            columns.extend(&block)?;
        }
        columns.finish(warnings)
    }
}
