//! Lines that each hold a row of a dense matrix.

use sparsum_matrix::Complex64;

use crate::Matrix;
use crate::error::{Error, Result, Warning, counted};
use crate::matrix::Value;
use crate::text::cells::{Cutter, Dialect};
use crate::text::lines::{Text, check_length, split_line};
use crate::text::scan::{after_blanks, after_ending, scan};
use crate::text::values::{Typed, Values};
use crate::text::{decimal, number};

/// Respells a line that is more than plain numbers.
pub(crate) type Tidy = fn(&[u8]) -> Vec<u8>;

#[derive(Default, Clone, Copy)]
pub(crate) struct Grammar {
    pub dialect: Dialect,
    pub tidy: Option<Tidy>,
}

/// The first line, counted within a batch or in the file, on which each was seen.
#[derive(Default)]
struct Sightings {
    point: Option<u64>,
    comma: Option<u64>,
    /// A comma that cannot be there to group thousands.
    decimal_comma: Option<u64>,
    not_finite: Option<u64>,
}

#[derive(Default)]
struct Batch {
    values: Values,
    lines: u64,
    /// The line of the first row and its cells, and of the first row with another number of them.
    widths: Vec<(u64, usize)>,
    seen: Sightings,
    cutter: Option<Cutter>,
}

impl Grammar {
    pub fn read(self, text: Text, warnings: &mut Vec<Warning>) -> Result<Matrix> {
        let (lines, mut values, mut seen, mut cols) =
            (text.likely_lines(), Values::default(), Sightings::default(), None);
        let most = text.size().map_or(usize::MAX, |size| size / 2 + 1);
        let drain = |batch: &mut Batch, first: u64| {
            for (line, width) in batch.widths.drain(..) {
                let cols = *cols.get_or_insert(width);
                if width != cols {
                    let cause = format!(
                        "the line has {}, but the first row has {cols}",
                        counted(width, "value", "values")
                    );
                    return Err(Error::at(first + line, cause));
                }
            }
            let Sightings { point, comma, decimal_comma, not_finite } =
                std::mem::take(&mut batch.seen);
            let all =
                [&mut seen.point, &mut seen.comma, &mut seen.decimal_comma, &mut seen.not_finite];
            for (all, own) in all.into_iter().zip([point, comma, decimal_comma, not_finite]) {
                *all = all.or(own.map(|line| first + line));
            }
            batch.lines = 0;
            values.append(
                &mut batch.values,
                lines.zip(cols).map(|(lines, cols)| most.min(lines * cols)),
            )
        };
        scan(text, |text, batch| self.read_line(text, batch), drain)?;
        match (seen.comma, seen.point, seen.decimal_comma) {
            (Some(line), Some(_), _) => return Err(Error::at(line, number::MIXED_MARKS)),
            (line @ Some(_), None, None) => warnings.push(Warning::new(line, number::COMMAS)),
            _ => {}
        }
        warnings.extend(seen.not_finite.map(|line| Warning::new(Some(line), number::NOT_FINITE)));
        let cols = cols.unwrap_or(1);
        let rows = number::dimension((values.re.len() / cols) as u64).map_err(Error::invalid)?;
        Ok(match values.into_typed()? {
            Typed::Real(values) => f64::dense_from(rows, cols, values),
            Typed::Complex(values) => Complex64::dense_from(rows, cols, values),
        })
    }

    #[inline]
    fn read_line<'t>(&self, text: &'t [u8], batch: &mut Batch) -> Result<&'t [u8], String> {
        let before = batch.values.re.len();
        let rest = match self.quick_line(text, &mut batch.values.re) {
            Some((rest, has_point)) => {
                batch.seen.point = batch.seen.point.or(has_point.then_some(batch.lines));
                rest
            }
            None => {
                batch.values.re.truncate(before);
                let (line, next) = split_line(text);
                self.careful_line(line, batch)?;
                &text[next..]
            }
        };
        let width = batch.values.re.len() - before;
        if width > 0
            && batch.widths.last().is_none_or(|last| last.1 != width)
            && batch.widths.len() < 2
        {
            batch.widths.push((batch.lines, width));
        }
        batch.lines += 1;
        Ok(rest)
    }

    /// Reads a line of well-formed real numbers, and tells whether one has a point. Else it may leave some behind.
    #[inline(always)]
    fn quick_line<'t>(&self, text: &'t [u8], values: &mut Vec<f64>) -> Option<(&'t [u8], bool)> {
        let separator = self.dialect.separator;
        let skip =
            |text: &'t [u8]| if separator == Some(b'\t') { text } else { after_blanks(text) };
        let (mut rest, mut has_point) = (skip(text), false);
        if self.dialect.has_labels {
            let (_, len) = decimal::integer(rest.first_chunk()?)?;
            rest = skip(rest[len..].strip_prefix(&[separator?])?);
        }
        loop {
            let found = decimal::leading(rest)?;
            values.push(found.value);
            has_point |= found.has_point;
            let after = skip(&rest[found.len..]);
            rest = match (after_ending(after), separator) {
                (Some(next), _) => return Some((next, has_point)),
                (None, Some(separator)) => skip(after.strip_prefix(&[separator])?),
                (None, None) if after.len() + found.len < rest.len() => after,
                (None, None) => return None,
            };
        }
    }

    #[inline(never)]
    fn careful_line(&self, line: &[u8], batch: &mut Batch) -> Result<(), String> {
        check_length(line)?;
        let tidied = self.tidy.map(|tidy| tidy(line));
        let cutter = batch.cutter.get_or_insert_with(|| Cutter::new(self.dialect));
        for (cell, place) in cutter
            .cut(tidied.as_deref().unwrap_or(line))
            .zip(1 + usize::from(self.dialect.has_labels)..)
        {
            if cell.is_empty() {
                return Err(format!("cell {place} is empty"));
            }
            let value @ (re, im) = number::complex(cell)?;
            let note = |first: &mut Option<u64>, is_seen: bool| {
                *first = first.or(is_seen.then_some(batch.lines))
            };
            note(&mut batch.seen.point, cell.contains(&b'.'));
            note(&mut batch.seen.comma, cell.contains(&b','));
            note(&mut batch.seen.decimal_comma, cell.contains(&b',') && !number::is_grouped(cell));
            note(&mut batch.seen.not_finite, !(re.is_finite() && im.is_none_or(f64::is_finite)));
            batch.values.push(value);
        }
        Ok(())
    }
}
