//! PETSc's ASCII and MATLAB viewers: matrices and vectors, each under a line that names it.

use std::ops::Range;

use memchr::memmem;

use crate::assemble::{Rows, settle_triangle};
use crate::error::{Error, Result, Warning, quoted};
use crate::market::Entries;
use crate::table::rows::Grammar;
use crate::text::lines::{Text, fields, lines, split_line};
use crate::text::scan::{after_blanks, after_ending, scan};
use crate::text::values::{Typed, Values};
use crate::text::{decimal, number};
use crate::whole::Whole;
use crate::{Loaded, Matrix, Mirror, memory, objects};

/// The line without its blanks and its `%`.
fn uncommented(line: &[u8]) -> &[u8] {
    let line = line.strip_prefix(b"\xef\xbb\xbf").unwrap_or(line);
    line[line.iter().take_while(|byte| b" \t%".contains(byte)).count()..].trim_ascii_end()
}

/// What follows `Mat Object:` or the like.
fn title(line: &[u8]) -> Option<&[u8]> {
    let marks: [&[u8]; 4] = [b"Mat Object:", b"Vec Object:", b"Matrix Object:", b"Vector Object:"];
    marks.iter().find_map(|mark| uncommented(line).strip_prefix(*mark))
}

pub(crate) fn is_text(head: &[u8]) -> bool {
    let has = |words: &[u8]| memmem::find(head, words).is_some();
    let is_start = |line: &[u8]| match line.trim_ascii_start().starts_with(b"%") {
        true => {
            has(b" = [") && (title(line).is_some() || uncommented(line).starts_with(b"Size = "))
        }
        false => title(line).is_some() || uncommented(line).starts_with(b"row 0:"),
    };
    !has(b"MatrixMarket") && lines(head).any(is_start)
}

pub(crate) fn read(whole: &Whole) -> Result<Loaded> {
    let bytes = whole.bytes();
    let line_start =
        |at: usize| memchr::memrchr2(b'\n', b'\r', &bytes[..at]).map_or(0, |end| end + 1);
    let mut starts: Vec<usize> = whole.find_all(b" Object:").into_iter().map(line_start).collect();
    starts.dedup();
    starts.extend(starts.is_empty().then_some(0));
    starts.push(bytes.len());
    let mut found = Vec::new();
    for ends in starts.windows(2) {
        // A converted matrix has two titles, and other kinds of object are of no interest.
        let Some(header) = Header::read(bytes, ends[0]..ends[1]) else { continue };
        let name = header.name.clone().unwrap_or_else(|| (found.len() + 1).to_string());
        found.push((name, header.load(whole)?));
    }
    objects::choose_among(found, whole.options)
}

#[derive(Default)]
struct Header {
    name: Option<String>,
    /// SBAIJ's rows have one triangle.
    is_symmetric: bool,
    shape: Option<(usize, usize)>,
    /// For the MATLAB viewer: whether the brackets hold entries for `spconvert`.
    has_entries: Option<bool>,
    has_rows: bool,
    body: Range<usize>,
}

impl Header {
    fn read(bytes: &[u8], mut range: Range<usize>) -> Option<Self> {
        let first = split_line(&bytes[range.clone()]).0;
        if title(first).is_none() && memmem::find(first, b" Object:").is_some() {
            return None;
        }
        let mut header = Self::default();
        while !range.is_empty() {
            let (line, next) = split_line(&bytes[range.clone()]);
            let text = uncommented(line);
            if let Some(rest) = title(line) {
                let name = fields(rest).next().filter(|word| number::digits(word).is_none());
                header.name = name.map(|name| String::from_utf8_lossy(name).into());
            } else if text.starts_with(b"type:") {
                header.is_symmetric = text.ends_with(b"sbaij");
            } else if let Some(sizes) = text.strip_prefix(b"Size =") {
                let mut sizes =
                    fields(sizes).map_while(|word| number::dimension(number::digits(word)?).ok());
                header.shape = sizes.next().zip(sizes.next());
            } else if text.ends_with(b"= [") {
                return Some(Self {
                    has_entries: Some(text.starts_with(b"zzz ")),
                    body: range.start + next..range.end,
                    ..header
                });
            } else if fields(line).next().is_some() && memmem::find(text, b"= zeros(").is_none() {
                return Some(Self { has_rows: text.starts_with(b"row "), body: range, ..header });
            }
            range.start += next;
        }
        None
    }

    fn load(mut self, whole: &Whole) -> Result<Loaded> {
        let mut warnings = Vec::new();
        if self.has_entries.is_some() {
            let end = memmem::rfind(&whole.bytes()[self.body.clone()], b"];");
            self.body.end = self.body.start
                + end.ok_or_else(|| Error::invalid("the file ends before the closing `];`"))?;
        }
        let matrix =
            Text::within(whole, self.body.clone(), &mut warnings, |mut text, warnings| match self
                .has_entries
            {
                Some(true) => {
                    let is_complex =
                        text.peek_line()?.is_some_and(|line| fields(line).count() == 4);
                    let loaded = Entries {
                        numbers: 1 + usize::from(is_complex),
                        shape: self.shape,
                        ..Entries::default()
                    }
                    .read(text)?;
                    warnings.extend(loaded.warnings);
                    Ok(loaded.matrix)
                }
                None if self.has_rows => read_rows(text, warnings),
                _ => Grammar { tidy: Some(tidy), ..Grammar::default() }.read(text, warnings),
            })?;
        let viewer = if self.has_entries.is_some() { "MATLAB" } else { "ASCII" };
        let mut loaded = Loaded::new(matrix, warnings).in_format(format!("PETSc {viewer} viewer"));
        if self.is_symmetric && self.has_rows && whole.options.mirror.is_none() {
            settle_triangle(&mut loaded, Some(Mirror::Symmetric))?;
        }
        Ok(loaded)
    }
}

/// Leaves only the values of a line, and closes up `1. + 2. i`.
fn tidy(line: &[u8]) -> Vec<u8> {
    let mut values = Vec::new();
    if uncommented(line).starts_with(b"Process [") {
        return values;
    }
    let mut is_joined = false;
    for word in fields(line).filter(|word| !word.ends_with(b":")) {
        let is_sign = matches!(word, b"+" | b"-");
        values.extend((!is_joined && !is_sign && word != b"i").then_some(b' '));
        values.extend_from_slice(word);
        is_joined = is_sign;
    }
    values
}

/// Lines of `row 7: (6, -1.)  (7, 2.)`.
#[derive(Default)]
struct Batch {
    /// The number of each row, the end of its entries, and its line in the batch.
    rows: Vec<(u64, usize, u64)>,
    lines: u64,
    columns: Vec<u32>,
    values: Values,
}

impl Batch {
    /// Reads a line of well-formed real entries, or else may leave some of them behind.
    #[inline]
    fn quick_line<'t>(&mut self, text: &'t [u8]) -> Option<(u64, &'t [u8])> {
        let rest = after_blanks(text).strip_prefix(b"row ")?;
        let (row, len) = decimal::integer(rest.first_chunk()?)?;
        let mut rest = after_blanks(rest[len..].strip_prefix(b":")?);
        while let [b'(', entry @ ..] = rest {
            // The next entry is found without this one's numbers, so that the processor can work on several.
            let end = decimal::place_of(b')', entry.first_chunk()?);
            rest = after_blanks(entry[end..].strip_prefix(b") ")?);
            let (column, len) = decimal::integer(entry.first_chunk()?)?;
            let value =
                decimal::of_length(entry[len..].strip_prefix(b", ")?, end.checked_sub(len + 2)?)?;
            self.columns.push(column.try_into().ok()?);
            self.values.re.push(value);
        }
        Some((row, after_ending(rest)?))
    }

    fn careful_line(&mut self, line: &[u8]) -> Result<u64, String> {
        let unknown =
            |part: &[u8]| format!("{} is not of the form `row 0: (0, 1.5)`", quoted(part));
        let colon = memchr::memchr(b':', line).ok_or_else(|| unknown(line))?;
        let row = line[..colon]
            .strip_prefix(b"row ")
            .and_then(number::digits)
            .ok_or_else(|| unknown(line))?;
        for entry in line[colon + 1..].split_inclusive(|&byte| byte == b')').map(<[u8]>::trim_ascii)
        {
            let inside = entry
                .strip_prefix(b"(")
                .and_then(|rest| rest.strip_suffix(b")"))
                .ok_or_else(|| unknown(entry))?;
            let (column, value) =
                inside.split_at(memchr::memchr(b',', inside).ok_or_else(|| unknown(entry))?);
            self.columns.push(
                number::digits(column)
                    .and_then(|column| column.try_into().ok())
                    .ok_or_else(|| unknown(entry))?,
            );
            self.values.push(number::complex(tidy(&value[1..]).trim_ascii())?);
        }
        Ok(row)
    }

    fn read_line<'t>(text: &'t [u8], batch: &mut Self) -> Result<&'t [u8], String> {
        let before = batch.columns.len();
        batch.lines += 1;
        let (row, rest) = match batch.quick_line(text) {
            Some(found) => found,
            None => {
                batch.columns.truncate(before);
                batch.values.re.truncate(before);
                let (line, next) = split_line(text);
                if line.trim_ascii().is_empty() {
                    return Ok(&text[next..]);
                }
                (batch.careful_line(line.trim_ascii())?, &text[next..])
            }
        };
        batch.rows.push((row, batch.columns.len(), batch.lines - 1));
        Ok(rest)
    }
}

fn read_rows(text: Text, warnings: &mut Vec<Warning>) -> Result<Matrix> {
    // An entry seldom has fewer bytes, and room that is not used costs nothing.
    let likely = text.size().map(|size| size / 16);
    let (mut offsets, mut columns, mut values) = (vec![0], Vec::new(), Values::default());
    scan(text, Batch::read_line, |batch, first_line| {
        for (row, end, line) in batch.rows.drain(..) {
            let due = offsets.len() - 1;
            if row != due as u64 {
                return Err(Error::at(
                    first_line + line,
                    format!("row {row} stands where row {due} is due"),
                ));
            }
            memory::append(&mut offsets, &[columns.len() + end], None)?;
        }
        memory::append(&mut columns, &batch.columns, likely)?;
        batch.columns.clear();
        batch.lines = 0;
        values.append(&mut batch.values, likely)
    })?;
    let (rows, needed) =
        (offsets.len() - 1, columns.iter().max().map_or(0, |&last| last as usize + 1));
    if needed > rows {
        let cause = format!(
            "the viewer states no size: unless the file is cut off, the matrix is {rows} by {needed}, and is read as that"
        );
        warnings.push(Warning::new(None, cause));
    }
    match values.into_typed()? {
        Typed::Real(values) => {
            Rows { offsets, columns, values }.into_checked(rows.max(needed), warnings)
        }
        Typed::Complex(values) => {
            Rows { offsets, columns, values }.into_checked(rows.max(needed), warnings)
        }
    }
}
