//! MatrixMarket text, formatted in parallel with the fewest digits that keep every bit.

use std::io::{self, Write};
use std::ops::Range;

use sparsum_matrix::Scalar;

use crate::assemble::StoredSymmetry;
use crate::matrix::Value;
use crate::ordered::Ordered;
use crate::panels::Panels;
use crate::text::write::{JOB_ENTRIES, push_parts, write_jobs, write_ranges};
use crate::view::{Column, View};

/// Writes the whole matrix if `symmetry` is general, and else its lower triangle.
pub(crate) fn write<I: Column, T: Value>(
    out: &mut dyn Write,
    view: &View<I, T>,
    symmetry: StoredSymmetry,
) -> io::Result<()> {
    let (rows, cols, lower_only) = (view.rows, view.cols, symmetry != StoredSymmetry::General);
    let header = match view.pattern {
        Some(_) => {
            let entries =
                if lower_only { Ordered::new(view).filter(is_lower).count() } else { view.entries };
            header::<T>("coordinate", symmetry, format_args!("{rows} {cols} {entries}"))
        }
        None => header::<T>("array", symmetry, format_args!("{rows} {cols}")),
    };
    out.write_all(header.as_bytes())?;

    match view.pattern {
        Some(pattern) if view.is_canonical => {
            write_ranges(out, view.entries, JOB_ENTRIES, |entries, text| {
                sparse_lines(view, pattern, lower_only, entries, text)
            })
        }
        Some(_) => {
            let mut all = Ordered::new(view).filter(|entry| !lower_only || is_lower(entry));
            let fill = |entries: &mut Vec<(u32, u32, T)>| {
                entries.clear();
                entries.extend(all.by_ref().take(JOB_ENTRIES));
                Ok(!entries.is_empty())
            };
            write_jobs(out, fill, |entries, text| {
                for &(row, column, value) in entries {
                    push_entry(text, itoa::Buffer::new().format(row + 1), column, value);
                }
            })
        }
        None => {
            let mut panels = Panels::new(view, lower_only);
            let fill =
                |values: &mut Vec<T>| panels.fill(values, JOB_ENTRIES).map(|()| !values.is_empty());
            write_jobs(out, fill, |values, text| {
                values.iter().for_each(|&value| push_value(text, value))
            })
        }
    }
}

/// Starts an array whose values will [follow](write_array_values), column by column.
pub fn write_array_header<T: Scalar>(
    out: &mut dyn Write,
    rows: usize,
    cols: usize,
) -> io::Result<()> {
    out.write_all(
        header::<T>("array", StoredSymmetry::General, format_args!("{rows} {cols}")).as_bytes(),
    )
}

/// Writes a line for each value.
pub fn write_array_values<T: Scalar>(out: &mut dyn Write, values: &[T]) -> io::Result<()> {
    write_ranges(out, values.len(), JOB_ENTRIES, |places, text| {
        values[places.clone()].iter().for_each(|&value| push_value(text, value))
    })
}

fn header<T: Scalar>(
    layout: &str,
    symmetry: StoredSymmetry,
    size: std::fmt::Arguments<'_>,
) -> String {
    let field = if T::IS_COMPLEX { "complex" } else { "real" };
    format!("%%MatrixMarket matrix {layout} {field} {}\n{size}\n", symmetry.name())
}

fn is_lower<T>(&(row, column, _): &(u32, u32, T)) -> bool {
    column <= row
}

fn sparse_lines<I: Column, T: Value>(
    view: &View<I, T>,
    (offsets, columns): (&[usize], &[I]),
    lower_only: bool,
    entries: &Range<usize>,
    text: &mut Vec<u8>,
) {
    const ROWS_A_NOTE: usize = 1 << 12;
    let mut row_digits = itoa::Buffer::new();
    let mut row = offsets.partition_point(|&offset| offset <= entries.start) - 1;
    while offsets[row] < entries.end {
        let prefix = row_digits.format(row as u32 + 1);
        let span = offsets[row].max(entries.start)..offsets[row + 1].min(entries.end);
        for (&column, &value) in columns[span.clone()].iter().zip(&view.values[span]) {
            if !lower_only || column.into() <= row as u64 {
                push_entry(text, prefix, column.into() as u32, value);
            }
        }
        row += 1;
        if row.is_multiple_of(ROWS_A_NOTE) {
            view.used(0, ROWS_A_NOTE);
        }
    }
    view.used(entries.len(), 0);
}

#[inline(always)]
fn push_entry<T: Value>(text: &mut Vec<u8>, row: &str, column: u32, value: T) {
    text.extend_from_slice(row.as_bytes());
    text.push(b' ');
    text.extend_from_slice(itoa::Buffer::new().format(column + 1).as_bytes());
    text.push(b' ');
    push_value(text, value);
}

#[inline(always)]
fn push_value<T: Scalar>(text: &mut Vec<u8>, value: T) {
    push_parts(text, value, b" ");
    text.push(b'\n');
}
