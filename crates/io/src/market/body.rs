//! All entry lines: scanned in parallel, then counted and judged in the order of the file.

use super::header::Header;
use super::scan::{Batch, Experience, Grammar, Oddities};
use super::tail::Tail;
use crate::assemble::{RowRuns, StoredSymmetry};
use crate::error::{Error, Result, Warning};
use crate::pipeline;
use crate::text::cells::Spelling;
use crate::text::lines::{Chunk, Text, fields, lines};
use crate::text::number;

/// What is known once all entries have been handed over.
pub(super) struct Body {
    pub entries: usize,
    /// The largest row and column index, as written.
    pub largest: [u32; 2],
    pub zero_index_line: Option<u64>,
    pub tail: Option<Tail>,
    /// The `(entry, line)` at which each stretch of adjacent entry lines starts.
    stretches: Vec<(usize, u64)>,
}

#[derive(Default)]
struct Job<'a> {
    chunk: Chunk<'a>,
    /// The chunk with blanks between its numbers, unless it came so.
    words: Option<Vec<u8>>,
    batch: Batch,
    experience: Experience,
    runs: RowRuns,
    largest: [u32; 2],
}

struct Judge<'h> {
    header: &'h Header,
    body: Body,
    /// The first line of the next chunk.
    line: u64,
    oddities: Oddities<u64>,
    has_points: bool,
}

/// How many entries to make room for: those declared, as far as the text can hold them.
pub(super) fn expected_entries(text: &Text, header: &Header) -> Option<usize> {
    let shortest_line = 2 * (header.indices + header.field.numbers());
    let possible = text.size().map_or(usize::MAX, |size| size / shortest_line + 1);
    header.entries.map(|entries| entries.min(possible)).or_else(|| text.likely_lines())
}

/// Hands each batch to `store`, in order.
pub(super) fn read(
    mut text: Text,
    header: &Header,
    warnings: &mut Vec<Warning>,
    mut store: impl FnMut(&mut Batch, &RowRuns) -> Result<()>,
) -> Result<Body> {
    let grammar = Grammar::new(header);
    let body =
        Body { entries: 0, largest: [0; 2], zero_index_line: None, tail: None, stretches: vec![] };
    let line = text.line_number();
    let mut judge = Judge { header, body, line, oddities: Oddities::default(), has_points: false };
    let scan = |job: &mut Job| {
        if header.spelling != Spelling::Blanks {
            header.spelling.respell(job.chunk.bytes(), job.words.get_or_insert_default());
        }
        grammar.scan(
            job.words.as_deref().unwrap_or(job.chunk.bytes()),
            &mut job.batch,
            &mut job.experience,
        );
        let Batch { rows, columns, .. } = &job.batch;
        job.runs.find(rows, columns);
        job.largest =
            [rows, columns].map(|all| all.iter().fold(0, |most, i| i.wrapping_add(1).max(most)));
    };

    pipeline::run(
        |job: &mut Job| text.next_chunk(&mut job.chunk),
        scan,
        |job| match judge.admit(job)? {
            true => store(&mut job.batch, &job.runs),
            false => Ok(()),
        },
    )?;
    judge.conclude(warnings)
}

/// The line of each entry in `bytes`, whose first line is `first`.
fn entry_lines(bytes: &[u8], first: u64) -> impl Iterator<Item = u64> {
    (first..).zip(lines(bytes)).filter(|(_, line)| fields(line).next().is_some()).map(|(at, _)| at)
}

pub(super) fn surplus(line: u64, declared: usize) -> Error {
    Error::at(line, format!("more entries than the {declared} declared"))
}

impl Judge<'_> {
    /// Checks a chunk, and tells whether it belongs to the matrix.
    fn admit(&mut self, job: &Job) -> Result<bool> {
        let (bytes, batch, first_line) =
            (job.words.as_deref().unwrap_or(job.chunk.bytes()), &job.batch, self.line);
        if let Some(tail) = &mut self.body.tail {
            return tail.extend(lines(bytes)).map(|()| false);
        }
        let line_of = |entry| entry_lines(bytes, first_line).nth(entry).unwrap_or(first_line);
        let declared = self.header.entries.unwrap_or(usize::MAX);
        let room = declared - self.body.entries;
        if batch.entries > room {
            return Err(surplus(line_of(room), declared));
        }
        self.line += batch.lines as u64;
        match &batch.fault {
            Some(cause) if batch.entries < room => return Err(Error::at(self.line, cause)),
            Some(_) => {
                let tail = self.body.tail.insert(Tail::new(self.header, self.line, declared));
                tail.extend(lines(bytes).skip(batch.lines))?;
            }
            None => {}
        }

        let note = |first: &mut Option<u64>, entry: Option<usize>| {
            *first = first.or_else(|| entry.map(line_of));
        };
        note(&mut self.oddities.zero_index, batch.oddities.zero_index);
        note(&mut self.oddities.comma, batch.oddities.comma);
        note(&mut self.oddities.not_finite, batch.oddities.not_finite);
        note(&mut self.oddities.not_integer, batch.oddities.not_integer);
        self.has_points |= batch.has_points;
        self.body.largest = [0, 1].map(|axis| self.body.largest[axis].max(job.largest[axis]));

        // Only a clash between triangles is found too late to know its line.
        if self.header.symmetry != StoredSymmetry::General && self.header.indices > 0 {
            let checked = if batch.lines == batch.entries { 1 } else { batch.entries };
            let lines = entry_lines(bytes, first_line).take(checked);
            for (entry, line) in (self.body.entries..).zip(lines) {
                if self.body.line_of(entry) != Some(line) {
                    self.body.stretches.push((entry, line));
                }
            }
        }
        self.body.entries += batch.entries;
        Ok(true)
    }

    fn conclude(self, warnings: &mut Vec<Warning>) -> Result<Body> {
        let (found, seen) = (self.body.entries, self.oddities);
        if let Some(declared) = self.header.entries.filter(|&declared| found < declared) {
            let cause = format!("the file ends after {found} of the {declared} entries declared");
            return Err(Error::at(self.line - 1, cause));
        }
        if let Some(line) = seen.comma.filter(|_| self.has_points) {
            return Err(Error::at(line, number::MIXED_MARKS));
        }
        for (line, cause) in [
            (seen.comma, number::COMMAS),
            (seen.not_finite, number::NOT_FINITE),
            (seen.not_integer, "declared integer, but has fractions or huge values; read as real"),
        ] {
            warnings.extend(line.map(|line| Warning::new(Some(line), cause)));
        }
        Ok(Body { zero_index_line: seen.zero_index, ..self.body })
    }
}

impl Body {
    /// The line of an entry of a file that stores one triangle.
    pub fn line_of(&self, entry: usize) -> Option<u64> {
        let (first, line) = self.stretches.iter().rfind(|stretch| stretch.0 <= entry)?;
        Some(line + (entry - first) as u64)
    }
}
