//! How the first lines of a text without a banner are laid out: the separator, the titles and the header.

use crate::text::cells::{Cutter, Dialect};
use crate::text::lines::fields;
use crate::text::number;

pub(super) type Cells = Vec<Vec<u8>>;

/// What programs write in the place of a missing value.
const GAPS: [&str; 5] = ["na", "n/a", "null", "none", "missing"];

pub(super) struct Layout {
    pub dialect: Dialect,
    /// The lines before the first row.
    pub preamble: usize,
    /// The names of the columns, in lower case.
    pub header: Option<Vec<String>>,
    /// The first rows, without any label.
    pub rows: Vec<Cells>,
}

fn is_number(cell: &[u8]) -> bool {
    number::complex(cell).is_ok()
}

/// Whether a number is spelled with more than digits, as no label of a column is.
pub(super) fn is_fraction(cell: &[u8]) -> bool {
    is_number(cell) && number::digits(cell.strip_prefix(b"-").unwrap_or(cell)).is_none()
}

/// Whether a cell that is no number was meant to be one.
fn is_spoilt(cell: &[u8]) -> bool {
    let is_gap = |gap: &&str| cell.eq_ignore_ascii_case(gap.as_bytes());
    cell.first().is_some_and(|first| b"0123456789+-.(#".contains(first)) || GAPS.iter().any(is_gap)
}

/// `lines` are not blank. Titles may have any marks, so the later half is looked at.
fn separator(lines: &[&[u8]], takes_commas: bool) -> Option<u8> {
    let later = &lines[lines.len() / 2..];
    let has =
        |mark: u8| later.iter().flat_map(|line| fields(line)).any(|word| word.contains(&mark));
    if let Some(mark) = [b';', b'|'].into_iter().find(|&mark| has(mark)) {
        return Some(mark);
    }
    let is_decimal = |word: &[u8]| {
        number::value(word).is_ok() && !word.starts_with(b",") && !word.ends_with(b",")
    };
    let are_decimal = || {
        lines
            .iter()
            .flat_map(|line| fields(line))
            .filter(|word| word.contains(&b','))
            .all(is_decimal)
    };
    let has_blanks = later.iter().any(|line| fields(line).count() > 1);
    if has(b',') && ((takes_commas && !has_blanks) || has(b'.') || !are_decimal()) {
        return Some(b',');
    }
    // Tabs differ from blanks only where a header's cell is empty or has several words.
    let is_headed = |first: &[u8]| first.starts_with(b"\t") || !fields(first).all(is_number);
    let is_tabbed = |line: &&[u8]| line.contains(&b'\t') && !line[0].is_ascii_whitespace();
    (later.iter().all(is_tabbed) && lines.first().is_some_and(|first| is_headed(first)))
        .then_some(b'\t')
}

impl Layout {
    /// With `takes_commas`, `1,5` is two cells.
    pub fn of(lines: &[Vec<u8>], takes_commas: bool) -> Self {
        let filled: Vec<&[u8]> =
            lines.iter().map(Vec::as_slice).filter(|line| fields(line).next().is_some()).collect();
        let separator = separator(&filled, takes_commas);
        let mut cutter = Cutter::new(Dialect { separator, has_labels: false });
        let cut = |(at, line): (usize, &Vec<u8>)| {
            (at, cutter.cut(line).map(<[u8]>::to_vec).collect::<Cells>())
        };
        let mut rows: Vec<(usize, Cells)> =
            lines.iter().enumerate().map(cut).filter(|row| !row.1.is_empty()).collect();

        // pandas and R leave the cell above their labels empty.
        let later = &rows[rows.len() / 2..];
        let width = later.first().map_or(0, |row| row.1.len());
        let is_corner = |(_, cells): &(usize, Cells)| {
            cells[0].is_empty()
                && cells.len() == width
                && !cells.iter().any(|cell| is_fraction(cell))
        };
        let before_numbers = rows.iter().take_while(|row| !is_number(&row.1[0]));
        let corner = before_numbers
            .clone()
            .position(is_corner)
            .filter(|_| later.iter().any(|row| !row.1[0].is_empty()));
        let are_named = later.iter().all(|(_, cells)| {
            !is_number(&cells[0])
                && !is_spoilt(&cells[0])
                && cells.get(1).is_some_and(|cell| is_number(cell))
        });
        let has_labels = separator.is_some() && width > 1 && (corner.is_some() || are_named);
        rows.iter_mut().filter(|_| has_labels).for_each(|row| drop(row.1.remove(0)));

        let width = width - usize::from(has_labels);
        let is_row = |(_, cells): &(usize, Cells)| match cells.iter().all(|cell| is_number(cell)) {
            true => !cells.is_empty(),
            false => {
                cells.len() == width
                    && (is_spoilt(&cells[0]) || cells.iter().any(|cell| is_fraction(cell)))
            }
        };
        let start = corner.map_or(0, |corner| corner + 1);
        let first = rows[start..].iter().position(is_row).map_or(rows.len(), |at| start + at);
        let names = |(_, cells): &(usize, Cells)| {
            cells.iter().map(|cell| String::from_utf8_lossy(cell).to_lowercase()).collect()
        };
        // R names no column of labels at all.
        let header = rows[..first]
            .iter()
            .rfind(|row| row.1.len() == width || (row.1.len() + 1 == width && width > 2))
            .map(names);
        let preamble = rows.get(first).map_or(lines.len(), |row| row.0);
        let rows = rows.drain(first..).map(|row| row.1).filter(|cells| !cells.is_empty()).collect();
        Self { dialect: Dialect { separator, has_labels }, preamble, header, rows }
    }

    pub fn width(&self) -> usize {
        self.rows.first().map_or(0, Vec::len)
    }

    /// Whether the text is nothing but real numbers between blanks.
    pub fn is_plain(&self, first_line: &[u8]) -> bool {
        self.preamble == 0
            && self.dialect == Dialect::default()
            && !first_line.iter().any(|byte| b"\"()j".contains(byte))
            && !first_line.trim_ascii_end().ends_with(b"i")
    }

    /// Whether the first row is what pandas writes above columns that have no names.
    pub fn starts_by_counting(&self) -> bool {
        let counts = |cells: &Cells| {
            cells.iter().zip(0..).all(|(cell, at)| number::digits(cell) == Some(at))
        };
        self.header.is_none() && self.rows.first().is_some_and(counts)
    }
}
