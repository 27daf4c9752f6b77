//! Writes Rutherford-Boeing files.

use std::io::{self, Write};

use sparsum_matrix::{Csr, Scalar};

use crate::assemble::{ByColumn, StoredSymmetry};
use crate::text::write::{JOB_ENTRIES, push_double, push_whole, write_jobs};

const LINE: usize = 80;
const VALUE_WIDTH: usize = 26;

/// `a` is the lower triangle unless `symmetry` is general.
pub(crate) fn sparse<T: Scalar>(
    out: &mut dyn Write,
    a: &Csr<T>,
    symmetry: StoredSymmetry,
) -> io::Result<()> {
    let (columns, parts) = (ByColumn::new(a)?, 1 + usize::from(T::IS_COMPLEX));
    let [offset, index] = [a.entries() + 1, a.rows()].map(|largest| largest.to_string().len() + 1);
    let sections =
        [(a.cols() + 1, offset), (a.entries(), index), (a.entries() * parts, VALUE_WIDTH)];
    let lines = sections.map(|(count, width)| count.div_ceil(LINE / width));
    let field = if T::IS_COMPLEX { 'C' } else { 'R' };
    let kind = match symmetry {
        StoredSymmetry::General if a.rows() == a.cols() => 'U',
        StoredSymmetry::General => 'R',
        StoredSymmetry::Symmetric => 'S',
        StoredSymmetry::Skew => 'Z',
        StoredSymmetry::Hermitian => 'H',
    };
    let whole = |width: usize| format!("({}I{width})", LINE / width);
    writeln!(out, "{:72}{:8}", "Written by Sparsum", "matrix")?;
    writeln!(
        out,
        "{:14}{:14}{:14}{:14}",
        lines.iter().sum::<usize>(),
        lines[0],
        lines[1],
        lines[2]
    )?;
    writeln!(out, "{field}{kind}A{:25}{:14}{:14}{:14}", a.rows(), a.cols(), a.entries(), 0)?;
    writeln!(
        out,
        "{:16}{:16}({}E{VALUE_WIDTH}.16)",
        whole(offset),
        whole(index),
        LINE / VALUE_WIDTH
    )?;
    section(out, offset, columns.offsets.iter().map(|&at| at + 1), push_whole)?;
    section(out, index, columns.row_indices.iter().map(|&row| row as usize + 1), push_whole)?;
    section(
        out,
        VALUE_WIDTH,
        columns.values().flat_map(|value| [value.re(), value.im()].into_iter().take(parts)),
        push_real,
    )
}

/// Without a point, Fortran would imply one.
fn push_real(text: &mut Vec<u8>, value: f64) {
    push_double(text, value);
    if let Some(at) = text.iter().position(|&byte| byte == b'e').filter(|_| !text.contains(&b'.')) {
        text.insert(at, b'.');
    }
}

fn section<V: Copy + Send>(
    out: &mut dyn Write,
    width: usize,
    mut items: impl Iterator<Item = V>,
    push: fn(&mut Vec<u8>, V),
) -> io::Result<()> {
    let per_line = LINE / width;
    let fill = |job: &mut Vec<V>| {
        job.clear();
        job.extend(items.by_ref().take(JOB_ENTRIES.next_multiple_of(per_line)));
        Ok(!job.is_empty())
    };
    write_jobs(out, fill, |job, text| {
        let mut field = Vec::new();
        for line in job.chunks(per_line) {
            for &item in line {
                field.clear();
                push(&mut field, item);
                text.resize(text.len() + width - field.len(), b' ');
                text.extend_from_slice(&field);
            }
            text.push(b'\n');
        }
    })
}
