//! Compressed sparse rows.

use std::ops::Range;

use rayon::prelude::*;

use crate::memory::{self, Grow};
use crate::scalar::Scalar;
use crate::shared::Shared;
use crate::threads;

/// The most rows or columns that a matrix may have: indices are 32-bit, with one bit kept free.
pub const MAX_DIMENSION: usize = i32::MAX as usize;

/// Why arrays do not describe a matrix. Rows and columns in the messages count from 1.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum StructureError {
    /// A dimension is above [`MAX_DIMENSION`].
    #[error("{0} rows or columns are more than the limit of {MAX_DIMENSION}")]
    TooLarge(usize),
    /// The arrays' lengths disagree with each other or with the shape.
    #[error("the lengths of the arrays do not fit the shape of the matrix")]
    Lengths,
    /// The offsets of this row (from 0) run backwards or past the entries.
    #[error("the offsets of row {} are out of order", .0 + 1)]
    Offsets(usize),
    /// An entry lies outside the matrix.
    #[error("row {} has an entry in column {}, outside the matrix", .row + 1, .column + 1)]
    Column {
        /// The entry's row, from 0.
        row: usize,
        /// The entry's column, from 0.
        column: usize,
    },
    /// There is no memory for a copy of so many bytes.
    #[error("{}", memory::Shortage { bytes: *.0 })]
    OutOfMemory(usize),
}

/// A sparse matrix in compressed rows. Every offset and column is known to be in range.
///
/// Clones share their arrays until one is changed.
#[derive(Debug, Clone, PartialEq)]
pub struct Csr<T> {
    cols: usize,
    offsets: Shared<usize>,
    columns: Shared<u32>,
    values: Shared<T>,
}

/// Runs work on so many entries for a caller that may be outside the library.
pub(crate) fn on_threads<V>(
    entries: usize,
    work: impl FnOnce() -> Result<V, StructureError>,
) -> Result<V, StructureError> {
    threads::run(entries, || memory::catch(work))
        .map_err(|lack| StructureError::OutOfMemory(lack.bytes))?
}

pub(crate) fn converted<A: Copy + Sync, B: Send>(
    from: &[A],
    convert: impl Fn(A) -> B + Sync,
) -> Vec<B> {
    memory::par_collect(from.par_iter().with_min_len(1 << 16).map(|&item| convert(item)))
}

impl<T: Scalar> Csr<T> {
    /// Checks the arrays and wraps them. Row `i` owns entries `offsets[i]..offsets[i + 1]`.
    pub fn new(
        cols: usize,
        offsets: Vec<usize>,
        columns: Vec<u32>,
        values: Vec<T>,
    ) -> Result<Self, StructureError> {
        Self::checked(cols, offsets.into(), columns.into(), values.into())
    }

    pub(crate) fn checked(
        cols: usize,
        offsets: Shared<usize>,
        columns: Shared<u32>,
        values: Shared<T>,
    ) -> Result<Self, StructureError> {
        validate(cols, &offsets, &columns, values.len()).map(|()| Self {
            cols,
            offsets,
            columns,
            values,
        })
    }

    /// Copies another program's arrays, whose indices count from 0 and have any integer type.
    pub fn from_slices<O, C>(
        cols: usize,
        offsets: &[O],
        columns: &[C],
        values: &[T],
    ) -> Result<Self, StructureError>
    where
        O: Copy + Sync + TryInto<usize>,
        C: Copy + Sync + TryInto<u32>,
    {
        on_threads(columns.len(), || {
            // What does not fit becomes a value that the check refuses.
            let offsets = converted(offsets, |offset| offset.try_into().unwrap_or(usize::MAX));
            let columns = converted(columns, |column| column.try_into().unwrap_or(u32::MAX));
            Self::new(cols, offsets, columns, converted(values, |value| value))
        })
    }

    /// Wraps arrays that are right by construction.
    ///
    /// # Safety
    /// [`Csr::new`] must accept the arguments: kernels index by them without checks.
    pub unsafe fn new_unchecked(
        cols: usize,
        offsets: Vec<usize>,
        columns: Vec<u32>,
        values: Vec<T>,
    ) -> Self {
        debug_assert_eq!(validate(cols, &offsets, &columns, values.len()), Ok(()));
        Self { cols, offsets: offsets.into(), columns: columns.into(), values: values.into() }
    }

    /// Collects rows of `(column, value)` pairs, in the order given.
    pub fn from_rows<R: IntoIterator<Item = (usize, T)>>(
        cols: usize,
        rows: impl IntoIterator<Item = R>,
    ) -> Result<Self, StructureError> {
        let (mut offsets, mut columns, mut values) = (vec![0], Vec::new(), Vec::new());
        for (row, entries) in rows.into_iter().enumerate() {
            for (column, value) in entries {
                columns
                    .append_one(column.try_into().or(Err(StructureError::Column { row, column }))?);
                values.append_one(value);
            }
            offsets.append_one(columns.len());
        }
        Self::new(cols, offsets, columns, values)
    }

    /// The number of rows.
    #[inline(always)]
    pub fn rows(&self) -> usize {
        self.offsets.len() - 1
    }

    /// The number of columns.
    #[inline(always)]
    pub fn cols(&self) -> usize {
        self.cols
    }

    /// The number of stored entries, explicit zeros included.
    #[inline(always)]
    pub fn entries(&self) -> usize {
        self.columns.len()
    }

    /// Where each row starts, and then where the last one ends.
    #[inline(always)]
    pub fn offsets(&self) -> &[usize] {
        &self.offsets
    }

    /// The column of each entry.
    #[inline(always)]
    pub fn columns(&self) -> &[u32] {
        &self.columns
    }

    /// The value of each entry.
    #[inline(always)]
    pub fn values(&self) -> &[T] {
        &self.values
    }

    /// Whether both have the same shape and store the same places in the same order.
    pub fn has_pattern_of(&self, other: &Self) -> bool {
        fn same<I: Sync + Eq>(a: &[I], b: &[I]) -> bool {
            let compare = || a.par_chunks(1 << 16).zip(b.par_chunks(1 << 16)).all(|(a, b)| a == b);
            std::ptr::eq(a, b) || a.len() == b.len() && threads::run(a.len(), compare)
        }
        self.cols == other.cols
            && same(&self.offsets, &other.offsets)
            && same(&self.columns, &other.columns)
    }

    /// The values, to change in place.
    pub fn values_mut(&mut self) -> &mut [T] {
        self.values.make_mut()
    }

    /// The values, for another matrix to share.
    #[doc(hidden)]
    pub fn shared_values(&self) -> &Shared<T> {
        &self.values
    }

    /// A matrix that shares this pattern, and has one of the given values for each entry.
    pub fn with_values<U: Scalar>(
        &self,
        values: impl Into<Shared<U>>,
    ) -> Result<Csr<U>, StructureError> {
        let (Self { cols, offsets, columns, .. }, values) = (self.clone(), values.into());
        (values.len() == columns.len())
            .then_some(Csr { cols, offsets, columns, values })
            .ok_or(StructureError::Lengths)
    }

    /// The positions of one row's entries in [`Csr::columns`] and [`Csr::values`].
    #[inline(always)]
    pub fn span(&self, row: usize) -> Range<usize> {
        self.offsets[row]..self.offsets[row + 1]
    }

    /// The `(column, value)` pairs of one row.
    #[inline(always)]
    pub fn row(&self, row: usize) -> impl ExactSizeIterator<Item = (usize, T)> + Clone + '_ {
        let span = self.span(row);
        let entries = self.columns[span.clone()].iter().zip(&self.values[span]);
        entries.map(|(&column, &value)| (column as usize, value))
    }

    /// The value that is stored at a place, in a row that is sorted.
    #[inline]
    pub fn get(&self, row: usize, column: usize) -> Option<T> {
        let span = self.span(row);
        let place = self.columns[span.clone()].binary_search(&column.try_into().ok()?).ok()?;
        Some(self.values[span.start + place])
    }

    /// Whether the columns of every row strictly increase, which also rules out duplicates.
    pub fn is_canonical(&self) -> bool {
        is_canonical(&self.offsets, &self.columns)
    }

    /// The same pattern with each value replaced by `map(row, column, value)`.
    pub fn map<U: Scalar>(&self, map: impl Fn(usize, usize, T) -> U) -> Csr<U> {
        let mut values = memory::with_capacity(self.entries());
        for row in 0..self.rows() {
            values.extend(self.row(row).map(|(column, value)| map(row, column, value)));
        }
        self.with_values(values).expect("a value for each entry")
    }

    /// The offsets, columns and values.
    pub fn into_parts(self) -> (Vec<usize>, Vec<u32>, Vec<T>) {
        (self.offsets.into_vec(), self.columns.into_vec(), self.values.into_vec())
    }
}

fn validate(
    cols: usize,
    offsets: &[usize],
    columns: &[u32],
    values: usize,
) -> Result<(), StructureError> {
    let rows = offsets
        .len()
        .checked_sub(1)
        .filter(|_| values == columns.len())
        .ok_or(StructureError::Lengths)?;
    if rows.max(cols) > MAX_DIMENSION {
        return Err(StructureError::TooLarge(rows.max(cols)));
    }
    if offsets[0] != 0 || offsets[rows] != values {
        return Err(StructureError::Lengths);
    }
    let fault_of = |(row, ends): (usize, &[usize])| match columns.get(ends[0]..ends[1]) {
        None => Some(StructureError::Offsets(row)),
        Some(columns) => (columns.iter().map(|&column| column as usize))
            .find(|&column| column >= cols)
            .map(|column| StructureError::Column { row, column }),
    };
    let of_band = |band: Range<usize>| {
        let ends = &offsets[band.start..=band.end];
        // Loops over a whole band vectorise, and those over its short rows do not.
        let is_inside = |all: &[u32]| !all.iter().fold(false, |any, &j| any | (j >= cols as u32));
        if ends.is_sorted() && columns.get(ends[0]..ends[band.len()]).is_some_and(is_inside) {
            return None;
        }
        band.zip(ends.windows(2)).find_map(fault_of)
    };
    threads::run(values, || bands(rows).find_map_first(of_band)).map_or(Ok(()), Err)
}

fn bands(rows: usize) -> impl ParallelIterator<Item = Range<usize>> {
    const BAND: usize = 1 << 11;
    (0..rows.div_ceil(BAND))
        .into_par_iter()
        .with_min_len(8)
        .map(move |at| at * BAND..rows.min((at + 1) * BAND))
}

/// Wherever a column is not above the one before it, a row must start.
fn is_canonical(offsets: &[usize], columns: &[u32]) -> bool {
    let rises = |band: Range<usize>| {
        let (ends, first) = (&offsets[band.start..=band.end], offsets[band.start]);
        let all = &columns[first..ends[band.len()]];
        let falls = |part: (&[u32], &[u32])| {
            part.0.iter().zip(part.1).map(|(a, b)| u32::from(a >= b)).sum::<u32>() as usize
        };
        let parts = all.chunks(1 << 30).zip(all.get(1..).unwrap_or_default().chunks(1 << 30));
        let starts_lower = |row: &&[usize]| {
            first < row[0] && row[0] < row[1] && columns[row[0] - 1] >= columns[row[0]]
        };
        parts.map(falls).sum::<usize>() == ends.windows(2).filter(starts_lower).count()
    };
    threads::run(columns.len(), || bands(offsets.len() - 1).all(rises))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn faults_are_named_with_their_row() {
        let build = |offsets, columns: Vec<u32>| {
            let values = vec![1.0; columns.len()];
            Csr::new(3, offsets, columns, values).map(|a| a.rows())
        };
        assert_eq!(build(vec![0, 1, 2], vec![0, 2]), Ok(2));
        assert_eq!(build(vec![], vec![]), Err(StructureError::Lengths));
        assert_eq!(build(vec![0, 1, 3], vec![0, 2]), Err(StructureError::Lengths));
        assert_eq!(build(vec![0, 2, 1, 2], vec![0, 2]), Err(StructureError::Offsets(1)));
        assert_eq!(
            build(vec![0, 1, 2], vec![0, 3]),
            Err(StructureError::Column { row: 1, column: 3 })
        );
    }

    #[test]
    fn a_change_to_one_clone_leaves_the_other_and_the_shared_pattern() {
        let first = Csr::from_rows(2, [[(0, 1.0), (1, 2.0)]]).unwrap();
        let mut second = first.clone();
        second.values_mut()[0] = 5.0;
        assert_eq!([first.values(), second.values()], [[1.0, 2.0], [5.0, 2.0]]);
        assert!(std::ptr::eq(first.columns(), second.columns()));
        assert_eq!(first.with_values(vec![1.0]), Err(StructureError::Lengths));
        assert_eq!(second.into_parts(), (vec![0, 2], vec![0, 1], vec![5.0, 2.0]));
    }

    #[test]
    fn duplicates_and_disorder_are_not_canonical() {
        let row = |columns: [usize; 2]| Csr::from_rows(2, [columns.map(|j| (j, 1.0))]).unwrap();
        assert!(row([0, 1]).is_canonical());
        assert!(!row([1, 0]).is_canonical());
        assert!(!row([1, 1]).is_canonical());
    }

    #[test]
    fn one_faulty_row_shows_among_many_that_are_empty_or_start_lower() {
        for faulty in [0, 1, 2047, 2048, 2049, 4999, 5000] {
            let row =
                |i: usize| if i == faulty { vec![2, 2] } else { Vec::from_iter(i % 3..i % 5) };
            let a =
                Csr::from_rows(4, (0..5000).map(|i| row(i).into_iter().map(|j| (j, 1.0)))).unwrap();
            assert_eq!(a.is_canonical(), faulty == 5000);
            let start = a.offsets()[faulty];
            let (offsets, mut columns, values) = a.into_parts();
            columns.iter_mut().skip(start).for_each(|column| *column = 4);
            let fault = Csr::new(4, offsets, columns, values).err();
            assert_eq!(
                fault,
                (faulty < 5000).then_some(StructureError::Column { row: faulty, column: 4 })
            );
        }
    }
}
