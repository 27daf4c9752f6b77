//! Octave's text: each variable under comments that give its name, its type and its size.

use std::ops::Range;

use sparsum_matrix::{Complex64, Csr, Dense};

use crate::error::{Error, Result, Warning};
use crate::market::Entries;
use crate::matrix::Value;
use crate::table::rows::Grammar;
use crate::text::cells::Spelling;
use crate::text::lines::{Text, fields, lines, split_line};
use crate::text::number;
use crate::whole::Whole;
use crate::{Loaded, Matrix, Shape, Stored, objects};

const NAME: &[u8] = b"# name: ";

pub(crate) fn is_text(head: &[u8]) -> bool {
    let comments = || {
        lines(head)
            .take_while(|line| fields(line).next().is_none() || line.starts_with(b"\xef\xbb\xbf#"))
    };
    comments().zip(comments().skip(1)).any(|(first, second)| {
        first.strip_prefix(b"\xef\xbb\xbf").unwrap_or(first).starts_with(NAME)
            && second.starts_with(b"# type: ")
    }) && !comments().any(crate::market::is_banner)
}

#[derive(Default)]
struct Variable {
    name: String,
    kind: String,
    /// The numbers among its comments.
    facts: Vec<(String, usize)>,
    /// What the line after `ndims` says. Such a variable lists its values column by column.
    sides: Option<Vec<usize>>,
    /// The start, the limit and the step of a range such as `1:n`.
    range: Option<[f64; 3]>,
    body: Range<usize>,
}

pub(crate) fn read(whole: &Whole) -> Result<Loaded> {
    let bytes = whole.bytes();
    let mut starts = whole.find_all(NAME);
    starts.retain(|&at| matches!(bytes[..at].last(), None | Some(b'\n' | b'\r' | 0xbf)));
    starts.push(bytes.len());
    // The structs and cells that are open, with how many members each has left.
    let (mut open, mut variables): (Vec<(String, usize)>, Vec<_>) = Default::default();
    for ends in starts.windows(2) {
        let mut variable = Variable::read(bytes, ends[0]..ends[1]);
        while open.pop_if(|(_, left)| *left == 0).is_some() {}
        if let Some((outer, left)) = open.last_mut() {
            *left -= 1;
            variable.name = format!("{outer:.200}.{}", variable.name);
        }
        match variable.shape() {
            Some(shape) => variables.push((variable, shape)),
            None => open.push((variable.name.clone(), variable.members())),
        }
    }
    let objects =
        variables.iter().map(|(variable, shape)| (variable.name.clone(), *shape)).collect();
    let load = |at: usize, warnings: &mut Vec<Warning>| {
        let (variable, shape) = &variables[at];
        Text::within(whole, variable.body.clone(), warnings, |text, warnings| {
            variable.load(text, *shape, warnings)
        })
    };
    Ok(objects::choose(objects, whole.options, load)?.in_format("Octave text"))
}

impl Variable {
    fn read(bytes: &[u8], mut range: Range<usize>) -> Self {
        let mut variable = Self::default();
        let mut next_line = |is_wanted: fn(&[u8]) -> bool| {
            let (line, next) = split_line(&bytes[range.clone()]);
            is_wanted(line).then(|| range.start += next).map(|()| String::from_utf8_lossy(line))
        };
        while let Some(line) = next_line(|line| line.starts_with(b"# ")) {
            let Some((key, value)) =
                line[2..].split_once(':').map(|(key, value)| (key, value.trim()))
            else {
                continue;
            };
            match key {
                "name" => variable.name = value.into(),
                "type" => variable.kind = value.trim_start_matches("global ").into(),
                "ndims" => {
                    let line = next_line(|_| true).unwrap_or_default();
                    variable.sides =
                        Some(line.split_whitespace().map_while(|side| side.parse().ok()).collect());
                }
                _ => variable.facts.extend(value.parse().ok().map(|number| (key.into(), number))),
            }
        }
        if variable.kind.ends_with("range") {
            let line = next_line(|_| true).unwrap_or_default();
            let numbers = line.split_whitespace().map_while(|word| word.parse().ok());
            variable.range = Vec::from_iter(numbers).try_into().ok();
        }
        Self { body: range, ..variable }
    }

    fn fact(&self, key: &str) -> Option<usize> {
        self.facts.iter().find(|fact| fact.0 == key).map(|fact| fact.1)
    }

    fn is(&self, word: &str) -> bool {
        self.kind.split(' ').any(|own| own == word)
    }

    fn sides(&self) -> Option<Vec<usize>> {
        self.sides.clone().or_else(|| Some(vec![self.fact("rows")?, self.fact("columns")?]))
    }

    /// How many of the next variables belong to it.
    fn members(&self) -> usize {
        match &*self.kind {
            "cell" => {
                self.sides().map_or(0, |sides| sides.into_iter().fold(1, usize::saturating_mul))
            }
            _ if self.kind.ends_with("string") => 0,
            _ => self.fact("length").unwrap_or(0),
        }
    }

    /// `None` unless it is a matrix of numbers.
    fn shape(&self) -> Option<Shape> {
        if self.kind.ends_with("scalar") {
            return Some(Shape::dense(1, 1));
        } else if let Some([start, limit, step]) = self.range {
            // Rounding must not drop the end of 0:0.1:0.3.
            let steps = (limit - start) / step * (1.0 + 4.0 * f64::EPSILON);
            return steps.is_finite().then(|| Shape::dense(1, (steps + 1.0) as usize));
        }
        let [rows, cols] = self.sides().filter(|_| self.is("matrix"))?[..] else { return None };
        let entries = match self.is("sparse") {
            true => Some(self.fact("nnz")?),
            false => self.is("diagonal").then_some(rows.min(cols)),
        };
        Some(Shape { rows, cols, entries })
    }

    fn load(&self, text: Text, shape: Shape, warnings: &mut Vec<Warning>) -> Result<Matrix> {
        let (Shape { rows, cols, entries }, is_complex) = (shape, self.is("complex"));
        number::dimension(rows.max(cols) as u64).map_err(|cause| Error::at(1, cause))?;
        if let Some([start, limit, step]) = self.range {
            crate::memory::ensure(cols, size_of::<f64>())?;
            let value = |_, j| (start + j as f64 * step).clamp(start.min(limit), start.max(limit));
            return Ok(Matrix::Dense(Dense::from_fn(1, cols, value)));
        } else if self.is("sparse") {
            let spelling = if is_complex { Spelling::Punctuation } else { Spelling::Blanks };
            let entries = Entries {
                numbers: 1 + usize::from(is_complex),
                shape: Some((rows, cols)),
                count: entries,
                spelling,
            };
            let loaded = entries.read(text)?;
            warnings.extend(loaded.warnings);
            return Ok(loaded.matrix);
        }
        let table = Grammar { tidy: is_complex.then_some(join_pairs), ..Grammar::default() }
            .read(text, warnings)?;
        let (found, count) = (table.shape(), entries.unwrap_or(rows * cols));
        let is_list = entries.is_some() || self.sides.is_some();
        if found.rows * found.cols != count
            || (count > 0 && found.cols != if is_list { 1 } else { cols })
        {
            let cause = format!(
                "`{}` is declared {rows} by {cols}, but has {} lines of {} values",
                self.name, found.rows, found.cols
            );
            return Err(Error::at(1, cause));
        }
        let arrange =
            if is_complex || table.is_complex() { arranged::<Complex64> } else { arranged::<f64> };
        arrange(table, shape, is_list)
    }
}

/// The matrix from its rows, or from a list of its columns' or its diagonal's values.
fn arranged<T: Value>(
    table: Matrix,
    Shape { rows, cols, entries }: Shape,
    is_list: bool,
) -> Result<Matrix> {
    let values = <T as Stored>::dense_of(table).into_values();
    Ok(match entries {
        Some(_) => {
            crate::memory::ensure(rows, size_of::<usize>())?;
            let diagonal =
                Csr::from_rows(cols, (0..rows).map(|i| values.get(i).map(|&value| (i, value))));
            T::sparse(diagonal.map_err(|fault| Error::invalid(fault.to_string()))?)
        }
        None if is_list && !values.is_empty() => {
            T::into_matrix(Dense::from_fn(rows, cols, |i, j| values[j * rows + i]))
        }
        None => T::dense_from(rows, cols, values),
    })
}

/// Respells `(1,-2)` as `1+-2i`.
fn join_pairs(line: &[u8]) -> Vec<u8> {
    let respell = |&byte: &u8| match byte {
        b'(' => b' ',
        b',' => b'+',
        b')' => b'i',
        _ => byte,
    };
    line.iter().map(respell).collect()
}
