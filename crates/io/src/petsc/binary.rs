//! PETSc's binary files: big-endian objects, one after another, each led by its class number.
//!
//! A file states neither the width of its integers nor its scalar type. The class number shows
//! the first, and the place where the next object or the end of the file comes shows the second's size.

use byteorder::{BigEndian, ByteOrder};
use rayon::prelude::*;
use sparsum_matrix::Complex64;

use super::scalar::ScalarType;
use super::{DENSE, MATRIX_CLASS, VECTOR_CLASS};
use crate::assemble::Rows;
use crate::error::{Error, Result, Warning};
use crate::matrix::Value;
use crate::text::number::dimension;
use crate::whole::Whole;
use crate::{Loaded, Matrix, Shape, memory, objects};

const ALL_CLASSES: std::ops::Range<i64> = 1_211_211..1_211_300;
const PARALLEL_ITEMS: usize = 1 << 16;

pub(crate) fn is_binary(head: &[u8]) -> bool {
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

/// The objects are named by their places in the file, from 1.
pub(crate) fn read(whole: &Whole) -> Result<Loaded> {
    let named = whole
        .options
        .format
        .map(|format| ScalarType::named(format).ok_or_else(|| format.misfit("PETSc binary")));
    let mut file =
        File { rest: whole.bytes(), width: 4, scalar: named.transpose()?, warnings: Vec::new() };
    let mut stored = vec![file.object()?];
    while let Some((class, _)) = class_of(file.rest) {
        match file.object() {
            Ok(object) => stored.push(object),
            // Without its right-hand side, the first system would be another one.
            Err(error) if class == VECTOR_CLASS && stored.len() == 1 => return Err(error),
            Err(error) => {
                file.warnings.push(Warning::excusing(
                    error,
                    &format!("all after object {} is left out", stored.len()),
                ));
                break;
            }
        }
    }
    let objects =
        (1..).zip(&stored).map(|(number, object): (usize, _)| (number.to_string(), object.shape));
    let scalar = file.scalar.unwrap_or(ScalarType::DOUBLE);
    let load = |at: usize, warnings: &mut Vec<Warning>| match scalar.is_complex {
        true => stored[at].load::<Complex64>(whole, scalar, warnings),
        false => stored[at].load::<f64>(whole, scalar, warnings),
    };
    let mut loaded = objects::choose(objects.collect(), whole.options, load)?;
    loaded.warnings.splice(0..0, file.warnings);
    Ok(loaded.in_format("PETSc binary"))
}

struct File<'a> {
    rest: &'a [u8],
    /// The bytes in an integer.
    width: usize,
    scalar: Option<ScalarType>,
    warnings: Vec<Warning>,
}

/// An object's arrays, still as bytes.
struct Stored<'a> {
    shape: Shape,
    width: usize,
    lengths: &'a [u8],
    columns: &'a [u8],
    values: &'a [u8],
}

impl<'a> File<'a> {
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

    fn object(&mut self) -> Result<Stored<'a>> {
        let width = class_of(self.rest).map_or(self.width, |(_, width)| width);
        self.width = width;
        let (rows, cols, entries) = match self.integer()? {
            VECTOR_CLASS => (self.dimension()?, 1, DENSE),
            MATRIX_CLASS => (self.dimension()?, self.dimension()?, self.integer()?),
            _ => return Err(Error::invalid("a PETSc object is neither a matrix nor a vector")),
        };
        let entries = (entries != DENSE).then_some(entries as usize);
        let lengths = self.take(entries.map_or(0, |_| rows), width)?;
        let columns = self.take(entries.unwrap_or(0), width)?;
        let count = entries.unwrap_or(rows * cols);
        let bytes = self.scalar_type(count)?.bytes();
        Ok(Stored {
            shape: Shape { rows, cols, entries },
            width,
            lengths,
            columns,
            values: self.take(count, bytes)?,
        })
    }

    fn scalar_type(&mut self, count: usize) -> Result<ScalarType> {
        let after = |scalar: ScalarType| self.rest.get(count.saturating_mul(scalar.bytes())..);
        let fits = |&scalar: &ScalarType| {
            after(scalar).is_some_and(|after| after.is_empty() || class_of(after).is_some())
        };
        match self.scalar {
            Some(known) if fits(&known) => return Ok(known),
            Some(known) => {
                return Err(damaged(format!(
                    "it is cut short, or its values have not {} bytes",
                    known.bytes()
                )));
            }
            None => {}
        }
        let scalar = ScalarType::LIKELY.into_iter().find(fits);
        let scalar =
            scalar.ok_or_else(|| damaged("it is cut short, or of an unknown precision"))?;
        if count > 0 {
            let is_last = after(scalar).is_some_and(<[u8]>::is_empty);
            self.warnings.extend(scalar.doubt(&self.rest[..count * scalar.bytes()], is_last));
            self.scalar = Some(scalar);
        }
        Ok(scalar)
    }
}

impl Stored<'_> {
    fn load<T: Value>(
        &self,
        whole: &Whole,
        scalar: ScalarType,
        warnings: &mut Vec<Warning>,
    ) -> Result<Matrix> {
        let (Shape { rows, cols, entries }, width) = (self.shape, self.width);
        let part = scalar.bytes() / T::DOUBLES;
        let values = T::from_doubles(decoded(whole, self.values, part, ScalarType::part)?);
        let Some(entries) = entries else { return Ok(T::dense_from(rows, cols, values)) };
        let mut offsets: Vec<usize> = memory::zeroed(rows + 1)?;
        for (row, length) in self.lengths.chunks_exact(width).enumerate() {
            offsets[row + 1] =
                offsets[row].saturating_add(BigEndian::read_uint(length, width) as usize);
        }
        if entries != offsets[rows] {
            return Err(damaged(format!("its row lengths do not add up to {entries} entries")));
        }
        let narrow =
            |bytes: &[u8]| BigEndian::read_uint(bytes, width).try_into().unwrap_or(u32::MAX);
        let columns = decoded(whole, self.columns, width, narrow)?;
        if columns.iter().max().is_some_and(|&largest| largest as usize >= cols) {
            return Err(damaged(format!("a column is out of range (at most {cols})")));
        }
        Rows { offsets, columns, values }.into_checked(cols, warnings)
    }
}

fn decoded<T: bytemuck::Pod + Send>(
    whole: &Whole,
    bytes: &[u8],
    width: usize,
    decode: impl Fn(&[u8]) -> T + Sync,
) -> Result<Vec<T>> {
    let mut values: Vec<T> = memory::zeroed(bytes.len() / width)?;
    values.par_chunks_mut(PARALLEL_ITEMS).zip(bytes.par_chunks(PARALLEL_ITEMS * width)).for_each(
        |(values, bytes)| {
            values
                .iter_mut()
                .zip(bytes.chunks_exact(width))
                .for_each(|(value, bytes)| *value = decode(bytes));
            whole.used(bytes.len());
        },
    );
    Ok(values)
}
