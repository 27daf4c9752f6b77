//! What AMGX appends to the entries: a right-hand side, then perhaps an initial guess, each with
//! or without its length on a line before it. Lis appends the same as lines of `index value`.

use super::body::surplus;
use super::header::Header;
use crate::error::{Error, Result, Warning};
use crate::matrix::Value;
use crate::text::lines::{check_length, fields};
use crate::text::number;
use crate::{Matrix, memory};

/// What may follow the entries.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Appended {
    Nothing,
    Amgx,
    Lis { has_rhs: bool, has_guess: bool },
}

pub(super) struct Tail {
    first_line: u64,
    line: u64,
    declared: usize,
    rows: usize,
    /// The numbers in one value, or 0 where no tail can be.
    width: usize,
    numbers: Vec<f64>,
}

impl Tail {
    /// Starts at `line`, the first with anything after the `declared` entries.
    pub fn new(header: &Header, line: u64, declared: usize) -> Self {
        let rows = header.shape.map_or(0, |shape| shape.0);
        let is_indexed = matches!(header.appended, Appended::Lis { .. });
        let may_be = header.indices == 2 && header.appended != Appended::Nothing;
        let width = if may_be { header.field.numbers() + usize::from(is_indexed) } else { 0 };
        Self { first_line: line, line, declared, rows, width, numbers: Vec::new() }
    }

    pub fn extend<'a>(&mut self, lines: impl Iterator<Item = &'a [u8]>) -> Result<()> {
        for line in lines {
            check_length(line).map_err(|cause| Error::at(self.line, cause))?;
            if fields(line).count() > self.width {
                return Err(surplus(self.line, self.declared));
            }
            for word in fields(line) {
                let number = number::value(word).map_err(|cause| {
                    Error::at(self.line, format!("after the last entry, {cause}"))
                })?;
                memory::append(&mut self.numbers, &[number], None)?;
            }
            if self.numbers.len() > 2 * (self.rows * self.width + 1) {
                return Err(self.misfit());
            }
            self.line += 1;
        }
        Ok(())
    }

    fn misfit(&self) -> Error {
        let cause = format!(
            "the {} entries declared are followed by numbers that are no right-hand side for {} rows",
            self.declared, self.rows
        );
        Error::at(self.first_line, cause)
    }

    fn into_indexed<T: Value>(self, has_rhs: bool, has_guess: bool) -> Result<Option<Matrix>> {
        let lines = || self.numbers.chunks_exact(self.width);
        let is_in_order =
            lines().zip((1..=self.rows).cycle()).all(|(line, row)| line[0] == row as f64);
        let vectors = usize::from(has_rhs) + usize::from(has_guess);
        if self.numbers.len() != vectors * self.rows * self.width || !is_in_order || self.width == 1
        {
            return Err(self.misfit());
        }
        let values = lines().take(self.rows).flat_map(|line| &line[1..]).copied().collect();
        Ok(has_rhs.then(|| T::dense_from(self.rows, 1, T::from_doubles(values))))
    }

    pub fn into_rhs<T: Value>(
        self,
        header: &Header,
        warnings: &mut Vec<Warning>,
    ) -> Result<Option<Matrix>> {
        let len = self.rows * self.width;
        if let Appended::Lis { has_rhs, has_guess } = header.appended {
            return self.into_indexed::<T>(has_rhs, has_guess);
        }
        let fits = |len| [len, 2 * len].contains(&self.numbers.len());
        let has_length = fits(len + 1) && self.numbers[0] == self.rows as f64;
        if !has_length && !fits(len) {
            return Err(self.misfit());
        }
        let (cause, wanted) = match header.amgx.solution_only {
            true => ("an initial guess follows the entries, and is left out", false),
            false => ("a right-hand side follows the entries; it is no part of the matrix", true),
        };
        warnings.push(Warning::new(Some(self.first_line), cause));
        let values = self.numbers[usize::from(has_length)..][..len].to_vec();
        Ok(wanted.then(|| T::dense_from(self.rows, 1, T::from_doubles(values))))
    }
}
