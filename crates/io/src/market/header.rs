//! Everything before the first entry, with guesses for the parts that are missing.

use super::banner::{self, Banner, Layout, MarketField};
use super::tail::Appended;
use crate::assemble::{StoredSymmetry, stored_values};
use crate::error::{Error, Result, Warning, counted, quoted};
use crate::text::cells::Spelling;
use crate::text::lines::{Text, fields};
use crate::text::number;

pub(super) struct Header {
    pub layout: Layout,
    pub field: MarketField,
    pub symmetry: StoredSymmetry,
    /// How many indices start an entry: 0 in an array, 1 in a vector, 2 in a matrix.
    pub indices: usize,
    pub shape: Option<(usize, usize)>,
    /// The number of entries in the file.
    pub entries: Option<usize>,
    /// A first line of three whole numbers, without a banner: the size, or already an entry.
    pub doubtful: Option<[u64; 3]>,
    /// The size line, or else the first entry.
    pub line: u64,
    pub amgx: Amgx,
    pub appended: Appended,
    pub spelling: Spelling,
}

/// The comments that a text starts with.
pub(crate) struct Lead {
    /// With its line.
    banner: Option<(Banner, u64)>,
    amgx: Amgx,
}

/// What a `%%AMGX` line announces.
#[derive(Default, Clone, Copy)]
pub(super) struct Amgx {
    pub zero_based: bool,
    /// The appended vector is an initial guess, not a right-hand side.
    pub solution_only: bool,
}

/// The first words of a line that is not a comment.
struct DataLine {
    number: u64,
    words: Vec<Vec<u8>>,
}

impl Lead {
    pub fn has_banner(&self) -> bool {
        self.banner.is_some()
    }

    pub(super) fn names_symmetry(&self) -> bool {
        self.banner.as_ref().is_some_and(|(banner, _)| banner.symmetry.is_some())
    }

    pub fn read(text: &mut Text) -> Result<Self> {
        let (mut banner, mut amgx) = (None, Amgx::default());
        loop {
            let number = text.line_number();
            let Some(line) = text.peek_line()? else { break };
            let refuse = |cause| Error::at(number, cause);
            let found = if banner.is_none() { banner::parse(line).map_err(refuse)? } else { None };
            if let Some(found) = found {
                banner = Some((found, number));
            } else if fields(line).next().is_some() {
                break;
            } else if let Some(found) = Amgx::parse(line).map_err(refuse)? {
                amgx = found;
            }
            text.skip_line();
        }
        Ok(Self { banner, amgx })
    }
}

pub(super) fn read(
    text: &mut Text,
    Lead { banner, amgx }: Lead,
    is_sized: bool,
    warnings: &mut Vec<Warning>,
) -> Result<Header> {
    let Some(first) = peek_data(text)? else {
        return Err(Error::at(text.line_number() - 1, "the file ends before its size line"));
    };
    let header = match banner {
        Some((banner, line)) => with_banner(text, &banner, line, &first, warnings)?,
        None if is_sized => {
            let field = guess_field(width_of_next(text)?, 2).0;
            Header::bare(2, field, first.number).sized(&first, 2, warnings)?
        }
        None => without_banner(text, &first, warnings)?,
    };
    Ok(Header { amgx, ..header })
}

/// Moves to the next line that is not blank or a comment, and leaves it unread.
fn peek_data(text: &mut Text) -> Result<Option<DataLine>> {
    while let Some(line) = text.peek_line()? {
        let words: Vec<_> = fields(line).take(6).map(<[u8]>::to_vec).collect();
        if !words.is_empty() {
            return Ok(Some(DataLine { number: text.line_number(), words }));
        }
        text.skip_line();
    }
    Ok(None)
}

/// Moves past the current line, and counts the fields of the next one.
fn width_of_next(text: &mut Text) -> Result<Option<usize>> {
    text.skip_line();
    Ok(peek_data(text)?.map(|line| line.words.len()))
}

fn with_banner(
    text: &mut Text,
    banner: &Banner,
    banner_line: u64,
    size: &DataLine,
    warnings: &mut Vec<Warning>,
) -> Result<Header> {
    let mut dimensions = if banner.is_vector { 1 } else { 2 };
    let mut indices = if banner.layout == Layout::Array { 0 } else { dimensions };
    let width = width_of_next(text)?;
    let mut guess = |cause: String| warnings.push(Warning::new(Some(banner_line), cause));
    let has_only_values = width.is_some() && width == banner.field.map(MarketField::numbers);
    match &size.words[..] {
        [_] if dimensions == 2 && indices == 0 && has_only_values => {
            guess("the size line has one number; read as a column of that length".into());
            dimensions = 1;
        }
        [_, cols] if cols == b"1" && indices == 2 && has_only_values => {
            guess(
                "the banner says coordinate, but the lines have no indices; read as an array"
                    .into(),
            );
            indices = 0;
        }
        _ => {}
    }
    let field = banner.field.unwrap_or_else(|| {
        let (field, name) = guess_field(width, indices);
        guess(format!("the banner names no field; read as {name}"));
        field
    });
    let symmetry = banner.symmetry.unwrap_or_else(|| {
        guess("the banner names no symmetry; read as general".into());
        StoredSymmetry::General
    });
    if banner.goes_on {
        guess("the banner's words after the symmetry are passed over".into());
    }
    let header = Header { symmetry, ..Header::bare(indices, field, size.number) };
    header.sized(size, dimensions, warnings)
}

fn guess_field(width: Option<usize>, indices: usize) -> (MarketField, &'static str) {
    match width.map(|width| width.saturating_sub(indices)) {
        Some(0) => (MarketField::Pattern, "pattern"),
        Some(2) => (MarketField::Complex, "complex"),
        _ => (MarketField::Real, "real"),
    }
}

fn without_banner(
    text: &mut Text,
    first: &DataLine,
    warnings: &mut Vec<Warning>,
) -> Result<Header> {
    let refuse =
        |why: &str| Error::at(first.number, format!("no %%MatrixMarket banner, and {why}"));
    if let Some(word) = first.words.iter().find(|word| number::value(word).is_err()) {
        return Err(refuse(&format!("{} is not a number", quoted(word))));
    }
    let integers: Option<Vec<u64>> = first.words.iter().map(|word| number::digits(word)).collect();
    let (header, reading) = match (first.words.len(), integers.as_deref()) {
        (1, _) => (Header::bare(0, MarketField::Real, first.number), "a column of numbers"),
        (2, Some(_)) => match width_of_next(text)? {
            Some(1) => (
                Header::bare(0, MarketField::Real, first.number),
                "a general array, column by column",
            ),
            width @ Some(3 | 4) => (
                Header::bare(2, guess_field(width, 2).0, first.number),
                "a general coordinate matrix",
            ),
            _ => return Err(refuse("two numbers to a line can mean several things")),
        },
        (2, None) => return Err(refuse("two numbers to a line can mean several things")),
        (3, Some(&[rows, cols, entries])) => match guess_field(width_of_next(text)?, 2).0 {
            MarketField::Real => {
                let doubtful = Some([rows, cols, entries]);
                return Ok(Header { doubtful, ..Header::bare(2, MarketField::Real, first.number) });
            }
            field => (Header::bare(2, field, first.number), "a general coordinate matrix"),
        },
        (3, _) => (Header::bare(2, MarketField::Real, first.number), TRIPLETS),
        (4, _) => (
            Header::bare(2, MarketField::Complex, first.number),
            "`row column real imaginary` entries",
        ),
        _ => return Err(refuse("too many numbers on a line for an entry")),
    };
    warnings.push(no_banner(first.number, reading));
    let was_size_line = text.line_number() > first.number;
    if was_size_line { header.sized(first, 2, warnings) } else { Ok(header) }
}

pub(crate) const TRIPLETS: &str = "`row column value` triplets, sized by the largest indices";

pub(crate) fn no_banner(line: u64, reading: &str) -> Warning {
    Warning::new(Some(line), format!("no %%MatrixMarket banner; read as {reading}"))
}

impl Header {
    pub fn bare(indices: usize, field: MarketField, line: u64) -> Self {
        Self {
            layout: if indices == 0 { Layout::Array } else { Layout::Coordinate },
            field,
            symmetry: StoredSymmetry::General,
            indices,
            shape: None,
            entries: None,
            doubtful: None,
            line,
            amgx: Amgx::default(),
            appended: Appended::Amgx,
            spelling: Spelling::Blanks,
        }
    }

    /// Adds what the size line says, which starts with `dimensions` numbers.
    fn sized(
        self,
        size: &DataLine,
        dimensions: usize,
        warnings: &mut Vec<Warning>,
    ) -> Result<Self> {
        let refuse = |cause| Error::at(size.number, cause);
        let whole = |word: &Vec<u8>| {
            let cause = || format!("the size line has {} in place of a count", quoted(word));
            number::whole(word).ok_or_else(|| refuse(cause()))
        };
        let numbers = size.words.iter().map(whole).collect::<Result<Vec<_>>>()?;
        let wrong_length = || {
            let needed = dimensions + usize::from(self.layout == Layout::Coordinate);
            let found = counted(numbers.len(), "number", "numbers");
            refuse(format!("the size line has {found}, but needs {needed}"))
        };
        let (shape, count) = numbers.split_at_checked(dimensions).ok_or_else(wrong_length)?;
        let rows = number::dimension(shape[0]).map_err(refuse)?;
        let cols = number::dimension(*shape.get(1).unwrap_or(&1)).map_err(refuse)?;
        self.symmetry.check_shape(rows, cols).map_err(refuse)?;
        let stored = stored_values(rows, cols, self.symmetry);
        let mut appended = self.appended;
        let entries = match (self.layout, count) {
            (Layout::Coordinate, &[entries]) => Some(entries as usize),
            (Layout::Coordinate, &[entries, rhs @ (0 | 1), guess @ (0 | 1)]) if dimensions == 2 => {
                appended = Appended::Lis { has_rhs: rhs == 1, has_guess: guess == 1 };
                Some(entries as usize)
            }
            (Layout::Coordinate, []) => {
                let cause =
                    "the size line has no entry count, so a cut-off file would go unnoticed";
                warnings.push(Warning::new(Some(size.number), cause));
                None
            }
            (Layout::Array, []) => Some(stored),
            (Layout::Array, &[entries]) if entries == stored as u64 => Some(stored),
            _ => return Err(wrong_length()),
        };
        Ok(Self { shape: Some((rows, cols)), entries, appended, ..self })
    }
}

impl Amgx {
    fn parse(line: &[u8]) -> Result<Option<Self>, String> {
        let mut words = line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
        let is_mark = |word: &[u8]| {
            word.eq_ignore_ascii_case(b"%%AMGX") || word.eq_ignore_ascii_case(b"%%NVAMG")
        };
        if !words.next().is_some_and(is_mark) {
            return Ok(None);
        }
        let has = |flag: &str| words.clone().any(|word| word.eq_ignore_ascii_case(flag.as_bytes()));
        if has("diagonal") {
            return Err("AMGX's separate diagonal is not read: save it among the entries".into());
        }
        Ok(Some(Self { zero_based: has("base0"), solution_only: has("solution") && !has("rhs") }))
    }
}
