//! Copies of compressed rows in which few rows change: those along the border with other ranks.

use sparsum_matrix::{Csr, Scalar, memory};

/// The new number of a ghost whose entries are left out.
pub const DROPPED: u32 = u32::MAX;

/// The rows, of the first `rows`, that have an entry beyond the first `own` columns.
pub fn border<T: Scalar>(a: &Csr<T>, rows: usize, own: usize) -> Vec<u32> {
    const STRIDE: usize = 32;
    let (mut border, offsets) = (Vec::new(), &a.offsets()[..=rows]);
    let reaches = |start: usize, end: usize| {
        let columns = &a.columns()[offsets[start]..offsets[end]];
        columns.iter().fold(false, |found, &column| found | (column as usize >= own))
    };
    for start in (0..rows).step_by(STRIDE) {
        let end = rows.min(start + STRIDE);
        if a.cols() > own && reaches(start, end) {
            border.extend((start..end).filter(|&row| reaches(row, row + 1)).map(|row| row as u32));
        }
    }
    border
}

/// Sorts a row by column, and adds up the entries of one column.
fn sort_row<T: Scalar>(row: &mut Vec<(u32, T)>) {
    row.sort_by_key(|entry| entry.0);
    row.dedup_by(|later, first| {
        if later.0 == first.0 {
            first.1 += later.1;
        }
        later.0 == first.0
    });
}

/// The first `rows` of a matrix, with new numbers for its last columns.
pub struct Splice<'a, T> {
    pub a: &'a Csr<T>,
    pub rows: usize,
    pub ghosts: &'a [u32],
}

impl<T: Scalar> Splice<'_, T> {
    /// The copy, of the given rows and columns, plus `(row, column, value)` entries. An old row that
    /// gains some is sorted; every other keeps its order.
    pub fn build(self, (rows, cols): (usize, usize), mut extra: Vec<(u32, u32, T)>) -> Csr<T> {
        let (a, own) = (self.a, self.a.cols() - self.ghosts.len());
        extra.sort_by_key(|entry| entry.0);
        let mut changed = border(a, self.rows, own);
        changed.extend(extra.chunk_by(|a, b| a.0 == b.0).map(|row| row[0].0));
        changed.sort_unstable();
        changed.dedup();

        let room = a.offsets()[self.rows] + extra.len();
        let (mut columns, mut values) = (memory::with_capacity(room), memory::with_capacity(room));
        let (mut offsets, mut entries) = (memory::with_capacity(rows + 1), Vec::new());
        offsets.push(0);
        let mut extra = extra.into_iter().peekable();
        for row in changed.into_iter().map(|row| row as usize).chain([rows]) {
            let run = &a.offsets()[(offsets.len() - 1).min(self.rows)..=row.min(self.rows)];
            let (span, base) = (run[0]..run[run.len() - 1], columns.len());
            offsets.extend(run[1..].iter().map(|end| end - span.start + base));
            columns.extend_from_slice(&a.columns()[span.clone()]);
            values.extend_from_slice(&a.values()[span]);
            offsets.resize(row + 1, columns.len());
            if row == rows {
                break;
            }
            if row < self.rows {
                let renumbered = |j: usize| j.checked_sub(own).map_or(j as u32, |j| self.ghosts[j]);
                let old = a.row(row).map(|(j, value)| (renumbered(j), value));
                entries.extend(old.filter(|entry| entry.0 != DROPPED));
            }
            let old = entries.len();
            while let Some((_, column, value)) = extra.next_if(|entry| entry.0 as usize == row) {
                entries.push((column, value));
            }
            if row < self.rows && entries.len() > old {
                sort_row(&mut entries);
            }
            for (column, value) in entries.drain(..) {
                assert!((column as usize) < cols);
                columns.push(column);
                values.push(value);
            }
            offsets.push(columns.len());
        }
        assert!(own <= cols);
        // SAFETY: each row has its offset, and each column was checked or is below `own`.
        unsafe { Csr::new_unchecked(cols, offsets, columns, values) }
    }
}
