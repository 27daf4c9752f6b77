//! PETSc's binary files: big-endian objects, one after another, each led by its class number.
//!
//! A file states neither the width of its integers nor its scalar type. The class number shows
//! the first, and the place where the next object or the end of the file comes shows the second.

use std::borrow::Cow;

use byteorder::{BigEndian, ByteOrder};
use rayon::prelude::*;
use sparsum_matrix::Complex64;

use crate::assemble::Rows;
use crate::error::{Error, Result, Warning};
use crate::matrix::Value;
use crate::source::{self, Source};
use crate::text::number::dimension;
use crate::{Loaded, Matrix, ReadOptions, memory};

const MATRIX_CLASS: i64 = 1_211_216;
const VECTOR_CLASS: i64 = 1_211_214;
const ALL_CLASSES: std::ops::Range<i64> = 1_211_211..1_211_300;
/// In place of the number of entries, this marks a dense matrix.
const DENSE: i64 = -1;
const PARALLEL_ITEMS: usize = 1 << 16;

pub(crate) fn is_petsc(head: &[u8]) -> bool {
    class_of(head).is_some()
}

/// The class of the object that `bytes` start with, and the width of its integers.
fn class_of(bytes: &[u8]) -> Option<(i64, usize)> {
    let class = |width| Some((BigEndian::read_int(bytes.get(..width)?, width), width));
    [4, 8].into_iter().flat_map(class).find(|(class, _)| ALL_CLASSES.contains(class))
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::invalid(format!("damaged PETSc file: {cause}"))
}

pub(crate) fn read(source: Source, options: &ReadOptions) -> Result<Loaded> {
    let bytes = match source {
        Source::Mapped(mapping) => Cow::Borrowed(mapping.bytes()),
        Source::Stream(mut reader) => {
            let (mut all, mut block) = (Vec::new(), vec![0; 1 << 16]);
            while let len @ 1.. = source::fill(&mut reader, &mut block)? {
                memory::append(&mut all, &block[..len], None)?;
            }
            Cow::Owned(all)
        }
    };
    let mut file = Objects { rest: &bytes, width: 4, scalar: None, warnings: Vec::new() };
    let is_matrix = file.next_class() == Some(MATRIX_CLASS);
    let matrix = file.object()?;
    let mut rhs = None;
    if is_matrix && file.next_class() == Some(VECTOR_CLASS) {
        rhs = Some(file.object()?).filter(|b| b.shape().rows == matrix.shape().rows);
    } else if !file.rest.is_empty() {
        file.warnings.push(Warning::new(None, "only the first of the file's objects is read"));
    }
    if let Cow::Borrowed(bytes) = bytes {
        options.report(bytes.len());
    }
    Ok(Loaded { rhs, ..Loaded::new(matrix, file.warnings) }.in_format("PETSc binary"))
}

#[derive(Clone, Copy, PartialEq)]
enum ScalarType {
    Single = 4,
    Double = 8,
    Complex = 16,
}

struct Objects<'a> {
    rest: &'a [u8],
    /// The bytes in an integer.
    width: usize,
    scalar: Option<ScalarType>,
    warnings: Vec<Warning>,
}

impl<'a> Objects<'a> {
    fn next_class(&self) -> Option<i64> {
        class_of(self.rest).map(|(class, _)| class)
    }

    fn take(&mut self, count: usize, width: usize) -> Result<&'a [u8]> {
        self.rest.split_off(..count.saturating_mul(width)).ok_or_else(|| damaged("it is cut short"))
    }

    fn integer(&mut self) -> Result<i64> {
        Ok(BigEndian::read_int(self.take(1, self.width)?, self.width))
    }

    fn dimension(&mut self) -> Result<usize> {
        let size = u64::try_from(self.integer()?).map_err(|_| damaged("a size is negative"))?;
        dimension(size).map_err(damaged)
    }

    fn object(&mut self) -> Result<Matrix> {
        self.width = class_of(self.rest).map_or(self.width, |(_, width)| width);
        let (rows, cols, entries) = match self.integer()? {
            VECTOR_CLASS => (self.dimension()?, 1, DENSE),
            MATRIX_CLASS => (self.dimension()?, self.dimension()?, self.integer()?),
            _ => return Err(Error::invalid("this PETSc object is neither a matrix nor a vector")),
        };
        let pattern = (entries != DENSE).then(|| self.pattern(rows, cols, entries)).transpose()?;
        let count = pattern.as_ref().map_or(rows * cols, |(_, columns)| columns.len());
        match self.scalar_type(count)? {
            ScalarType::Single => {
                let values =
                    self.values(count, 4, |bytes| f64::from(BigEndian::read_f32(bytes)))?;
                Ok(self.matrix((rows, cols), pattern, values))
            }
            ScalarType::Double => {
                let values = self.values(count, 8, BigEndian::read_f64)?;
                Ok(self.matrix((rows, cols), pattern, values))
            }
            ScalarType::Complex => {
                let values = self.values(count, 16, |bytes| {
                    Complex64::new(BigEndian::read_f64(bytes), BigEndian::read_f64(&bytes[8..]))
                })?;
                Ok(self.matrix((rows, cols), pattern, values))
            }
        }
    }

    fn pattern(&mut self, rows: usize, cols: usize, entries: i64) -> Result<Pattern> {
        let width = self.width;
        let lengths = self.take(rows, width)?.chunks_exact(width);
        let mut offsets: Vec<usize> = memory::zeroed(rows + 1)?;
        for (row, length) in lengths.enumerate() {
            offsets[row + 1] =
                offsets[row].saturating_add(BigEndian::read_uint(length, width) as usize);
        }
        if usize::try_from(entries) != Ok(offsets[rows]) {
            return Err(damaged(format!("its row lengths do not add up to {entries} entries")));
        }
        let narrow =
            |bytes: &[u8]| BigEndian::read_uint(bytes, width).try_into().unwrap_or(u32::MAX);
        let columns = self.values(offsets[rows], width, narrow)?;
        if columns.iter().max().is_some_and(|&largest| largest as usize >= cols) {
            return Err(damaged(format!("a column is out of range (at most {cols})")));
        }
        Ok((offsets, columns))
    }

    fn scalar_type(&mut self, count: usize) -> Result<ScalarType> {
        if let Some(known) = self.scalar {
            return Ok(known);
        }
        let after = |scalar: ScalarType| self.rest.get(count.saturating_mul(scalar as usize)..);
        let fits = |&scalar: &ScalarType| {
            after(scalar).is_some_and(|after| after.is_empty() || class_of(after).is_some())
        };
        let scalar =
            [ScalarType::Single, ScalarType::Double, ScalarType::Complex].into_iter().find(fits);
        let scalar =
            scalar.ok_or_else(|| damaged("it is cut short, or of an unknown precision"))?;
        if count == 0 {
            return Ok(ScalarType::Double);
        } else if scalar == ScalarType::Single && after(scalar).is_some_and(<[u8]>::is_empty) {
            let cause = "read as single precision, by its length; a cut-off file looks the same";
            self.warnings.push(Warning::new(None, cause));
        }
        Ok(*self.scalar.insert(scalar))
    }

    fn values<T: bytemuck::Pod + Send>(
        &mut self,
        count: usize,
        width: usize,
        decode: impl Fn(&[u8]) -> T + Sync,
    ) -> Result<Vec<T>> {
        let encoded = self.take(count, width)?.par_chunks_exact(width);
        let mut values: Vec<T> = memory::zeroed(count)?;
        let pairs = values.par_iter_mut().zip(encoded).with_min_len(PARALLEL_ITEMS);
        pairs.for_each(|(value, bytes)| *value = decode(bytes));
        Ok(values)
    }

    fn matrix<T: Value>(
        &mut self,
        (rows, cols): (usize, usize),
        pattern: Option<Pattern>,
        values: Vec<T>,
    ) -> Matrix {
        let Some((offsets, columns)) = pattern else { return T::dense_from(rows, cols, values) };
        let mut sparse = Rows { offsets, columns, values };
        sparse.canonicalize(&mut self.warnings);
        // SAFETY: `pattern` has checked the offsets and the columns, and `dimension` the shape.
        unsafe { sparse.into_matrix(cols) }
    }
}

/// Offsets and columns, both in range.
type Pattern = (Vec<usize>, Vec<u32>);
