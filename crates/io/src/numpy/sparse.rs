//! The five layouts of `scipy.sparse.save_npz`.

use sparsum_matrix::Complex64;

use super::{Archive, damaged};
use crate::assemble::{CompressedColumns, Rows, StoredSymmetry, Triplets, check_offsets};
use crate::error::{Error, Result, Warning, quoted};
use crate::matrix::Value;
use crate::raw::Number;
use crate::text::number::dimension;
use crate::{Loaded, Matrix, memory};

const PARTS: [&str; 10] = [
    "data",
    "shape",
    "format",
    "indptr",
    "indices",
    "row",
    "col",
    "coords",
    "offsets",
    "_is_array",
];

pub(super) fn is_sparse(archive: &Archive) -> bool {
    archive.has("data")
        && archive.has("shape")
        && (archive.has("format") || archive.has("indptr") || has_positions(archive))
}

fn has_positions(archive: &Archive) -> bool {
    archive.has("row") && archive.has("col")
}

/// `names` are those of all the archive's arrays.
pub(super) fn read(archive: &Archive, names: &[String]) -> Result<Loaded> {
    let other = names.iter().find(|name| !PARTS.contains(&name.as_str()));
    let mut warnings = Vec::from_iter(other.map(|name| {
        let cause = format!(
            "the sparse matrix is read, and other arrays such as {} are left out, unless you name the object",
            quoted(name.as_bytes())
        );
        Warning::new(None, cause)
    }));
    let layout = match archive.has("format") {
        true => archive.read("format", |array| array.into_text())?,
        false if has_positions(archive) => b"coo".into(),
        false => {
            warnings
                .push(Warning::new(None, "the archive names no layout; read as compressed rows"));
            b"csr".into()
        }
    };
    let sides: Vec<usize> = archive.read("shape", |array| array.into_indices())?;
    let side = |side: usize| dimension(side as u64).map_err(Error::invalid);
    let (shape, is_vector) = match sides[..] {
        [rows, cols] => ((side(rows)?, side(cols)?), false),
        [len] => ((side(len)?, 1), true),
        _ => {
            return Err(Error::invalid(format!(
                "the array has {} dimensions, and a matrix has two",
                sides.len()
            )));
        }
    };
    let stored = Stored { archive, shape, is_vector };
    let matrix = match archive.with("data", |array| Ok(array.is_complex()))? {
        true => stored.read::<Complex64>(&layout, &mut warnings)?,
        false => stored.read::<f64>(&layout, &mut warnings)?,
    };
    Ok(Loaded::new(matrix, warnings).in_format(format!("scipy {}", layout.escape_ascii())))
}

struct Stored<'a> {
    archive: &'a Archive<'a>,
    shape: (usize, usize),
    is_vector: bool,
}

impl Stored<'_> {
    fn read<T: Value>(&self, layout: &[u8], warnings: &mut Vec<Warning>) -> Result<Matrix> {
        let (rows, cols) = self.shape;
        match layout {
            b"csr" if self.is_vector => self.by_column::<T>(warnings),
            b"csr" => {
                let pattern = || Ok((self.offsets(rows)?, self.indices("indices")?));
                let (values, (offsets, columns)) = self.beside_values::<T, _>(warnings, pattern)?;
                Rows { offsets, columns, values }.into_checked(cols, warnings)
            }
            b"csc" => self.by_column::<T>(warnings),
            b"coo" => {
                let (values, (row, column)) =
                    self.beside_values::<T, _>(warnings, || self.positions())?;
                Triplets::from_parts(row, column, values).assemble_checked(
                    self.shape,
                    StoredSymmetry::General,
                    warnings,
                )
            }
            b"bsr" => self.by_block::<T>(warnings),
            b"dia" => self.by_diagonal::<T>(warnings),
            _ => Err(Error::invalid(format!("the layout {} is none of scipy's", quoted(layout)))),
        }
    }

    fn indices<N: Number>(&self, name: &str) -> Result<Vec<N>> {
        self.archive.read(name, |array| array.into_indices())
    }

    fn offsets(&self, lines: usize) -> Result<Vec<usize>> {
        let offsets = self.indices("indptr")?;
        if offsets.len() == lines + 1 {
            Ok(offsets)
        } else {
            Err(damaged("`indptr` does not fit the shape"))
        }
    }

    /// Unpacks the values on one thread while another does `work`.
    fn beside_values<T: Value, V: Send>(
        &self,
        warnings: &mut Vec<Warning>,
        work: impl FnOnce() -> Result<V> + Send,
    ) -> Result<(Vec<T>, V)> {
        let (values, other) =
            rayon::join(|| self.archive.read("data", |array| array.into_values(warnings)), work);
        Ok((values?, other?))
    }

    fn positions(&self) -> Result<(Vec<u32>, Vec<u32>)> {
        if self.archive.has("row") {
            let (rows, columns) = (self.indices("row")?, self.indices("col")?);
            return Ok(if self.is_vector { (columns, rows) } else { (rows, columns) });
        }
        let mut rows: Vec<u32> = self.indices("coords")?;
        let columns = if self.is_vector {
            memory::zeroed(rows.len())?
        } else {
            rows.split_off(rows.len() / 2)
        };
        Ok((rows, columns))
    }

    fn by_column<T: Value>(&self, warnings: &mut Vec<Warning>) -> Result<Matrix> {
        let (rows, cols) = self.shape;
        let mut matrix =
            CompressedColumns::<T>::new(&self.offsets(cols)?, self.indices("indices")?, rows)?;
        self.archive.read("data", |mut array| {
            let spare = array
                .len()
                .checked_sub(matrix.entries())
                .ok_or_else(|| damaged("`data` is too short"))?;
            matrix
                .fill(|block| array.read_into::<T>(block, warnings), |value, read| *value = read)?;
            array.read_into::<T>(&mut memory::zeroed(spare)?, &mut Vec::new())
        })?;
        matrix.into_rows().into_checked(cols, warnings)
    }

    /// The sides of `data`, and the step between neighbours along each.
    fn data_axes<const N: usize>(&self) -> Result<[(usize, usize); N]> {
        self.archive.with("data", |array| {
            let sides = <[u64; N]>::try_from(&array.sides[..])
                .map_err(|_| damaged("`data` does not fit the layout"))?;
            let faster =
                |axis: usize| if array.is_by_column { &sides[..axis] } else { &sides[axis + 1..] };
            let step =
                |axis| faster(axis).iter().fold(1u64, |step, &side| step.saturating_mul(side));
            Ok(std::array::from_fn(|axis| (sides[axis] as usize, step(axis) as usize)))
        })
    }

    fn by_block<T: Value>(&self, warnings: &mut Vec<Warning>) -> Result<Matrix> {
        let ((rows, cols), [(blocks, each), (height, down), (width, across)]) =
            (self.shape, self.data_axes()?);
        if height == 0 || width == 0 || !rows.is_multiple_of(height) || !cols.is_multiple_of(width)
        {
            return Err(damaged("its blocks do not fit the shape"));
        }
        let pattern = || Ok((self.offsets(rows / height)?, self.indices::<u32>("indices")?));
        let (data, (starts, indices)) = self.beside_values::<T, _>(warnings, pattern)?;
        check_offsets(&starts, blocks.min(indices.len()))?;
        let len = starts[starts.len() - 1] * height * width;
        let mut a = Rows {
            offsets: memory::zeroed(rows + 1)?,
            columns: memory::zeroed(len)?,
            values: memory::zeroed(len)?,
        };
        let mut entry = 0;
        for row in 0..rows {
            for block in starts[row / height]..starts[row / height + 1] {
                for j in 0..width {
                    a.columns[entry] = u32::of_whole((indices[block] as usize * width + j) as i128);
                    a.values[entry] = data[block * each + row % height * down + j * across];
                    entry += 1;
                }
            }
            a.offsets[row + 1] = entry;
        }
        a.into_checked(cols, warnings)
    }

    /// The zeros that pad a diagonal are no entries.
    fn by_diagonal<T: Value>(&self, warnings: &mut Vec<Warning>) -> Result<Matrix> {
        let ((rows, cols), [(count, each), (len, along)]) = (self.shape, self.data_axes()?);
        let (data, shifts) =
            self.beside_values::<T, _>(warnings, || self.indices::<f64>("offsets"))?;
        if shifts.len() != count {
            return Err(damaged("`offsets` does not fit `data`"));
        }
        memory::ensure(data.len(), 2 * size_of::<u32>() + size_of::<T>())?;
        let positions =
            (0..count).flat_map(|diagonal| (0..len.min(cols)).map(move |j| (diagonal, j)));
        let entry = |(diagonal, j): (usize, usize)| {
            let (i, value) = (j as f64 - shifts[diagonal], data[diagonal * each + j * along]);
            ((0.0..rows as f64).contains(&i) && value != T::ZERO)
                .then_some((i as u32, (j as u32, value)))
        };
        let (row, (column, values)) = positions.filter_map(entry).unzip();
        Triplets::from_parts(row, column, values).assemble_checked(
            self.shape,
            StoredSymmetry::General,
            warnings,
        )
    }
}
