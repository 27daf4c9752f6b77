//! The `%%MatrixMarket` line.

use nom::bytes::complete::{tag_no_case, take_while};
use nom::{IResult, Parser};

use crate::assemble::StoredSymmetry;
use crate::error::quoted;
use crate::text::lines::fields;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Layout {
    Coordinate,
    Array,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum MarketField {
    Real,
    Integer,
    Complex,
    Pattern,
}

impl MarketField {
    /// The numbers that make up one value.
    pub fn numbers(self) -> usize {
        match self {
            Self::Pattern => 0,
            Self::Real | Self::Integer => 1,
            Self::Complex => 2,
        }
    }
}

#[derive(Debug, PartialEq)]
pub(super) struct Banner {
    pub is_vector: bool,
    pub layout: Layout,
    pub field: Option<MarketField>,
    pub symmetry: Option<StoredSymmetry>,
    /// Whether words follow the symmetry.
    pub goes_on: bool,
}

const OBJECTS: &[(&str, bool)] = &[("matrix", false), ("vector", true)];
const LAYOUTS: &[(&str, Layout)] = &[("coordinate", Layout::Coordinate), ("array", Layout::Array)];
const FIELDS: &[(&str, MarketField)] = &[
    ("real", MarketField::Real),
    ("double", MarketField::Real),
    ("float", MarketField::Real),
    ("integer", MarketField::Integer),
    ("unsigned-integer", MarketField::Integer),
    ("complex", MarketField::Complex),
    ("pattern", MarketField::Pattern),
];
const SYMMETRIES: &[(&str, StoredSymmetry)] = &[
    ("general", StoredSymmetry::General),
    ("symmetric", StoredSymmetry::Symmetric),
    ("skew-symmetric", StoredSymmetry::Skew),
    ("hermitian", StoredSymmetry::Hermitian),
];

fn keyword(line: &[u8]) -> IResult<&[u8], ()> {
    let lead = take_while(|byte| matches!(byte, b'%' | b' ' | b'\t'));
    (lead, tag_no_case("MatrixMarket")).map(|_| ()).parse(line)
}

fn meaning<T: Copy>(word: &[u8], table: &[(&str, T)]) -> Option<T> {
    table.iter().find(|(name, _)| word.eq_ignore_ascii_case(name.as_bytes())).map(|known| known.1)
}

/// What a banner says after `matrix`.
pub(super) fn words(layout: Layout, field: MarketField, symmetry: StoredSymmetry) -> String {
    fn word<T: PartialEq>(meaning: T, table: &[(&'static str, T)]) -> &'static str {
        table.iter().find(|known| known.1 == meaning).expect("the table is complete").0
    }
    format!("{} {} {}", word(layout, LAYOUTS), word(field, FIELDS), symmetry.name())
}

/// The banner, or `None` for any other line. The error is the cause.
pub(super) fn parse(line: &[u8]) -> Result<Option<Banner>, String> {
    let Ok((rest, ())) = keyword(line) else {
        return match is_garbled(line) {
            true => Err("the banner must start with `%%MatrixMarket`".into()),
            false => Ok(None),
        };
    };
    match words_of_banner(rest) {
        // Only a comment that starts with the format's name.
        Err(_) if line.starts_with(b"% ") && !is_garbled(line) => Ok(None),
        banner => banner.map(Some),
    }
}

/// Taken for a comment, such a line would lose its symmetry.
fn is_garbled(line: &[u8]) -> bool {
    let words: Vec<&[u8]> = line.split(u8::is_ascii_whitespace).take(16).collect();
    words
        .windows(2)
        .any(|pair| meaning(pair[0], OBJECTS).is_some() && meaning(pair[1], LAYOUTS).is_some())
}

fn words_of_banner(text: &[u8]) -> Result<Banner, String> {
    let expected = |word: Option<&[u8]>, what: &str| match word {
        Some(word) => format!("the banner has {} in place of {what}", quoted(word)),
        None => format!("the banner ends before {what}"),
    };
    let mut words = fields(text).peekable();
    let (object, layout) = (words.next(), words.next());
    let is_vector = (object.and_then(|word| meaning(word, OBJECTS)))
        .ok_or_else(|| expected(object, "`matrix` or `vector`"))?;
    let layout = (layout.and_then(|word| meaning(word, LAYOUTS)))
        .ok_or_else(|| expected(layout, "`coordinate` or `array`"))?;
    let field = words.peek().and_then(|word| meaning(word, FIELDS));
    words.next_if(|_| field.is_some());
    let symmetry = words.peek().and_then(|word| meaning(word, SYMMETRIES));
    words.next_if(|_| symmetry.is_some());
    let goes_on = symmetry.is_some() && words.peek().is_some();
    match (words.find(|word| !goes_on || meaning(word, SYMMETRIES).is_some()), field, symmetry) {
        (Some(_), _, Some(_)) => Err("the banner names two symmetries".into()),
        (word @ Some(_), None, _) => Err(expected(word, "real, integer, complex or pattern")),
        (word @ Some(_), ..) => {
            Err(expected(word, "general, symmetric, skew-symmetric or hermitian"))
        }
        (_, Some(MarketField::Pattern), _) if layout == Layout::Array => {
            Err("an array cannot be a pattern".into())
        }
        (.., Some(symmetry)) if is_vector && symmetry != StoredSymmetry::General => {
            Err(format!("a vector cannot be {}", symmetry.name()))
        }
        _ => Ok(Banner { is_vector, layout, field, symmetry, goes_on }),
    }
}
