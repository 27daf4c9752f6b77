//! Compressed sparse rows.

use rayon::prelude::*;

use crate::Scalar;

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
}

/// A sparse matrix in compressed rows. Every offset and column is known to be in range.
#[derive(Debug, Clone, PartialEq)]
pub struct Csr<T> {
    cols: usize,
    offsets: Vec<usize>,
    columns: Vec<u32>,
    values: Vec<T>,
}

impl<T: Scalar> Csr<T> {
    /// Checks the arrays and wraps them. Row `i` owns entries `offsets[i]..offsets[i + 1]`.
    pub fn new(
        cols: usize,
        offsets: Vec<usize>,
        columns: Vec<u32>,
        values: Vec<T>,
    ) -> Result<Self, StructureError> {
        let matrix = Self { cols, offsets, columns, values };
        matrix.validate()?;
        Ok(matrix)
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
        fn converted<A: Copy + Sync, B: Send>(
            from: &[A],
            convert: impl Fn(A) -> B + Sync,
        ) -> Vec<B> {
            let mut to = crate::memory::with_capacity(from.len());
            to.par_extend(from.par_iter().with_min_len(1 << 16).map(|&item| convert(item)));
            to
        }
        // What does not fit becomes a value that the check refuses.
        let offsets = converted(offsets, |offset| offset.try_into().unwrap_or(usize::MAX));
        let columns = converted(columns, |column| column.try_into().unwrap_or(u32::MAX));
        Self::new(cols, offsets, columns, converted(values, |value| value))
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
        let matrix = Self { cols, offsets, columns, values };
        debug_assert_eq!(matrix.validate(), Ok(()));
        matrix
    }

    /// Collects rows of `(column, value)` pairs, in the order given.
    pub fn from_rows<R: IntoIterator<Item = (usize, T)>>(
        cols: usize,
        rows: impl IntoIterator<Item = R>,
    ) -> Result<Self, StructureError> {
        let (mut offsets, mut columns, mut values) = (vec![0], Vec::new(), Vec::new());
        for (row, entries) in rows.into_iter().enumerate() {
            for (column, value) in entries {
                columns.push(column.try_into().or(Err(StructureError::Column { row, column }))?);
                values.push(value);
            }
            offsets.push(columns.len());
        }
        Self::new(cols, offsets, columns, values)
    }

    fn validate(&self) -> Result<(), StructureError> {
        let entries = self.columns.len();
        if self.offsets.is_empty() || self.values.len() != entries {
            return Err(StructureError::Lengths);
        }
        let larger = self.rows().max(self.cols);
        if larger > MAX_DIMENSION {
            return Err(StructureError::TooLarge(larger));
        }
        if self.offsets[0] != 0 || self.offsets[self.rows()] != entries {
            return Err(StructureError::Lengths);
        }
        let rows = self.offsets.par_windows(2).with_min_len(1 << 14).enumerate();
        let fault = rows.find_map_first(|(row, ends)| match self.columns.get(ends[0]..ends[1]) {
            None => Some(StructureError::Offsets(row)),
            Some(columns) => (columns.iter().map(|&column| column as usize))
                .find(|&column| column >= self.cols)
                .map(|column| StructureError::Column { row, column }),
        });
        fault.map_or(Ok(()), Err)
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
            a.len() == b.len()
                && a.par_chunks(1 << 16).zip(b.par_chunks(1 << 16)).all(|(a, b)| a == b)
        }
        self.cols == other.cols
            && same(&self.offsets, &other.offsets)
            && same(&self.columns, &other.columns)
    }

    /// The values, to change in place.
    pub fn values_mut(&mut self) -> &mut [T] {
        &mut self.values
    }

    /// The positions of one row's entries in [`Csr::columns`] and [`Csr::values`].
    #[inline(always)]
    pub fn span(&self, row: usize) -> std::ops::Range<usize> {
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
        let rows = (0..self.rows()).into_par_iter().with_min_len(1 << 14);
        rows.all(|row| self.columns[self.span(row)].is_sorted_by(|a, b| a < b))
    }

    /// The same pattern with each value replaced by `map(row, column, value)`.
    pub fn map<U: Scalar>(&self, map: impl Fn(usize, usize, T) -> U) -> Csr<U> {
        let mut values = crate::memory::with_capacity(self.entries());
        for row in 0..self.rows() {
            values.extend(self.row(row).map(|(column, value)| map(row, column, value)));
        }
        Csr {
            cols: self.cols,
            offsets: self.offsets.clone(),
            columns: self.columns.clone(),
            values,
        }
    }

    /// The offsets, columns and values.
    pub fn into_parts(self) -> (Vec<usize>, Vec<u32>, Vec<T>) {
        (self.offsets, self.columns, self.values)
    }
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
    fn duplicates_and_disorder_are_not_canonical() {
        let row = |columns: [usize; 2]| Csr::from_rows(2, [columns.map(|j| (j, 1.0))]).unwrap();
        assert!(row([0, 1]).is_canonical());
        assert!(!row([1, 0]).is_canonical());
        assert!(!row([1, 1]).is_canonical());
    }
}
