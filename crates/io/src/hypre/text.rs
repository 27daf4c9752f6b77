//! A rank's text: a line with its first and last row and column, then `row column value`, or `row value` in a vector.

use super::Gathered;
use crate::error::{Error, Result};
use crate::market::Entries;
use crate::table::rows::Grammar;
use crate::text::cells::Spelling;
use crate::text::lines::{Text, fields};
use crate::{Stored, memory};

fn bounds(line: &[u8]) -> Option<Vec<i64>> {
    fields(line).map(|word| str::from_utf8(word).ok()?.parse().ok()).collect()
}

/// The doubles in the value of an entry, whose complex form is `re , im`.
fn width(entry: &[u8]) -> Option<usize> {
    match fields(entry).collect::<Vec<_>>()[..] {
        [_, _, _] => Some(1),
        [_, _, _, b",", _] => Some(2),
        _ => None,
    }
}

pub(crate) fn is_text(lines: &[Vec<u8>]) -> bool {
    let Some((first, rest)) = lines.split_first() else { return false };
    let mut rest = rest.iter().filter(|line| fields(line).next().is_some()).peekable();
    let starts_with = |line: &[u8], row: i64| {
        fields(line).count() == 2 && fields(line).next() == Some(row.to_string().as_bytes())
    };
    match bounds(first).as_deref() {
        // A lone line of four numbers is also a complex entry, but hardly one with an index 0 or with these pairs.
        Some(&[top, bottom, left, right]) => match rest.next() {
            Some(entry) => width(entry).is_some() && top <= bottom && left - 1 <= right,
            None => (top == 0 && left == 0) || (bottom == top - 1 && right == left - 1),
        },
        Some(&[top @ (0..), bottom]) => match rest.peek() {
            Some(_) => {
                top <= bottom
                    && rest.zip(top..).all(|(line, row)| row <= bottom && starts_with(line, row))
            }
            None => bottom == top - 1,
        },
        _ => false,
    }
}

impl Gathered {
    pub(super) fn add_text(&mut self, mut text: Text) -> Result<()> {
        let (line, bounds) = (text.line_number(), text.peek_line()?.and_then(bounds));
        text.skip_line();
        match bounds.as_deref() {
            Some(&[top, bottom, left, right]) => {
                self.extend([top, bottom], Some([left, right]))?;
                self.add_entries(text)
            }
            Some(&[top, bottom]) => {
                self.extend([top, bottom], None)?;
                let table = Grammar::default().read(text, &mut self.warnings)?;
                let is_real = !table.is_complex();
                let table = f64::dense_of(table);
                let is_whole = table.rows() as i64 == bottom - top + 1
                    && (0..table.rows()).all(
                        |at| matches!(table.row(at), &[row, _] if row == (top + at as i64) as f64),
                    );
                if !(is_real && is_whole) {
                    return Err(Error::at(
                        line,
                        format!(
                            "the lines after this one are not `row value` for rows {top} to {bottom}"
                        ),
                    ));
                }
                self.set_width(1)?;
                let values: Vec<f64> = table.values().iter().copied().skip(1).step_by(2).collect();
                memory::append(&mut self.doubles, &values, None)
            }
            _ => Err(Error::at(line, "the line is not hypre's first and last row and column")),
        }
    }

    fn add_entries(&mut self, mut text: Text) -> Result<()> {
        let Some(first) = text.peek_line()? else { return Ok(()) };
        let numbers = width(first).unwrap_or(self.width.max(1));
        self.set_width(numbers)?;
        let (likely, bases) = (text.likely_lines().map(|lines| lines * self.ranks), self.bases());
        let spelling = if numbers == 2 { Spelling::Punctuation } else { Spelling::Blanks };
        Entries { numbers, spelling, ..Entries::default() }.scan(
            text,
            &mut self.warnings,
            |rows, columns, doubles| {
                for ((own, all), base) in
                    [(rows, &mut self.row_indices), (columns, &mut self.columns)]
                        .into_iter()
                        .zip(bases)
                {
                    own.iter_mut()
                        .for_each(|index| *index = index.wrapping_add(1).wrapping_sub(base));
                    memory::append(all, own, likely)?;
                }
                memory::append(&mut self.doubles, doubles, likely.map(|lines| lines * numbers))
            },
        )
    }
}
