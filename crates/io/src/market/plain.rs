//! The portable fast path for entry lines: word by word, and only what is well-formed.

use super::scan::Batch;
use crate::text::decimal;

/// Reads the first line into `batch` if it is a well-formed entry, and returns the rest.
#[inline(always)]
pub(super) fn read_line<'a, const INDICES: usize, const NUMBERS: usize>(
    line: &'a [u8],
    limits: [u64; 2],
    batch: &mut Batch,
) -> Option<&'a [u8]> {
    let (mut indices, mut numbers) = ([0; INDICES], [0.0; NUMBERS]);
    let (mut rest, mut pointed) = (skip_blanks(line)?, false);
    for axis in 0..INDICES {
        if axis > 0 {
            rest = skip_separator(rest)?;
        }
        let (index, len) = decimal::integer(rest.first_chunk()?)?;
        if index.wrapping_sub(1) >= limits[axis] {
            return None;
        }
        (indices[axis], rest) = (index as u32 - 1, &rest[len..]);
    }
    for (part, number) in numbers.iter_mut().enumerate() {
        if INDICES + part > 0 {
            rest = skip_separator(rest)?;
        }
        let found = decimal::leading(rest)?;
        pointed |= found.has_point;
        (*number, rest) = (found.value, &rest[found.len..]);
    }
    let next = match rest {
        [b'\n', next @ ..] | [b'\r', b'\n', next @ ..] => next,
        _ => match skip_blanks(rest)? {
            [b'\r', b'\n', next @ ..] | [b'\n' | b'\r', next @ ..] => next,
            _ => return None,
        },
    };
    batch.push(&indices, &numbers);
    batch.has_points |= pointed;
    Some(next)
}

#[inline(always)]
fn skip_separator(text: &[u8]) -> Option<&[u8]> {
    match text {
        [b' ' | b'\t', rest @ ..] => skip_blanks(rest),
        _ => None,
    }
}

#[inline(always)]
fn skip_blanks(mut text: &[u8]) -> Option<&[u8]> {
    const SPACES: u64 = u64::from_le_bytes([b' '; 8]);
    while *text.first()? <= b' ' {
        let spaces = (u64::from_le_bytes(*text.first_chunk()?) ^ SPACES).trailing_zeros() / 8;
        match text[0] {
            b' ' => text = &text[spaces as usize..],
            b'\t' => text = &text[1..],
            _ => break,
        }
    }
    Some(text)
}
