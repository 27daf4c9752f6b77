//! Fortran formats such as `(16I5)` and `(1P,3D24.15)`, and the lines that they describe.

use nom::character::complete::{char, i32 as signed, one_of, u16 as count};
use nom::combinator::opt;
use nom::multi::many0_count;
use nom::sequence::{preceded, terminated};
use nom::{IResult, Parser};

use crate::error::{Error, Result, quoted};
use crate::text::lines::Text;
use crate::text::number;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Format {
    per_line: usize,
    width: usize,
    /// The digits that follow a decimal point which is not written.
    decimals: u16,
    /// `kP`: a value without an exponent is 10^k times too large.
    scale: i32,
}

fn descriptor(text: &[u8]) -> IResult<&[u8], Format> {
    let scale = opt(terminated(signed, (char('P'), opt(char(',')))));
    let repeat =
        (opt(count), many0_count(char('(')), opt(terminated(signed, (char('P'), opt(char(','))))));
    let letter = (one_of("IEDFG"), opt(one_of("SN")));
    let decimals = terminated(opt(preceded(char('.'), count)), opt((char('E'), count)));
    (char('('), scale, repeat, letter, count, decimals, char(')'))
        .map(|(_, outer, (per_line, _, inner), (letter, _), width, decimals, _)| Format {
            per_line: per_line.unwrap_or(1).into(),
            width: width.into(),
            decimals: decimals.filter(|_| letter != 'I').unwrap_or(0),
            scale: outer.or(inner).unwrap_or(0),
        })
        .parse(text)
}

/// The formats on a line, each in its own brackets. The error is the cause.
pub(super) fn formats(line: &[u8]) -> Result<Vec<Format>, String> {
    let text: Vec<u8> = line
        .iter()
        .filter(|byte| !byte.is_ascii_whitespace())
        .map(u8::to_ascii_uppercase)
        .collect();
    let (mut rest, mut formats) = (&text[..], Vec::new());
    while rest.starts_with(b"(") {
        let parsed = descriptor(rest).ok().filter(|(_, format)| format.per_line * format.width > 0);
        let (after, format) = parsed
            .ok_or_else(|| format!("the Fortran format {} is not understood", quoted(rest)))?;
        formats.push(format);
        rest = &after[after.iter().take_while(|&&byte| byte == b')').count()..];
    }
    Ok(formats)
}

impl Format {
    /// Hands `count` fields to `take`, each with its line. `what` names them in messages.
    pub fn read(
        self,
        text: &mut Text,
        count: usize,
        what: &str,
        mut take: impl FnMut(&[u8], u64) -> Result<()>,
    ) -> Result<()> {
        let (mut done, mut squeezed) = (0, Vec::new());
        while done < count {
            let number = text.line_number();
            let Some(line) = text.peek_line()? else {
                let cause = format!("the file ends after {done} of the {count} {what}");
                return Err(Error::at(number - 1, cause));
            };
            let wanted = self.per_line.min(count - done);
            // Some writers miscount their widths, and others let full fields touch.
            let mut words = line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
            let is_cut_short = |word: &[u8]| matches!(word, [.., b'E' | b'D' | b'e' | b'd']);
            if words.clone().count() == wanted && !words.clone().any(is_cut_short) {
                words.try_for_each(|word| take(word, number))?;
                done += wanted;
            } else if words.next().is_some() {
                let mut fields = line.chunks(self.width);
                for _ in 0..wanted {
                    squeezed.clear();
                    squeezed.extend_from_slice(fields.next().unwrap_or_default().trim_ascii());
                    mend_exponent(&mut squeezed);
                    if squeezed.is_empty() {
                        let cause = format!("the line has fewer than the {wanted} {what} expected");
                        return Err(Error::at(number, cause));
                    }
                    take(&squeezed, number)?;
                }
                done += wanted;
            }
            text.skip_line();
        }
        Ok(())
    }

    /// Whether Fortran would put a decimal point into this field where other readers do not.
    pub fn implies_point(self, field: &[u8]) -> bool {
        self.decimals > 0
            && !field.contains(&b'.')
            && field.iter().any(|b| matches!(b, b'1'..=b'9'))
    }

    /// The value of a field. The error is the cause.
    pub fn value(self, field: &[u8]) -> Result<f64, String> {
        let is_mark = |byte: &u8| byte.is_ascii_alphabetic() || matches!(byte, b'+' | b'-');
        let written = number::value(field)?;
        if self.scale == 0 || field.iter().skip(1).any(is_mark) {
            return Ok(written);
        }
        number::value(&[field, format!("e{}", -i64::from(self.scale)).as_bytes()].concat())
    }
}

/// Old compilers wrote `1.0E 02` for `1.0E+02`.
fn mend_exponent(field: &mut [u8]) {
    if let [.., b'E' | b'D' | b'e' | b'd', sign @ b' ', _, _] = field {
        *sign = b'+';
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn descriptors_give_count_width_and_scale() {
        let line = b"(16I5)  (1P3D24.15) (1p, 4e20.12E3)(3(1PE25.16)) (ES26.18) (10F8.2)";
        let found: Vec<_> =
            formats(line).unwrap().iter().map(|f| (f.per_line, f.width, f.scale)).collect();
        assert_eq!(found, [(16, 5, 0), (3, 24, 1), (4, 20, 1), (3, 25, 1), (1, 26, 0), (10, 8, 0)]);
        assert!(formats(b"(0I5)").is_err());
    }

    #[test]
    fn a_scale_factor_applies_only_without_an_exponent() {
        let format = formats(b"(1P4F10.3)").unwrap()[0];
        assert_eq!(format.value(b"-25.0"), Ok(-2.5));
        assert_eq!(format.value(b"-2.5D+01"), Ok(-25.0));
    }
}
