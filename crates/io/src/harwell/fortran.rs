//! The lines that a Fortran format describes.

use super::descriptor::{Field, Format};
use crate::error::{Error, Result};
use crate::text::lines::Text;
use crate::text::number;

impl Format {
    /// Hands `count` fields to `take`, each with its descriptor and its line. `what` names them in messages.
    pub fn read(
        &self,
        text: &mut Text,
        count: usize,
        what: &str,
        mut take: impl FnMut(&[u8], Field, u64) -> Result<()>,
    ) -> Result<()> {
        let (mut done, mut squeezed) = (0, Vec::new());
        while done < count {
            let number = text.line_number();
            let Some(line) = text.peek_line()? else {
                let cause = format!("the file ends after {done} of the {count} {what}");
                return Err(Error::at(number - 1, cause));
            };
            let fields = &self.0[usize::from(done > 0)];
            let wanted = fields.len().min(count - done);
            // Some writers miscount their widths, and others let full fields touch.
            let mut words = line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
            let is_cut_short = |word: &[u8]| matches!(word, [.., b'E' | b'D' | b'e' | b'd']);
            if words.clone().count() == wanted && !words.clone().any(is_cut_short) {
                words.zip(fields).try_for_each(|(word, &field)| take(word, field, number))?;
                done += wanted;
            } else if words.next().is_some() {
                for &field in &fields[..wanted] {
                    let rest = line.get(field.start..).unwrap_or_default();
                    squeezed.clear();
                    squeezed.extend_from_slice(rest[..field.width.min(rest.len())].trim_ascii());
                    mend_exponent(&mut squeezed);
                    if squeezed.is_empty() {
                        let cause = format!("the line has fewer than the {wanted} {what} expected");
                        return Err(Error::at(number, cause));
                    }
                    take(&squeezed, field, number)?;
                }
                done += wanted;
            }
            text.skip_line();
        }
        Ok(())
    }
}

impl Field {
    /// Whether Fortran would put a decimal point into this field where other readers do not.
    pub fn implies_point(self, field: &[u8]) -> bool {
        self.decimals > 0
            && !field.contains(&b'.')
            && field.iter().any(|b| matches!(b, b'1'..=b'9'))
    }

    /// Whether a scale factor is in force, and no exponent overrides it.
    fn is_scaled(self, field: &[u8]) -> bool {
        let is_mark = |byte: &u8| byte.is_ascii_alphabetic() || matches!(byte, b'+' | b'-');
        self.scale != 0 && !field.iter().skip(1).any(is_mark)
    }

    /// Whether Fortran would scale this field in reading, though it did not in writing: so it is under `G`.
    pub fn is_scaled_one_way(self, field: &[u8]) -> bool {
        self.letter == 'G'
            && self.is_scaled(field)
            && field.iter().any(|b| matches!(b, b'1'..=b'9'))
    }

    /// The value of a field. The error is the cause.
    pub fn value(self, field: &[u8]) -> Result<f64, String> {
        let written = number::value(field)?;
        if !self.is_scaled(field) || self.letter == 'G' {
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
    use super::super::descriptor::formats;

    #[test]
    fn a_scale_factor_applies_only_without_an_exponent() {
        let format = formats(b"(1P4F10.3)").unwrap()[0].0[0][0];
        assert_eq!(format.value(b"-25.0"), Ok(-2.5));
        assert_eq!(format.value(b"-2.5D+01"), Ok(-25.0));
    }
}
