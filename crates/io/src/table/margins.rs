//! A row or a column of numbers that only labels the others.

use sparsum_matrix::{Dense, Scalar};

use super::layout::{Layout, is_fraction};
use crate::matrix::Value;
use crate::text::number;
use crate::{Loaded, Matrix, ReadAs, Role, Warning};

/// A column under one of these names that counts the rows is no data.
const INDEX_NAMES: [&str; 12] =
    ["index", "idx", "id", "i", "n", "no", "nr", "node", "row", "dof", "unnamed: 0", "label"];

/// Drops them from a table that starts on `line`, or warns if they may be such.
pub(super) fn trim(loaded: &mut Loaded, layout: &Layout, role: Role, line: u64) {
    let mut warn = |cause: String| loaded.warnings.push(Warning::new(Some(line), cause));
    let trimmed = match &loaded.matrix {
        Matrix::Dense(table) => without_margins(table, layout, role, &mut warn),
        Matrix::DenseComplex(table) => without_margins(table, layout, role, &mut warn),
        _ => None,
    };
    trimmed.into_iter().for_each(|matrix| loaded.matrix = matrix);
}

fn without_margins<T: Value>(
    table: &Dense<T>,
    layout: &Layout,
    role: Role,
    warn: &mut dyn FnMut(String),
) -> Option<Matrix> {
    let top = usize::from(has_label_row(table, layout, role, warn));
    let index = index_column(table, top, layout, role, warn);
    let (rows, cols) = (table.rows() - top, table.cols() - usize::from(index.is_some()));
    let value = |i, j| table.row(top + i)[j + usize::from(index.is_some_and(|index| j >= index))];
    (top > 0 || index.is_some()).then(|| T::into_matrix(Dense::from_fn(rows, cols, value)))
}

/// pandas numbers columns that have no names, and some programs start with the length.
fn has_label_row<T: Scalar>(
    table: &Dense<T>,
    layout: &Layout,
    role: Role,
    warn: &mut dyn FnMut(String),
) -> bool {
    let (rows, cols) = (table.rows(), table.cols());
    let is_length = cols == 1
        && layout.header.is_none()
        && number::digits(&layout.rows[0][0]) == Some(rows as u64 - 1);
    if rows < 2 || !(is_length || layout.starts_by_counting()) || role.fits(rows) {
        return false;
    }
    let what = if is_length { "their number" } else { "labels" };
    let is_label = role.fits(rows - 1) || (role == Role::Matrix && cols > 2 && cols == rows - 1);
    if is_label {
        warn(format!(
            "the first line is taken for {what}, as the size then fits; to keep it, name {}",
            ReadAs::Table.hint()
        ));
    } else if is_length
        || cols > 2
        || layout.rows[1..].iter().flatten().all(|cell| is_fraction(cell))
    {
        warn(format!(
            "the first line is read as values; if it has only {what}, name {}",
            ReadAs::HeadedTable.hint()
        ));
    }
    is_label
}

fn is_index_name(name: &str) -> bool {
    INDEX_NAMES.contains(&name) || name.ends_with(" id") || name.ends_with("_id")
}

fn index_column<T: Scalar>(
    table: &Dense<T>,
    top: usize,
    layout: &Layout,
    role: Role,
    warn: &mut dyn FnMut(String),
) -> Option<usize> {
    let (rows, cols) = (table.rows() - top, table.cols());
    let counts = |column: usize| {
        [0, 1].into_iter().any(|base: u32| {
            let mut values = table.column(column).skip(top).zip(base..);
            values.all(|(value, at)| value == T::from_real(at.into()))
        })
    };
    let names = layout.header.as_deref().unwrap_or_default();
    let named = (0..cols.min(names.len())).find(|&at| is_index_name(&names[at]) && counts(at));
    let least = if let Role::Coordinates(_) = role { 3 } else { 2 };
    let kept = "the first column counts the rows, and is read as values";
    if layout.dialect.has_labels {
        return None;
    } else if cols < least {
        // The column of values may have been lost, and its separators left.
        let is_rest = named.is_some() || layout.dialect.separator.is_some();
        if cols == 1 && rows > 2 && is_rest && counts(0) {
            warn(kept.into());
        }
        return None;
    }
    let is_whole = !layout.rows.iter().any(|cells| is_fraction(&cells[0]));
    match names {
        [_, ..] if names.len() < cols && counts(0) => Some(0),
        _ if named.is_some() => named,
        [name, ..] if is_whole && is_index_name(name) && name.len() > 1 => {
            warn(format!(
                "the column `{name}` does not count the rows from 0 or 1, and is read as values"
            ));
            None
        }
        [name, ..] if name == "x" && cols <= 3 => None,
        _ if rows <= 2 || (role == Role::Matrix && rows == cols) || !counts(0) => None,
        _ if is_whole => {
            warn(format!(
                "the first column counts the rows, and is left out; to keep it, name {}",
                ReadAs::Table.hint()
            ));
            Some(0)
        }
        _ => {
            warn(kept.into());
            None
        }
    }
}
