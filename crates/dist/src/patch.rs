//! Changes to the few rows of a matrix that lie along the border with other ranks.
//!
//! They are made in place: moving the other rows costs far less than fresh memory for a copy.

use std::ops::Range;

use sparsum_backend::{DROPPED, Triplet};
use sparsum_matrix::{Csr, Scalar, memory};

/// The rows, of the first `rows`, that have an entry beyond the first `own` columns.
pub fn border<T: Scalar>(a: &Csr<T>, rows: usize, own: usize) -> Vec<u32> {
    const STRIDE: usize = 64;
    let (mut border, offsets) = (Vec::new(), &a.offsets()[..=rows]);
    // Columns have 31 bits, and only signed comparisons have vector instructions everywhere.
    let reaches = |start: usize, end: usize| {
        let columns = &a.columns()[offsets[start]..offsets[end]];
        columns.iter().fold(0, |found, &column| found | i32::from(column as i32 >= own as i32)) != 0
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
pub struct Renumbered<'a, T> {
    pub a: &'a Csr<T>,
    pub rows: usize,
    /// Every one of those rows that has an entry in one of those columns.
    pub border: &'a [u32],
    pub ghosts: &'a [u32],
}

impl<T: Scalar> Renumbered<'_, T> {
    /// The change that also gives it a new shape and more entries. An old row that gains some is
    /// sorted; every other keeps its order.
    pub fn patch(self, (rows, cols): (usize, usize), mut extra: Vec<Triplet<T>>) -> Patch<T> {
        let (a, own) = (self.a, self.a.cols() - self.ghosts.len());
        assert!(own <= cols && self.rows <= rows);
        if !extra.is_sorted_by_key(|entry| entry.0) {
            extra.sort_by_key(|entry| entry.0);
        }
        let mut changed = self.border.to_vec();
        changed.extend(extra.chunk_by(|a, b| a.0 == b.0).map(|row| row[0].0));
        changed.sort();
        changed.dedup();

        let old_rows = changed.iter().map(|&row| row as usize).filter(|&row| row < self.rows);
        let room = old_rows.map(|row| a.span(row).len()).sum::<usize>() + extra.len();
        let (mut columns, mut values) = (memory::with_capacity(room), memory::with_capacity(room));
        let (mut offsets, mut entries, mut extra) = (vec![0], Vec::new(), &extra[..]);
        for &row in &changed {
            let count = extra.iter().take_while(|entry| entry.0 == row).count();
            let gained = extra.split_off(..count).expect("just counted");
            let is_old = (row as usize) < self.rows;
            if is_old {
                let renumbered = |j: usize| j.checked_sub(own).map_or(j as u32, |j| self.ghosts[j]);
                let old = a.row(row as usize).map(|(j, value)| (renumbered(j), value));
                entries.extend(old.filter(|entry| entry.0 != DROPPED));
            }
            entries.extend(gained.iter().map(|&(_, column, value)| (column, value)));
            if is_old && count > 0 {
                sort_row(&mut entries);
            }
            columns.extend(entries.iter().map(|entry| entry.0));
            values.extend(entries.drain(..).map(|entry| entry.1));
            offsets.push(columns.len());
        }
        let contents = Csr::new(cols, offsets, columns, values).expect("columns of the new shape");
        Patch { kept: self.rows, rows, changed, contents }
    }
}

/// New contents for some rows of one matrix, which give it its new columns.
pub struct Patch<T> {
    /// The old rows that remain, and the number of rows afterwards.
    kept: usize,
    rows: usize,
    /// In rising order.
    changed: Vec<u32>,
    contents: Csr<T>,
}

impl<T: Scalar> Patch<T> {
    /// The patch that brings back `a`, whose rows after the kept ones are empty.
    pub fn inverse(&self, a: &Csr<T>) -> Self {
        let changed = &self.changed[..self.changed.partition_point(|&row| row < self.kept as u32)];
        let spans = || changed.iter().map(|&row| a.span(row as usize));
        let room = spans().map(|span| span.len()).sum();
        let (mut columns, mut values) = (memory::with_capacity(room), memory::with_capacity(room));
        let mut offsets = vec![0];
        for span in spans() {
            columns.extend_from_slice(&a.columns()[span.clone()]);
            values.extend_from_slice(&a.values()[span]);
            offsets.push(columns.len());
        }
        let contents = Csr::new(a.cols(), offsets, columns, values).expect("rows of a matrix");
        Self { kept: self.kept, rows: a.rows(), changed: changed.to_vec(), contents }
    }

    /// Changes the matrix that the patch was made for.
    pub fn apply(&self, a: Csr<T>) -> Csr<T> {
        let (mut offsets, mut columns, mut values) = a.into_parts();
        let runs = self.move_offsets(&mut offsets);
        self.move_entries(&runs, &offsets, &mut columns, self.contents.columns());
        self.move_entries(&runs, &offsets, &mut values, self.contents.values());
        self.finish(offsets, columns, values)
    }

    /// The same for a matrix that must stay as it is.
    pub fn copy(&self, a: &Csr<T>) -> Csr<T> {
        let mut offsets = memory::with_capacity(self.rows + 1);
        offsets.extend_from_slice(&a.offsets()[..=self.kept]);
        let runs = self.move_offsets(&mut offsets);
        let columns = self.copy_entries(&runs, &offsets, a.columns(), self.contents.columns());
        let values = self.copy_entries(&runs, &offsets, a.values(), self.contents.values());
        self.finish(offsets, columns, values)
    }

    fn finish(&self, offsets: Vec<usize>, columns: Vec<u32>, values: Vec<T>) -> Csr<T> {
        // SAFETY: a row is one of the checked contents, or lies off the border and so in the
        // columns that both shapes have.
        unsafe { Csr::new_unchecked(self.contents.cols(), offsets, columns, values) }
    }

    /// Makes the new offsets of the old, and tells where the unchanged entries lie and must go.
    fn move_offsets(&self, offsets: &mut Vec<usize>) -> Vec<Run> {
        offsets.truncate(self.kept + 1);
        let old_end = offsets[self.kept];
        lengthen(offsets, self.rows + 1, old_end);
        let (mut runs, mut first, mut from, mut to) = (Vec::new(), 0, 0, 0);
        for (place, row) in
            self.changed.iter().map(|&row| row as usize).chain([self.rows]).enumerate()
        {
            if first < row {
                runs.push(Run { from: from..offsets[row], to });
                offsets[first + 1..=row].iter_mut().for_each(|end| *end = *end - from + to);
            }
            if row < self.rows {
                (first, from, to) =
                    (row + 1, offsets[row + 1], offsets[row] + self.contents.span(place).len());
                offsets[first] = to;
            }
        }
        runs
    }

    fn move_entries<E: bytemuck::Pod>(
        &self,
        runs: &[Run],
        offsets: &[usize],
        entries: &mut Vec<E>,
        contents: &[E],
    ) {
        lengthen(entries, offsets[self.rows], E::zeroed());
        // In this order no run lands on one that has yet to move.
        let backwards = runs.iter().filter(|run| run.to < run.from.start);
        let forwards = runs.iter().rev().filter(|run| run.to > run.from.start);
        backwards.chain(forwards).for_each(|run| entries.copy_within(run.from.clone(), run.to));
        entries.truncate(offsets[self.rows]);
        self.write_contents(offsets, entries, contents);
    }

    fn copy_entries<E: bytemuck::Pod>(
        &self,
        runs: &[Run],
        offsets: &[usize],
        old: &[E],
        contents: &[E],
    ) -> Vec<E> {
        let mut entries = memory::zeroed(offsets[self.rows]);
        for Run { from, to } in runs {
            entries[*to..][..from.len()].copy_from_slice(&old[from.clone()]);
        }
        self.write_contents(offsets, &mut entries, contents);
        entries
    }

    fn write_contents<E: Copy>(&self, offsets: &[usize], entries: &mut [E], contents: &[E]) {
        for (place, &row) in self.changed.iter().enumerate() {
            let new = &contents[self.contents.span(place)];
            entries[offsets[row as usize]..][..new.len()].copy_from_slice(new);
        }
    }
}

/// The entries of consecutive rows that do not change, and their new place.
struct Run {
    from: Range<usize>,
    to: usize,
}

/// Lets a vector grow to this length. If it has to move, it moves to huge pages.
fn make_room<E: Copy>(vector: &mut Vec<E>, len: usize) {
    if vector.capacity() < len {
        let mut larger = memory::with_capacity(len);
        larger.extend_from_slice(vector);
        *vector = larger;
    }
}

/// Gives a vector at least this length.
pub fn lengthen<E: Copy>(vector: &mut Vec<E>, len: usize, filler: E) {
    make_room(vector, len);
    vector.resize(len.max(vector.len()), filler);
}

#[cfg(test)]
mod tests {
    use sparsum_backend::priority;

    use super::*;

    #[test]
    fn rows_grow_and_shrink_in_place_and_come_back() {
        let random = |seed: usize, below: usize| priority(seed as u32) as usize % below;
        for seed in (0..200).map(|case| 1000 * case) {
            // The last two of eight columns are ghosts, of which one is dropped.
            let row = |i: usize| (0..8).filter(move |j| random(seed + 8 * i + j, 4) == 0);
            let a = Csr::from_rows(8, (0..20).map(|i| row(i).map(move |j| (j, (i + j) as f64))));
            let a = a.unwrap();
            let mut gains: Vec<_> = (0..6).map(|k| random(seed + 500 + k, 23)).collect();
            gains.sort_unstable();
            gains.dedup();
            let expected = (0..23).map(|i| {
                let old = row(i).filter(move |&j| i < 20 && j != 6);
                let old = old.map(move |j| (j + j / 7, (i + j) as f64));
                old.chain(gains.contains(&i).then_some((9, 0.5)))
            });
            let expected = Csr::from_rows(10, expected).unwrap();

            let (border, extra) = (&border(&a, 20, 6), gains.iter().map(|&i| (i as u32, 9, 0.5)));
            let patch = Renumbered { a: &a, rows: 20, border, ghosts: &[DROPPED, 8] }
                .patch((23, 10), extra.collect());
            assert_eq!([&patch.copy(&a), &patch.apply(a.clone())], [&expected; 2]);
            assert_eq!(patch.inverse(&a).apply(expected), a);
        }
    }
}
