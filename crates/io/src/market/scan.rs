//! One chunk of entry lines to arrays.
//!
//! A line is first tried on fast paths that know only well-formed entries. Whatever they
//! decline is read again by the careful path, which holds all leniency and every message.

use sparsum_matrix::MAX_DIMENSION;

use super::banner::MarketField;
use super::header::Header;
use super::plain;
use crate::error::{counted, quoted};
use crate::text::lines::{self, fields};
use crate::text::number;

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

/// What a thread learns from one chunk and keeps for the next.
#[derive(Default)]
pub(super) struct Experience {
    #[cfg(target_arch = "x86_64")]
    reader: Option<Box<super::avx2::Reader>>,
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
    field: MarketField,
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

    pub fn scan(&self, bytes: &[u8], batch: &mut Batch, experience: &mut Experience) {
        let Batch { mut rows, mut columns, mut numbers, .. } = std::mem::take(batch);
        rows.clear();
        columns.clear();
        numbers.clear();
        *batch = Batch { rows, columns, numbers, ..Batch::default() };
        let scan_lines = match (self.indices, self.field.numbers()) {
            (0, 1) => Self::scan_lines::<0, 1>,
            (0, _) => Self::scan_lines::<0, 2>,
            (1, 0) => Self::scan_lines::<1, 0>,
            (1, 1) => Self::scan_lines::<1, 1>,
            (1, _) => Self::scan_lines::<1, 2>,
            (_, 0) => Self::scan_lines::<2, 0>,
            (_, 1) => Self::scan_lines::<2, 1>,
            (_, _) => Self::scan_lines::<2, 2>,
        };
        batch.fault = scan_lines(self, bytes, batch, experience).err();
        if self.indices == 1 {
            batch.columns.resize(batch.entries, 0);
        }
        match self.field {
            MarketField::Pattern => batch.numbers.resize(batch.entries, 1.0),
            MarketField::Integer => {
                let is_exact = |v: f64| v.abs() < (1u64 << 53) as f64 && v == (v as i64) as f64;
                batch.oddities.not_integer = batch.numbers.iter().position(|&v| !is_exact(v));
            }
            MarketField::Real | MarketField::Complex => {}
        }
    }

    /// Stops at the first faulty line, whose cause is the error.
    #[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
    fn scan_lines<'a, const INDICES: usize, const NUMBERS: usize>(
        &self,
        mut rest: &'a [u8],
        batch: &mut Batch,
        experience: &mut Experience,
    ) -> Result<(), String> {
        let one_line = |text: &'a [u8], batch: &mut Batch| -> Result<_, String> {
            if let Some(next) = plain::read_line::<INDICES, NUMBERS>(text, self.limits, batch) {
                return Ok(next);
            }
            let (line, next) = lines::split_line(text);
            self.careful_line(line, batch)?;
            Ok(&text[next..])
        };
        #[cfg(target_arch = "x86_64")]
        if experience.reader.is_none() {
            experience.reader = super::avx2::Reader::for_text(rest);
        }
        while !rest.is_empty() {
            #[cfg(target_arch = "x86_64")]
            if let Some(reader) = &mut experience.reader {
                rest = reader.read::<INDICES, NUMBERS>(rest, self.limits, batch, one_line)?;
            }
            rest = one_line(rest, batch)?;
        }
        Ok(())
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
            batch.lines += 1;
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
    /// Adds the entries of so many `lines`.
    #[cfg(target_arch = "x86_64")]
    pub fn extend(&mut self, indices: &[&[u32]], numbers: &[f64], lines: usize) {
        for (axis, indices) in [&mut self.rows, &mut self.columns].into_iter().zip(indices) {
            axis.extend_from_slice(indices);
        }
        self.numbers.extend_from_slice(numbers);
        self.lines += lines;
        self.entries += lines;
    }

    /// Adds the entry of one line.
    #[inline(always)]
    pub fn push(&mut self, indices: &[u32], numbers: &[f64]) {
        for (axis, &index) in [&mut self.rows, &mut self.columns].into_iter().zip(indices) {
            axis.push(index);
        }
        numbers.iter().for_each(|&number| self.numbers.push(number));
        self.lines += 1;
        self.entries += 1;
    }
}
