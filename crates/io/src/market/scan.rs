//! One chunk of entry lines to arrays.
//!
//! A line is first tried on a fast path that knows only well-formed entries. Whatever that
//! declines is read again by the careful path, which holds all leniency and every message.

use sparsum_matrix::MAX_DIMENSION;

use super::banner::Field;
use super::header::Header;
use crate::error::{counted, quoted};
use crate::text::lines::{self, fields};
use crate::text::{decimal, number};

/// The entries of a chunk, up to its first faulty line. Indices have one taken off, wrapping.
#[derive(Default)]
pub(super) struct Batch {
    pub rows: Vec<u32>,
    pub columns: Vec<u32>,
    pub numbers: Vec<f64>,
    pub entries: usize,
    /// The lines before the fault, or all.
    pub lines: usize,
    pub fault: Option<String>,
    pub oddities: Oddities<usize>,
    pub has_points: bool,
}

/// Where each unusual thing was first seen.
#[derive(Default)]
pub(super) struct Oddities<Place> {
    pub zero_index: Option<Place>,
    pub comma: Option<Place>,
    pub not_finite: Option<Place>,
    pub not_integer: Option<Place>,
}

/// What a line must look like.
pub(super) struct Grammar {
    indices: usize,
    field: Field,
    /// The largest row and column index.
    limits: [u64; 2],
    is_sized: bool,
}

impl Grammar {
    pub fn new(header: &Header) -> Self {
        // Without a size, room is left for indices that count from 0.
        let (rows, cols) = header.shape.unwrap_or((MAX_DIMENSION - 1, MAX_DIMENSION - 1));
        let (indices, field, is_sized) = (header.indices, header.field, header.shape.is_some());
        Self { indices, field, limits: [rows as u64, cols as u64], is_sized }
    }

    pub fn scan(&self, bytes: &[u8], batch: &mut Batch) {
        let Batch { mut rows, mut columns, mut numbers, .. } = std::mem::take(batch);
        (rows.clear(), columns.clear(), numbers.clear());
        *batch = Batch { rows, columns, numbers, ..Batch::default() };
        let plain_lines = match (self.indices, self.field.numbers()) {
            (0, 1) => plain_lines::<0, 1>,
            (0, _) => plain_lines::<0, 2>,
            (1, 0) => plain_lines::<1, 0>,
            (1, 1) => plain_lines::<1, 1>,
            (1, _) => plain_lines::<1, 2>,
            (_, 0) => plain_lines::<2, 0>,
            (_, 1) => plain_lines::<2, 1>,
            (_, _) => plain_lines::<2, 2>,
        };
        let mut rest = plain_lines(bytes, self.limits, batch);
        while !rest.is_empty() {
            let (line, next) = lines::split_line(rest);
            if let Err(cause) = self.careful_line(line, batch) {
                batch.fault = Some(cause);
                break;
            }
            batch.lines += 1;
            rest = plain_lines(&rest[next..], self.limits, batch);
        }
        if self.indices == 1 {
            batch.columns.resize(batch.entries, 0);
        }
        match self.field {
            Field::Pattern => batch.numbers.resize(batch.entries, 1.0),
            Field::Integer => {
                let is_exact = |v: f64| v.abs() < (1u64 << 53) as f64 && v == (v as i64) as f64;
                batch.oddities.not_integer = batch.numbers.iter().position(|&v| !is_exact(v));
            }
            Field::Real | Field::Complex => {}
        }
    }

    /// Reads any line. The error is the cause.
    #[inline(never)]
    fn careful_line(&self, line: &[u8], batch: &mut Batch) -> Result<(), String> {
        lines::check_length(line)?;
        let (mut words, mut count) = ([&line[..0]; 4], 0);
        for word in fields(line) {
            words[count.min(3)] = word;
            count += 1;
        }
        if count == 0 {
            return Ok(());
        } else if count != self.indices + self.field.numbers() {
            return Err(self.wrong_width(line, count));
        }
        let (index_words, value_words) = words[..count].split_at(self.indices);
        let (mut indices, mut numbers) = ([1; 2], [0.0; 2]);
        for (axis, word) in index_words.iter().enumerate() {
            indices[axis] = self.index(axis, word)?;
        }
        for (part, word) in value_words.iter().enumerate() {
            numbers[part] = number::value(word)?;
        }

        let note = |first: &mut Option<usize>, seen: bool| {
            *first = first.or(seen.then_some(batch.entries));
        };
        let spelled_with = |byte| value_words.iter().any(|word| word.contains(&byte));
        note(&mut batch.oddities.zero_index, indices.contains(&0));
        note(&mut batch.oddities.not_finite, !numbers.iter().all(|number| number.is_finite()));
        note(&mut batch.oddities.comma, spelled_with(b','));
        batch.has_points |= spelled_with(b'.');
        let indices = indices.map(|index| index.wrapping_sub(1));
        batch.push(&indices[..self.indices], &numbers[..value_words.len()]);
        batch.entries += 1;
        Ok(())
    }

    fn index(&self, axis: usize, word: &[u8]) -> Result<u32, String> {
        let (name, limit) = (["row", "column"][axis], self.limits[axis]);
        match number::whole(word) {
            Some(index) if index <= limit && limit > 0 => Ok(index as u32),
            Some(index) if self.is_sized => {
                Err(format!("{name} {index} is outside the {limit} {name}s declared"))
            }
            Some(index) => Err(format!("{name} {index} is above the limit of {limit}")),
            None => Err(format!("{} is not a valid {name} index", quoted(word))),
        }
    }

    fn wrong_width(&self, line: &[u8], count: usize) -> String {
        let indices = ["", "index ", "row column "][self.indices];
        let form = format!("{indices}{}", ["", "value", "real imaginary"][self.field.numbers()]);
        let all_numbers = fields(line).all(|word| number::value(word).is_ok());
        let hint = match count.saturating_sub(self.indices) {
            _ if !all_numbers => format!(": {}", quoted(line.trim_ascii())),
            values if values <= self.field.numbers() => String::new(),
            _ if self.indices == 0 => {
                ": with several values on a line, row or column order is ambiguous".into()
            }
            1 => "; if the file has values, its banner must say `real`".into(),
            2 => "; if the values are complex, the banner must say so".into(),
            _ => String::new(),
        };
        let found = counted(count, "field", "fields");
        format!("the line has {found}, but an entry is `{}`{hint}", form.trim_end())
    }
}

impl Batch {
    #[inline(always)]
    fn push(&mut self, indices: &[u32], numbers: &[f64]) {
        if let Some(&row) = indices.first() {
            self.rows.push(row);
        }
        if let Some(&column) = indices.get(1) {
            self.columns.push(column);
        }
        numbers.iter().for_each(|&number| self.numbers.push(number));
    }
}

/// Reads well-formed lines for as long as they come, and returns the rest.
fn plain_lines<'a, const INDICES: usize, const NUMBERS: usize>(
    mut rest: &'a [u8],
    limits: [u64; 2],
    batch: &mut Batch,
) -> &'a [u8] {
    let (mut lines, mut has_points) = (0, false);
    let (mut indices, mut numbers) = ([0; INDICES], [0.0; NUMBERS]);
    while let Some(next) = plain_line(rest, limits, &mut indices, &mut numbers, &mut has_points) {
        batch.push(&indices, &numbers);
        (rest, lines) = (next, lines + 1);
    }
    batch.lines += lines;
    batch.entries += lines;
    batch.has_points |= has_points;
    rest
}

#[inline(always)]
fn plain_line<'a, const INDICES: usize, const NUMBERS: usize>(
    line: &'a [u8],
    limits: [u64; 2],
    indices: &mut [u32; INDICES],
    numbers: &mut [f64; NUMBERS],
    has_points: &mut bool,
) -> Option<&'a [u8]> {
    let (mut rest, mut pointed) = (skip_blanks(line)?, false);
    for axis in 0..INDICES {
        if axis > 0 {
            rest = skip_separator(rest)?;
        }
        let (index, len) = decimal::integer(rest.first_chunk()?)?;
        if index.wrapping_sub(1) >= limits[axis] {
            return None;
        }
        (indices[axis], rest) = (index as u32 - 1, &rest[len..]);
    }
    for (part, number) in numbers.iter_mut().enumerate() {
        if INDICES + part > 0 {
            rest = skip_separator(rest)?;
        }
        let window = rest.first_chunk()?;
        let found = decimal::double(window).or_else(|| rare_double(window))?;
        pointed |= found.has_point;
        (*number, rest) = (found.value, &rest[found.len..]);
    }
    let next = match rest {
        [b'\n', next @ ..] | [b'\r', b'\n', next @ ..] => next,
        _ => match skip_blanks(rest)? {
            [b'\r', b'\n', next @ ..] | [b'\n' | b'\r', next @ ..] => next,
            _ => return None,
        },
    };
    *has_points |= pointed;
    Some(next)
}

/// Close ties, long integers and the like.
#[cold]
fn rare_double(window: &[u8; decimal::WINDOW]) -> Option<decimal::Double> {
    let (value, len) = fast_float2::parse_partial::<f64, _>(window).ok()?;
    value.is_finite().then(|| decimal::Double {
        value,
        len,
        has_point: window[..len].contains(&b'.'),
    })
}

#[inline(always)]
fn skip_separator(text: &[u8]) -> Option<&[u8]> {
    match text {
        [b' ' | b'\t', rest @ ..] => skip_blanks(rest),
        _ => None,
    }
}

#[inline(always)]
fn skip_blanks(mut text: &[u8]) -> Option<&[u8]> {
    const SPACES: u64 = u64::from_le_bytes([b' '; 8]);
    while *text.first()? <= b' ' {
        let spaces = (u64::from_le_bytes(*text.first_chunk()?) ^ SPACES).trailing_zeros() / 8;
        match text[0] {
            b' ' => text = &text[spaces as usize..],
            b'\t' => text = &text[1..],
            _ => break,
        }
    }
    Some(text)
}
