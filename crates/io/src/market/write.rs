//! MatrixMarket text, formatted in parallel with the fewest digits that keep every bit.

use std::io::{self, Write};
use std::ops::Range;

use crate::assemble::Symmetry;
use crate::matrix::Value;
use crate::pipeline;
use crate::view::{Column, View, span};

/// The entries in a job: their text stays in a core's own cache.
const JOB_ENTRIES: usize = 1 << 13;

#[derive(Default)]
struct Job {
    entries: Range<usize>,
    text: Vec<u8>,
}

/// Writes the whole matrix if `symmetry` is general, and else its lower triangle.
pub(crate) fn write<I: Column, T: Value>(
    out: &mut dyn Write,
    view: &View<I, T>,
    symmetry: Symmetry,
) -> io::Result<()> {
    let (rows, cols, lower_only) = (view.rows, view.cols, symmetry != Symmetry::General);
    let kind = format!("{} {}", if T::IS_COMPLEX { "complex" } else { "real" }, symmetry.name());
    let header = match view.pattern {
        Some(pattern) => {
            let entries = if lower_only { count_lower(view, pattern) } else { view.values.len() };
            format!("%%MatrixMarket matrix coordinate {kind}\n{rows} {cols} {entries}\n")
        }
        None => format!("%%MatrixMarket matrix array {kind}\n{rows} {cols}\n"),
    };
    out.write_all(header.as_bytes())?;

    let mut next = 0;
    let fill = |job: &mut Job| {
        job.entries = next..view.values.len().min(next + JOB_ENTRIES);
        next = job.entries.end;
        Ok(!job.entries.is_empty())
    };
    let format = |job: &mut Job| {
        job.text.clear();
        match view.pattern {
            Some(pattern) => sparse_lines(view, pattern, lower_only, job),
            None => dense_lines(view, lower_only, job),
        }
    };
    pipeline::run(fill, format, |job| out.write_all(&job.text))
}

fn count_lower<I: Column, T: Value>(
    view: &View<I, T>,
    (offsets, columns): (&[usize], &[I]),
) -> usize {
    let in_row = |row| {
        let columns = &columns[span(offsets, row)];
        view.used(columns.len(), 1);
        columns.iter().filter(|&&column| column.into() <= row as u64).count()
    };
    (0..view.rows).map(in_row).sum()
}

fn sparse_lines<I: Column, T: Value>(
    view: &View<I, T>,
    (offsets, columns): (&[usize], &[I]),
    lower_only: bool,
    Job { entries, text }: &mut Job,
) {
    let (mut row_digits, mut column_digits) = (itoa::Buffer::new(), itoa::Buffer::new());
    let first = offsets.partition_point(|&offset| offset <= entries.start) - 1;
    let mut row = first;
    while offsets[row] < entries.end {
        let prefix = row_digits.format(row as u32 + 1).as_bytes();
        let span = offsets[row].max(entries.start)..offsets[row + 1].min(entries.end);
        for (&column, &value) in columns[span.clone()].iter().zip(&view.values[span]) {
            let column: u64 = column.into();
            if lower_only && column > row as u64 {
                continue;
            }
            text.extend_from_slice(prefix);
            text.push(b' ');
            text.extend_from_slice(column_digits.format(column as u32 + 1).as_bytes());
            text.push(b' ');
            push_value(text, value);
        }
        row += 1;
    }
    view.used(entries.len(), row - first);
}

fn dense_lines<I: Column, T: Value>(view: &View<I, T>, lower_only: bool, job: &mut Job) {
    for position in job.entries.clone() {
        let (row, column) = (position % view.rows, position / view.rows);
        if !lower_only || column <= row {
            push_value(&mut job.text, view.values[row * view.cols + column]);
        }
    }
    // A narrow matrix is swept once for each column. A wide one would fault at every value.
    if view.cols <= 64 {
        view.used(job.entries.len() * view.cols, 0);
    }
}

#[inline(always)]
fn push_value<T: Value>(text: &mut Vec<u8>, value: T) {
    push_double(text, value.re());
    if T::IS_COMPLEX {
        text.push(b' ');
        push_double(text, value.im());
    }
    text.push(b'\n');
}

#[inline(always)]
fn push_double(text: &mut Vec<u8>, value: f64) {
    if value.is_finite() {
        text.extend_from_slice(zmij::Buffer::new().format_finite(value).as_bytes());
    } else {
        text.extend(value.is_sign_negative().then_some(b'-'));
        text.extend_from_slice(if value.is_nan() { b"nan" } else { b"inf" });
    }
}
