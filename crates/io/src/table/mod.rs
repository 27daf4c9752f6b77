//! Text without a banner: CSV and plain tables, and the lists of entries that look like them.

mod layout;
mod margins;
pub(crate) mod rows;
pub(crate) mod write;

use std::path::Path;

use crate::error::{Error, Result, Warning, quoted};
use crate::hypre::{self, Share};
use crate::market::{self, Entries, Lead};
use crate::text::cells::{Dialect, Spelling};
use crate::text::lines::{Text, fields};
use crate::text::number;
use crate::{Loaded, ReadAs, ReadOptions, Role, abaqus};
use layout::{Cells, Layout, is_fraction};
use rows::Grammar;

/// The lines from which the meaning is told. A later line that does not fit is an error.
const SAMPLE_LINES: usize = 256;
const ROW_NAMES: [&str; 3] = ["i", "r", "ia"];
const COLUMN_NAMES: [&str; 3] = ["j", "c", "ja"];

enum Meaning {
    /// MatrixMarket's lines without their banner.
    Market,
    Triplets,
    Abaqus,
    Table,
}

pub(crate) fn read(
    mut text: Text,
    lead: Lead,
    path: Option<&Path>,
    options: &ReadOptions,
) -> Result<Loaded> {
    let (format, role) = (options.format, options.role);
    if matches!(format, Some(ReadAs::HeadedTable | ReadAs::HeadedTriplets)) {
        text.skip_line();
    }
    let (first_line, lines) = (text.line_number(), text.look_ahead(SAMPLE_LINES)?);
    if format.is_none() && hypre::is_text(&lines) {
        return hypre::read(Share::Text(text), path, options);
    }
    let layout =
        Layout::of(&lines, format == Some(ReadAs::Csv) || matches!(role, Role::Coordinates(_)));
    let line = first_line + layout.preamble as u64;
    let is_plain = lines.first().is_none_or(|first| layout.is_plain(first));
    if layout.rows.is_empty() || (!is_plain && lines.iter().any(|line| market::is_banner(line))) {
        let Some(word) = lines.iter().flat_map(|line| fields(line)).next() else {
            return market::read(text, lead, false);
        };
        return Err(Error::at(
            first_line,
            format!("no %%MatrixMarket banner, and {} is not a number", quoted(word)),
        ));
    }
    if format.is_none()
        && role == Role::Matrix
        && layout.header.as_deref().is_some_and(names_shuffled_entries)
    {
        let cause = format!(
            "the header names a row and a column, but entries must start with those two, in that order; for a table, name {}",
            ReadAs::Table.hint()
        );
        return Err(Error::at(line, cause));
    }
    (0..layout.preamble).for_each(|_| text.skip_line());
    let meaning = match format {
        None => guess(&layout, is_plain, role).map_err(|[one, other]| {
            Error::at(
                line,
                format!(
                    "no %%MatrixMarket banner, and the lines can mean two things: name {} or {}",
                    one.hint(),
                    other.hint()
                ),
            )
        })?,
        Some(ReadAs::Table | ReadAs::Csv | ReadAs::HeadedTable) => Meaning::Table,
        Some(ReadAs::Triplets | ReadAs::HeadedTriplets) => Meaning::Triplets,
        Some(ReadAs::SizedTriplets) => return market::read(text, lead, true),
        Some(ReadAs::Abaqus) => Meaning::Abaqus,
        Some(other) => return Err(other.misfit("text")),
    };
    let kind = if layout.dialect.separator.is_some() { "CSV" } else { "plain text" };
    let or_table = format!("for a table, name {}", ReadAs::Table.hint());
    let mut loaded = match meaning {
        Meaning::Abaqus => return abaqus::read(text, options.mirror),
        Meaning::Market if layout.width() == 1 => market::read(text, lead, false)?,
        Meaning::Market => {
            let has_choice = layout.rows.iter().all(|cells| cells.len() == layout.width());
            let mut loaded = market::read(text, lead, false)
                .map_err(|error| if has_choice { error.advising(&or_table) } else { error })?;
            loaded
                .warnings
                .iter_mut()
                .take(has_choice.into())
                .for_each(|warning| warning.advise(&or_table));
            return Ok(loaded);
        }
        Meaning::Triplets => {
            let numbers = layout.width().checked_sub(2).filter(|&numbers| numbers <= 2);
            let numbers = numbers.ok_or_else(|| {
                Error::at(line, "an entry is `row column value`, and this line is not")
            })?;
            let spelling =
                if is_plain { Spelling::Blanks } else { Spelling::Cells(layout.dialect) };
            let mut loaded = Entries { numbers, spelling, ..Entries::default() }.read(text)?;
            if format.is_none() && layout.header.is_none() {
                loaded.warnings.insert(
                    0,
                    market::no_banner(line, &format!("{}; {or_table}", market::TRIPLETS)),
                );
            }
            return Ok(loaded.in_format(format!("{kind}, an entry to a line")));
        }
        Meaning::Table => {
            let mut warnings = Vec::new();
            let matrix =
                Grammar { dialect: layout.dialect, tidy: None }.read(text, &mut warnings)?;
            if format.is_none() && layout.header.is_none() && layout.dialect == Dialect::default() {
                warnings.insert(0, market::no_banner(line, "a table, row by row"));
            }
            Loaded::new(matrix, warnings).in_format(format!("{kind}, a row to a line"))
        }
    };
    if format.is_none() {
        if is_plain
            && layout.width() == 1
            && layout.rows.iter().flatten().any(|cell| cell.contains(&b','))
        {
            let cause = format!("if the commas part two columns, name {}", ReadAs::Csv.hint());
            loaded.warnings.push(Warning::new(Some(line), cause));
        }
        margins::trim(&mut loaded, &layout, role, line);
    }
    Ok(loaded)
}

/// The error has the two meanings that are left.
fn guess(layout: &Layout, is_plain: bool, role: Role) -> Result<Meaning, [ReadAs; 2]> {
    let (rows, width) = (&layout.rows, layout.width());
    let all =
        |test: &dyn Fn(&Cells) -> bool| rows.iter().filter(|cells| cells.len() == width).all(test);
    let is_whole = |cell: &Vec<u8>| number::whole(cell).is_some();
    let has_size_line =
        rows.get(1).is_some_and(|second| second.len() != width) && rows[0].iter().all(is_whole);
    if is_plain && (width == 1 || (has_size_line && width <= 4)) {
        return Ok(Meaning::Market);
    }
    let is_matrix = role == Role::Matrix;
    let names: Option<Vec<&str>> =
        layout.header.as_ref().map(|names| names.iter().map(String::as_str).collect());
    let starts_with_indices = || all(&|cells| cells[..2].iter().all(is_whole));
    Ok(match width {
        _ if matches!(role, Role::Coordinates(_)) => Meaning::Table,
        2 if is_plain && is_matrix && starts_with_indices() => {
            return Err([ReadAs::Table, ReadAs::Triplets]);
        }
        3 | 4 if layout.header.as_deref().is_some_and(names_entries) => Meaning::Triplets,
        3 | 4 if !starts_with_indices() => Meaning::Table,
        3 | 4 if is_plain && (is_matrix || !repeats_position(rows)) => Meaning::Market,
        3 | 4
            if !is_matrix
                || matches!(names.as_deref(), Some([.., "x", "y"] | [.., "x", "y", "z"])) =>
        {
            Meaning::Table
        }
        3 | 4 if layout.starts_by_counting() => {
            return Err([ReadAs::HeadedTable, ReadAs::HeadedTriplets]);
        }
        3 | 4
            if names.is_none()
                && rows.len() != width
                && all(&|cells| !cells[..2].iter().any(|cell| is_fraction(cell))) =>
        {
            Meaning::Triplets
        }
        3 | 4 => return Err([ReadAs::Table, ReadAs::Triplets]),
        5 if is_matrix && all(&|cells| abaqus::is_entry(cells)) => {
            match all(&|cells| !is_fraction(&cells[4])) {
                true => return Err([ReadAs::Table, ReadAs::Abaqus]),
                false => Meaning::Abaqus,
            }
        }
        _ => Meaning::Table,
    })
}

fn names_row(name: &str) -> bool {
    name.contains("row") || ROW_NAMES.contains(&name)
}

fn names_column(name: &str) -> bool {
    name.contains("col") || COLUMN_NAMES.contains(&name)
}

/// Whether a header starts with a row and a column.
fn names_entries(names: &[String]) -> bool {
    matches!(names, [row, column, ..] if names_row(row) && names_column(column))
}

/// Whether it has one of each elsewhere.
fn names_shuffled_entries(names: &[String]) -> bool {
    let has_one = |test: fn(&str) -> bool| names.iter().filter(|name| test(name)).count() == 1;
    matches!(names.len(), 3 | 4)
        && has_one(names_row)
        && has_one(names_column)
        && !names_entries(names)
}

fn repeats_position(rows: &[Cells]) -> bool {
    (1..rows.len()).any(|at| rows[..at].iter().any(|other| other.get(..2) == rows[at].get(..2)))
}
