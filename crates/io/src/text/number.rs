//! Numbers in every spelling that files use. Common spellings rarely get here: see `decimal`.

use sparsum_matrix::MAX_DIMENSION;

use crate::error::quoted;

/// The warning for values that are read, but that no solver can use.
pub(crate) const NOT_FINITE: &str = "some values are NaN or infinite";

/// The warning for decimal commas, and the fault of a file that has points too.
pub(crate) const COMMAS: &str = "commas in values are read as decimal points";
pub(crate) const MIXED_MARKS: &str =
    "this value has a comma and others have a point, so the comma is ambiguous";

/// A value, with C's, Fortran's or a decimal comma's spelling. The error is the cause.
pub(crate) fn value(word: &[u8]) -> Result<f64, String> {
    let parsed = fast_float2::parse::<f64, _>(word).ok().or_else(|| respelled(word));
    match parsed {
        Some(value) if value.is_infinite() && word.iter().any(u8::is_ascii_digit) => {
            Err(format!("the value {} is too large for a double", quoted(word)))
        }
        Some(value) => Ok(value),
        None => not_finite(word).ok_or_else(|| format!("{} is not a number", quoted(word))),
    }
}

/// Reads `1,5`, `1.5D+03`, and `1.5-300`, where Fortran drops the letter to fit three digits.
fn respelled(word: &[u8]) -> Option<f64> {
    let mut plain = Vec::with_capacity(word.len() + 1);
    for (at, &byte) in word.iter().enumerate() {
        let letter_dropped = matches!(byte, b'+' | b'-')
            && word.len() - at == 4
            && word[..at].contains(&b'.')
            && !word[at - 1].is_ascii_alphabetic();
        if letter_dropped {
            plain.push(b'e');
        }
        plain.push(match byte {
            b',' => b'.',
            b'd' | b'D' | b'q' | b'Q' => b'e',
            _ => byte,
        });
    }
    fast_float2::parse(plain).ok()
}

/// Reads `nan(ind)`, `1.#INF` and the like, from Microsoft's C library.
fn not_finite(word: &[u8]) -> Option<f64> {
    let word = word.to_ascii_lowercase();
    let unsigned = word.strip_prefix(b"-").unwrap_or(&word);
    let starts = |prefix: &str| unsigned.starts_with(prefix.as_bytes());
    if starts("1.#inf") {
        return Some(if unsigned.len() < word.len() { f64::NEG_INFINITY } else { f64::INFINITY });
    }
    ["nan(", "1.#ind", "1.#qnan", "1.#snan"].into_iter().any(starts).then_some(f64::NAN)
}

/// A value, and its imaginary part if it is spelled as in `1.5-2j`, `(1.5-2i)` or `2j`.
pub(crate) fn complex(word: &[u8]) -> Result<(f64, Option<f64>), String> {
    let bare = word.strip_prefix(b"(").and_then(|rest| rest.strip_suffix(b")")).unwrap_or(word);
    let Some(parts) = bare.strip_suffix(b"j").or_else(|| bare.strip_suffix(b"i")) else {
        return value(word).map(|re| (re, None));
    };
    let is_joint = |pair: &[u8]| matches!(pair, [before, b'+' | b'-'] if !b"eE+".contains(before));
    let (re, im) = match parts.windows(2).rposition(is_joint) {
        // numpy writes `1+-2j`.
        Some(at) => (
            value(&parts[..=at]),
            value(parts[at + 1..].strip_prefix(b"+").unwrap_or(&parts[at + 1..])),
        ),
        None => (Ok(0.0), value(parts)),
    };
    re.and_then(|re| Ok((re, Some(im?)))).map_err(|_| format!("{} is not a number", quoted(word)))
}

/// Digits alone, saturating at the largest `u64`.
pub(crate) fn digits(word: &[u8]) -> Option<u64> {
    let append = |sum: u64, byte: &u8| {
        let digit = byte.is_ascii_digit().then(|| u64::from(byte - b'0'))?;
        Some(sum.saturating_mul(10).saturating_add(digit))
    };
    word.iter().try_fold(0, append).filter(|_| !word.is_empty())
}

/// A whole number that is not negative, perhaps written as a float.
pub(crate) fn whole(word: &[u8]) -> Option<u64> {
    digits(word).or_else(|| {
        // `1,000` is more likely a thousand than one.
        let value = value(word).ok().filter(|_| !is_grouped(word))?;
        (value >= 0.0 && value == (value as u64) as f64).then_some(value as u64)
    })
}

/// Whether a comma may be there to group thousands.
pub(crate) fn is_grouped(word: &[u8]) -> bool {
    matches!(word, [.., b',', _, _, b'0'..=b'9'])
}

/// A number of rows or columns. The error is the cause.
pub(crate) fn dimension(size: u64) -> Result<usize, String> {
    match usize::try_from(size) {
        Ok(size) if size <= MAX_DIMENSION => Ok(size),
        _ => Err(format!("the matrix has more rows or columns than the limit of {MAX_DIMENSION}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn foreign_spellings_are_read() {
        for (word, right) in [
            ("+.5", 0.5),
            ("5.", 5.0),
            ("0.15D+01", 1.5),
            ("1.0-300", 1e-300),
            ("-2.5+101", -2.5e101),
            ("-1,5e2", -150.0),
            ("1e-999", 0.0),
            ("-1.#INF00", f64::NEG_INFINITY),
        ] {
            assert_eq!(value(word.as_bytes()), Ok(right), "{word}");
        }
        assert!(value(b"-nan(ind)").unwrap().is_nan());
    }

    #[test]
    fn near_numbers_are_refused() {
        for word in ["", "-", ".", "1e", "1-2", "1.5-2", "1,234.5", "0x10", "1.0f", "1e999", "***"]
        {
            assert!(value(word.as_bytes()).is_err(), "{word}");
        }
        assert_eq!(whole(b"1.2000e+01"), Some(12));
        for word in ["1.5", "-1", "nan", "inf", "1,000"] {
            assert_eq!(whole(word.as_bytes()), None, "{word}");
        }
    }
}
