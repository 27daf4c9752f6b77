//! Fortran formats such as `(16I5)` and `(1P,3(1X,D24.15))`, as the fields of a line.

use nom::branch::alt;
use nom::bytes::complete::tag;
use nom::character::complete::{char, i32 as signed, one_of, u16 as count};
use nom::combinator::opt;
use nom::sequence::{preceded, terminated};
use nom::{IResult, Parser};

use crate::error::quoted;

/// No line is longer, in fields or in columns.
const LONGEST: usize = 1 << 16;
const DEEPEST: usize = 8;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Field {
    pub start: usize,
    pub width: usize,
    pub letter: char,
    /// The digits that follow a decimal point which is not written.
    pub decimals: u16,
    /// `kP`: a value without an exponent is 10^k times too large.
    pub scale: i32,
}

/// The fields of the first line and of each later one, which starts again from the last outer group.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Format(pub [Vec<Field>; 2]);

#[derive(Clone, Copy)]
enum Item {
    Field(Field),
    Skip(usize),
    Scale(i32),
    /// How signs and blanks are written, which does not matter here.
    Mode,
}

/// One item, and how often it comes.
fn item(text: &[u8]) -> IResult<&[u8], (u16, Item)> {
    let scale = terminated(signed, char('P')).map(|scale| (1, Item::Scale(scale)));
    let skip = alt((terminated(opt(count), char('X')), preceded(tag("TR"), count).map(Some)));
    let mode = alt((tag("SP"), tag("SS"), tag("S"), tag("BN"), tag(":"))).map(|_| (1, Item::Mode));
    let decimals = terminated(opt(preceded(char('.'), count)), opt((char('E'), count)));
    let field = (opt(count), one_of("IEDFG"), opt(one_of("SN")), count, decimals).map(
        |(repeat, letter, _, width, decimals)| {
            let decimals = decimals.filter(|_| letter != 'I').unwrap_or(0);
            (
                repeat.unwrap_or(1),
                Item::Field(Field { start: 0, width: width.into(), letter, decimals, scale: 0 }),
            )
        },
    );
    alt((scale, skip.map(|columns| (1, Item::Skip(columns.unwrap_or(1).into()))), field, mode))
        .parse(text)
}

/// The items after an opening bracket, where its last group starts among them, and the text after its closing one.
fn group(mut text: &[u8], depth: usize) -> Option<(Vec<Item>, usize, &[u8])> {
    let (mut items, mut last_group) = (Vec::new(), 0);
    loop {
        let opening: IResult<_, _> = terminated(opt(count), char('(')).parse(text);
        let (repeat, some, rest) = match (text, opening) {
            ([b')', rest @ ..], _) => return Some((items, last_group, rest)),
            // Some writers lose a closing bracket at the edge of its field.
            ([], _) if !items.is_empty() => return Some((items, last_group, text)),
            ([b',', rest @ ..], _) => (0, Vec::new(), rest),
            (_, Ok((inside, repeat))) if depth < DEEPEST => {
                last_group = items.len();
                group(inside, depth + 1).map(|(some, _, rest)| (repeat.unwrap_or(1), some, rest))?
            }
            _ => item(text).ok().map(|(rest, (repeat, item))| (repeat, vec![item], rest))?,
        };
        (items.len() + some.len() * usize::from(repeat) <= LONGEST)
            .then(|| items.extend(some.repeat(repeat.into())))?;
        text = rest;
    }
}

fn place(items: &[Item], scale: &mut i32) -> Option<Vec<Field>> {
    let (mut fields, mut start) = (Vec::new(), 0);
    for item in items {
        match *item {
            Item::Field(field) => {
                fields.push(Field { start, scale: *scale, ..field });
                start += Some(field.width).filter(|&width| width > 0)?;
            }
            Item::Skip(columns) => start += columns,
            Item::Scale(new) => *scale = new,
            Item::Mode => {}
        }
    }
    (!fields.is_empty()).then_some(fields)
}

/// The formats on a line, each in its own brackets. The error is the cause.
pub(super) fn formats(line: &[u8]) -> Result<Vec<Format>, String> {
    let text: Vec<u8> = line
        .iter()
        .filter(|byte| !byte.is_ascii_whitespace())
        .map(u8::to_ascii_uppercase)
        .collect();
    let (mut rest, mut formats) = (&text[..], Vec::new());
    while let Some(inside) = rest.strip_prefix(b"(").filter(|_| formats.len() < 4) {
        let parsed = group(inside, 0).and_then(|(items, again, after)| {
            let scale = &mut 0;
            Some((Format([place(&items, scale)?, place(&items[again..], scale)?]), after))
        });
        let (format, after) = parsed
            .ok_or_else(|| format!("the Fortran format {} is not understood", quoted(rest)))?;
        formats.push(format);
        rest = &after[after.iter().take_while(|&&byte| byte == b')').count()..];
    }
    Ok(formats)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn descriptors_give_count_width_and_scale() {
        for (format, right) in [
            ("(16I5)", (16, 75, 5, 0)),
            ("(1P3D24.15)", (3, 48, 24, 1)),
            ("(1p, 4e20.12E3)", (4, 60, 20, 1)),
            ("(3(1PE25.16))", (3, 50, 25, 1)),
            ("(ES26.18)", (1, 0, 26, 0)),
            ("(10(1X,I7))", (10, 73, 7, 0)),
            ("(SP,2(2X,2(F8.2,X)))", (4, 31, 8, 0)),
        ] {
            let Format([fields, _]) = &formats(format.as_bytes()).unwrap()[0];
            let last = fields.last().unwrap();
            assert_eq!((fields.len(), last.start, last.width, last.scale), right, "{format}");
        }
        assert!(
            ["(0I5)", "(I0)", "(3X)", "(999(999(999I5)))"]
                .iter()
                .all(|format| formats(format.as_bytes()).is_err())
        );
    }

    #[test]
    fn later_lines_start_from_the_last_group() {
        let Format([first, later]) = &formats(b"(1P,3X,2(E9.2))").unwrap()[0];
        assert_eq!((first[0].start, later[0].start, later[0].scale), (3, 0, 1));
    }
}
