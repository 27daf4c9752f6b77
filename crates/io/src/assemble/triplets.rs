//! Entries as a file lists them. While they come in row order, they are already the final arrays.

use rayon::prelude::*;

use super::rows::{PARALLEL_ENTRIES, check_indices};
use super::sort::Unsorted;
use super::symmetry::agree;
use super::{Rows, StoredSymmetry};
use crate::error::{Error, ErrorKind, Result, Warning};
use crate::matrix::Value;
use crate::text::number::dimension;
use crate::{Matrix, memory};

/// The rows of a batch of entries as `(row, first entry)`, if the batch is in canonical order.
#[derive(Default)]
pub(crate) struct RowRuns(Vec<(u32, u32)>);

impl RowRuns {
    /// Finds the runs, or none if the entries are out of order. Workers do this in parallel.
    pub fn find(&mut self, rows: &[u32], columns: &[u32]) {
        self.0.resize(rows.len() + 1, (0, 0));
        let (mut count, mut previous) = (0, -1i64);
        for (entry, (&row, &column)) in rows.iter().zip(columns).enumerate() {
            // An index of -1, from a file that counts from 0, makes the position negative.
            let position = i64::from(row) << 32 | i64::from(column as i32);
            if position <= previous {
                return self.0.clear();
            }
            self.0[count] = (row, entry as u32);
            count += usize::from(position >> 32 != previous >> 32);
            previous = position;
        }
        self.0.truncate(count);
    }
}

enum RowIndices {
    /// The `(row, first entry)` of each row so far: the entries are in canonical order.
    Runs(Vec<(u32, usize)>),
    Each(Vec<u32>),
}

pub(crate) struct Triplets<T> {
    rows: RowIndices,
    columns: Vec<u32>,
    values: Vec<T>,
    declared: Option<usize>,
}

impl<T: Value> Triplets<T> {
    /// No entries yet, of the `declared` number to come.
    pub fn new(declared: Option<usize>) -> Self {
        let rows = RowIndices::Runs(Vec::new());
        Self { rows, columns: Vec::new(), values: Vec::new(), declared }
    }

    pub fn from_parts(rows: Vec<u32>, columns: Vec<u32>, values: Vec<T>) -> Self {
        Self { rows: RowIndices::Each(rows), columns, values, declared: None }
    }

    /// Appends a batch, whose `runs` have been found.
    pub fn extend(
        &mut self,
        rows: &[u32],
        columns: &[u32],
        values: &[T],
        runs: &RowRuns,
    ) -> Result<()> {
        let (Some(&row), Some(&column)) = (rows.first(), columns.first()) else { return Ok(()) };
        let len = self.columns.len();
        if len + rows.len() > self.columns.capacity() {
            self.grow(len + rows.len())?;
        }
        let previous_column = self.columns.last().copied();
        match &mut self.rows {
            RowIndices::Runs(all)
                if !runs.0.is_empty()
                    && all.last().map(|run| run.0).zip(previous_column) < Some((row, column)) =>
            {
                let continued = usize::from(all.last().is_some_and(|run| run.0 == row));
                let new = runs.0[continued..].iter();
                all.extend(new.map(|&(row, entry)| (row, len + entry as usize)));
            }
            _ => self.each_row()?.extend_from_slice(rows),
        }
        self.columns.extend_from_slice(columns);
        self.values.extend_from_slice(values);
        Ok(())
    }

    fn grow(&mut self, needed: usize) -> Result<()> {
        let indices = if let RowIndices::Each(_) = self.rows { 2 } else { 1 };
        let size = indices * size_of::<u32>() + size_of::<T>();
        let capacity = memory::next_capacity(self.columns.len(), needed, self.declared, size)?;
        memory::reserve(&mut self.columns, capacity);
        memory::reserve(&mut self.values, capacity);
        if let RowIndices::Each(rows) = &mut self.rows {
            memory::reserve(rows, capacity);
        }
        Ok(())
    }

    /// The row of each entry, spelled out from now on.
    fn each_row(&mut self) -> Result<&mut Vec<u32>> {
        if let RowIndices::Runs(runs) = &self.rows {
            let (len, capacity) = (self.columns.len(), self.columns.capacity());
            // The other arrays' untouched room is spoken for too.
            let promised = (capacity - len) * (size_of::<u32>() + size_of::<T>());
            memory::ensure(promised + capacity * size_of::<u32>(), 1)?;
            let mut rows = sparsum_matrix::memory::with_capacity(capacity);
            for (run, &(row, _)) in runs.iter().enumerate() {
                rows.resize(runs.get(run + 1).map_or(len, |next| next.1), row);
            }
            self.rows = RowIndices::Each(rows);
        }
        let RowIndices::Each(rows) = &mut self.rows else { unreachable!("just converted") };
        Ok(rows)
    }

    pub fn prepend(&mut self, row: u32, column: u32, value: T) -> Result<()> {
        self.each_row()?.insert(0, row);
        self.columns.insert(0, column);
        self.values.insert(0, value);
        Ok(())
    }

    /// Adds one to the indices: the file counted from 0, so its zeros are stored as -1.
    pub fn shift_indices(&mut self, columns_too: bool) -> Result<()> {
        let shift = |index: &mut u32| *index = index.wrapping_add(1);
        self.each_row()?.iter_mut().for_each(shift);
        if columns_too {
            self.columns.iter_mut().for_each(shift);
        }
        Ok(())
    }

    /// Builds the matrix from indices that nobody has checked.
    pub fn assemble_checked(
        mut self,
        (rows, cols): (usize, usize),
        symmetry: StoredSymmetry,
        warnings: &mut Vec<Warning>,
    ) -> Result<Matrix> {
        dimension(rows.max(cols) as u64)
            .and(symmetry.check_shape(rows, cols))
            .map_err(Error::invalid)?;
        check_indices(self.each_row()?, rows, "row")?;
        check_indices(&self.columns, cols, "column")?;
        let len = self.columns.len();
        if self.each_row()?.len() != len || self.values.len() != len {
            return Err(Error::invalid("the file has not as many indices as values"));
        }
        // SAFETY: all has just been checked.
        unsafe { self.assemble((rows, cols), symmetry, |_| None, warnings) }
    }

    /// Builds the matrix. `line_of` finds an entry in the file by its number.
    ///
    /// # Safety
    /// Every index must be inside the shape, which must be within the limit, and square unless
    /// `symmetry` is general.
    pub unsafe fn assemble(
        mut self,
        (rows, cols): (usize, usize),
        symmetry: StoredSymmetry,
        line_of: impl Fn(usize) -> Option<u64>,
        warnings: &mut Vec<Warning>,
    ) -> Result<Matrix> {
        let assembled = match &self.rows {
            RowIndices::Runs(runs) if symmetry == StoredSymmetry::General => {
                let offsets = offsets_of(runs, rows, self.columns.len())?;
                Rows { offsets, columns: self.columns, values: self.values }
            }
            RowIndices::Each(each) if symmetry == StoredSymmetry::General && each.is_sorted() => {
                let mut offsets: Vec<usize> = memory::zeroed(rows + 1)?;
                for (row, run) in each.chunk_by(|a, b| a == b).map(|run| (run[0], run.len())) {
                    offsets[row as usize + 1] = run;
                }
                (0..rows).for_each(|row| offsets[row + 1] += offsets[row]);
                let mut grouped = Rows { offsets, columns: self.columns, values: self.values };
                grouped.canonicalize(warnings);
                grouped
            }
            _ => {
                let row_indices = std::mem::take(self.each_row()?);
                let (columns, values) = (&self.columns[..], &self.values[..]);
                let entries = Unsorted { rows: &row_indices, columns, values, symmetry };
                sort_and_expand(&entries, rows, line_of, warnings)?
            }
        };
        // SAFETY: the offsets are sums of counts, and the caller vouches for the indices.
        Ok(unsafe { assembled.into_matrix(cols) })
    }
}

fn offsets_of(runs: &[(u32, usize)], rows: usize, entries: usize) -> Result<Vec<usize>> {
    memory::ensure(rows + 1, size_of::<usize>())?;
    let mut offsets = sparsum_matrix::memory::with_capacity(rows + 1);
    runs.iter().for_each(|&(row, start)| offsets.resize(row as usize + 1, start));
    offsets.resize(rows + 1, entries);
    Ok(offsets)
}

fn sort_and_expand<T: Value>(
    entries: &Unsorted<T>,
    rows: usize,
    line_of: impl Fn(usize) -> Option<u64>,
    warnings: &mut Vec<Warning>,
) -> Result<Rows<T>> {
    let symmetry = entries.symmetry;
    let mut sorted = if symmetry != StoredSymmetry::General
        && has_both_triangles(entries.rows, entries.columns)
    {
        merge_triangles(entries, rows, line_of, warnings)?
    } else {
        entries.by_row(rows)?
    };
    sorted.canonicalize(warnings);
    warnings.extend(symmetry.check_diagonal((0..rows).flat_map(|i| Some((i, sorted.get(i, i)?)))));
    Ok(sorted)
}

pub(crate) fn has_both_triangles(rows: &[u32], columns: &[u32]) -> bool {
    let blocks = |indices| <[u32]>::par_chunks(indices, PARALLEL_ENTRIES);
    let sides = |(rows, columns): (&[u32], &[u32])| {
        let side = |(i, j): (&u32, &u32)| u8::from(i < j) | u8::from(i > j) << 1;
        rows.iter().zip(columns).fold(0, |sides, position| sides | side(position))
    };
    blocks(rows).zip(blocks(columns)).map(sides).reduce(|| 0, |a, b| a | b) == 3
}

/// Mirrors only the entries whose image the file lacks. Where it has both, they must agree.
fn merge_triangles<T: Value>(
    entries: &Unsorted<T>,
    rows: usize,
    line_of: impl Fn(usize) -> Option<u64>,
    warnings: &mut Vec<Warning>,
) -> Result<Rows<T>> {
    let (symmetry, name) = (entries.symmetry, entries.symmetry.name());
    let mut given = Unsorted { symmetry: StoredSymmetry::General, ..*entries }.by_row(rows)?;
    given.canonicalize(warnings);

    let position = |entry: usize| (entries.rows[entry] as usize, entries.columns[entry] as usize);
    let numbers = || (0..entries.rows.len()).into_par_iter().with_min_len(PARALLEL_ENTRIES);
    let image = |(i, j): (usize, usize)| if i == j { None } else { given.get(j, i) };
    let disagrees = |(i, j): (usize, usize)| {
        let pair = image((i, j)).and_then(|image| Some((image, given.get(i, j)?)));
        pair.is_some_and(|(image, value)| !agree(image, symmetry.mirror(value)))
    };
    if let Some(first) = numbers().find_first(|&entry| disagrees(position(entry))) {
        let (i, j) = position(first);
        let line = numbers().find_first(|&entry| position(entry) == (j, i)).and_then(line_of);
        let (i, j) = (i + 1, j + 1);
        let cause = format!("declared {name}, but entries ({j},{i}) and ({i},{j}) disagree");
        return Err(Error::new(ErrorKind::Invalid, line, cause));
    }
    let Some(paired) = numbers().find_first(|&entry| image(position(entry)).is_some()) else {
        drop(given);
        return entries.by_row(rows).map(|mut expanded| {
            // The duplicates have been reported.
            expanded.canonicalize(&mut Vec::new());
            expanded
        });
    };
    let cause = format!("declared {name}, but both triangles are stored; each pair counts once");
    warnings.push(Warning::new(line_of(paired), cause));

    let is_whole = |(i, j): (usize, usize)| i == j || image((i, j)).is_some();
    if numbers().all(|entry| is_whole(position(entry))) {
        return Ok(given);
    }
    memory::ensure(given.columns.len(), 2 * size_of::<u32>() + size_of::<T>())?;
    let all = (0..rows).flat_map(|i| given.span(i).map(move |entry| (i, entry)));
    let (row_indices, (columns, values)): (Vec<u32>, (Vec<u32>, Vec<T>)) = all
        .map(|(i, entry)| (i as u32, (given.columns[entry], given.values[entry])))
        .filter(|&(i, (j, _))| i >= j || image((i as usize, j as usize)).is_none())
        .unzip();
    Unsorted { rows: &row_indices, columns: &columns, values: &values, symmetry }.by_row(rows)
}
