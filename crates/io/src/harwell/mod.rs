//! Harwell-Boeing and Rutherford-Boeing files: compressed columns on fixed-width lines.

mod descriptor;
mod fortran;
pub(crate) mod write;

use sparsum_matrix::Complex64;

use crate::assemble::{Columns, StoredSymmetry, Triplets};
use crate::error::{Error, Result, Warning, quoted};
use crate::matrix::Value;
use crate::text::lines::{Text, fields, lines};
use crate::text::number;
use crate::{Loaded, memory};
use descriptor::Format;

/// The third line starts with a type such as `RUA`, and the fourth with a Fortran format.
pub(crate) fn is_harwell_boeing(head: &[u8]) -> bool {
    let mut lines = lines(head).skip(2).map(<[u8]>::trim_ascii_start);
    let is_type =
        |line: &[u8]| line.get(..3).is_some_and(|t| t.iter().all(u8::is_ascii_alphabetic));
    lines.next().is_some_and(is_type) && lines.next().is_some_and(|line| line.starts_with(b"("))
}

struct Header {
    /// The first letter of the type, in upper case.
    field: u8,
    symmetry: StoredSymmetry,
    rows: usize,
    cols: usize,
    entries: usize,
    /// Of the pointers, the indices, the values and the right-hand sides.
    formats: Vec<Format>,
    /// How many right-hand sides are stored in full.
    sides: usize,
}

pub(crate) fn read(mut text: Text) -> Result<Loaded> {
    let mut warnings = Vec::new();
    let header = Header::read(&mut text, &mut warnings)?;
    let read_body = if header.field == b'C' { read_body::<Complex64> } else { read_body::<f64> };
    let loaded = read_body(&mut text, &header, warnings)?;
    // The checksum of a compressed file comes last.
    while text.next_chunk(&mut Default::default())? {}
    let pattern = if header.is_pattern() { " pattern" } else { "" };
    Ok(loaded
        .knowing_symmetry()
        .in_format(format!("Harwell-Boeing{pattern} {}", header.symmetry.name())))
}

fn next_line(text: &mut Text) -> Result<Vec<u8>> {
    let last = text.line_number() - 1;
    let line = text.peek_line()?.ok_or_else(|| Error::at(last, "the file ends in its header"))?;
    let line = line.trim_ascii().to_ascii_uppercase();
    text.skip_line();
    Ok(line)
}

impl Header {
    fn read(text: &mut Text, warnings: &mut Vec<Warning>) -> Result<Self> {
        let (_title, line_counts, kind) = (next_line(text)?, next_line(text)?, next_line(text)?);
        let refuse = |cause: String| Error::at(3, cause);
        let (kind, sizes) = kind.split_at(kind.len().min(3));
        let unknown = || refuse(format!("{} is not a Harwell-Boeing matrix type", quoted(kind)));
        let (field, symmetry) = match *kind {
            [_, _, b'E'] => {
                return Err(refuse("the matrix is in elemental form: assemble it first".into()));
            }
            [field @ (b'R' | b'C' | b'I' | b'P' | b'Q'), symmetry, b'A'] => (field, symmetry),
            _ => return Err(unknown()),
        };
        let symmetry = match symmetry {
            b'U' | b'R' => StoredSymmetry::General,
            b'S' => StoredSymmetry::Symmetric,
            b'Z' => StoredSymmetry::Skew,
            b'H' => StoredSymmetry::Hermitian,
            _ => return Err(unknown()),
        };
        let sizes: Vec<u64> = fields(sizes).map_while(number::digits).take(3).collect();
        let [rows, cols, entries] = sizes[..] else {
            return Err(refuse("the type must be followed by rows, columns and entries".into()));
        };
        let rows = number::dimension(rows).map_err(refuse)?;
        let cols = number::dimension(cols).map_err(refuse)?;
        symmetry.check_shape(rows, cols).map_err(refuse)?;

        let formats =
            descriptor::formats(&next_line(text)?).map_err(|cause| Error::at(4, cause))?;
        let mut sides = 0;
        if fields(&line_counts).nth(4).and_then(number::digits).is_some_and(|lines| lines > 0) {
            let line = next_line(text)?;
            match (line.first(), fields(&line).nth(1).and_then(number::digits)) {
                (Some(b'F'), Some(count)) => {
                    sides = number::dimension(count).map_err(|cause| Error::at(5, cause))?;
                }
                _ => warnings.push(Warning::new(Some(5), "a sparse right-hand side is left out")),
            }
        }
        Ok(Self { field, symmetry, rows, cols, entries: entries as usize, formats, sides })
    }

    fn is_pattern(&self) -> bool {
        matches!(self.field, b'P' | b'Q')
    }

    fn format(&self, position: usize, what: &str) -> Result<&Format> {
        let missing = || Error::at(4, format!("the line has no format for the {what}"));
        self.formats.get(position).ok_or_else(missing)
    }
}

fn read_body<T: Value>(
    text: &mut Text,
    header: &Header,
    mut warnings: Vec<Warning>,
) -> Result<Loaded> {
    let &Header { rows, cols, entries, symmetry, sides, .. } = header;
    let starts = read_pointers(text, header)?;
    let mut row_indices: Vec<u32> = Vec::new();
    header.format(1, "row indices")?.read(text, entries, "row indices", |field, _, line| {
        let row = number::digits(field).filter(|row| (1..=rows as u64).contains(row));
        let cause = || format!("{} is not one of the {rows} rows declared", quoted(field));
        let row = row.ok_or_else(|| Error::at(line, cause()))?;
        memory::append(&mut row_indices, &[row as u32 - 1], Some(entries))
    })?;
    let mut columns: Vec<u32> = memory::zeroed(entries)?;
    for (column, ends) in starts.windows(2).enumerate() {
        columns[ends[0]..ends[1]].fill(column as u32);
    }
    let is_pattern = header.is_pattern();
    let values = if is_pattern {
        memory::ensure(entries, size_of::<T>())?;
        vec![T::ONE; entries]
    } else {
        read_values(text, header.format(2, "values")?, entries, &mut warnings)?
    };

    let mut rhs = None;
    if sides > 0 {
        let format = header.format(
            if is_pattern { header.formats.len().max(3) - 1 } else { 3 },
            "right-hand side",
        )?;
        let mut table = Columns::new((rows, sides), StoredSymmetry::General);
        table.extend(&read_values::<T>(text, format, rows * sides, &mut warnings)?)?;
        rhs = Some(table.finish(&mut warnings)?);
    }
    let triplets = Triplets::from_parts(row_indices, columns, values);
    // SAFETY: the rows were checked above, the columns are positions among `cols` pointers, and
    // the header has checked the shape.
    let matrix = unsafe { triplets.assemble((rows, cols), symmetry, |_| None, &mut warnings)? };
    Ok(Loaded { rhs, ..Loaded::new(matrix, warnings) })
}

/// Where each column starts, from 0, and then the number of entries.
fn read_pointers(text: &mut Text, header: &Header) -> Result<Vec<usize>> {
    let (count, entries) = (header.cols + 1, header.entries);
    let mut starts: Vec<usize> = Vec::new();
    header.format(0, "column pointers")?.read(
        text,
        count,
        "column pointers",
        |field, _, line| {
            let least =
                if starts.len() + 1 == count { entries } else { *starts.last().unwrap_or(&0) };
            let most = if starts.is_empty() { 0 } else { entries };
            let start = number::digits(field).and_then(|pointer| (pointer as usize).checked_sub(1));
            let start = start.filter(|start| (least..=most).contains(start)).ok_or_else(|| {
                let field = quoted(field);
                Error::at(
                    line,
                    format!(
                        "column pointer {field} does not rise from 1 through {entries} entries"
                    ),
                )
            })?;
            memory::append(&mut starts, &[start], Some(count))
        },
    )?;
    Ok(starts)
}

fn read_values<T: Value>(
    text: &mut Text,
    format: &Format,
    count: usize,
    warnings: &mut Vec<Warning>,
) -> Result<Vec<T>> {
    let count = count * T::DOUBLES;
    let (mut doubles, mut pointless, mut unscaled, mut not_finite) = (Vec::new(), None, None, None);
    format.read(text, count, "values", |field, format, line| {
        unscaled = unscaled.or(format.is_scaled_one_way(field).then_some(line));
        let value = format.value(field).map_err(|cause| Error::at(line, cause))?;
        pointless = pointless.or(format.implies_point(field).then_some(line));
        not_finite = not_finite.or((!value.is_finite()).then_some(line));
        memory::append(&mut doubles, &[value], Some(count))
    })?;
    for (line, cause) in [
        (pointless, "a value without a decimal point is read as written; Fortran would imply one"),
        (
            unscaled,
            "a value without an exponent under `P` and `G` is read as written; Fortran would scale it",
        ),
        (not_finite, number::NOT_FINITE),
    ] {
        warnings.extend(line.map(|line| Warning::new(Some(line), cause)));
    }
    Ok(T::from_doubles(doubles))
}
