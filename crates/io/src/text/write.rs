//! Text that is formatted on all threads, with the fewest digits that keep every bit.

use std::io::{self, Write};
use std::ops::Range;

use sparsum_matrix::{Csr, Scalar};

use crate::pipeline;

/// The entries in a job: their text stays in a core's own cache.
pub(crate) const JOB_ENTRIES: usize = 1 << 13;

/// Writes the text of each job in turn, until `fill` gives `false`.
pub(crate) fn write_jobs<J: Default + Send>(
    out: &mut dyn Write,
    mut fill: impl FnMut(&mut J) -> io::Result<bool>,
    format: impl Fn(&J, &mut Vec<u8>) + Sync,
) -> io::Result<()> {
    pipeline::run(
        |(job, _): &mut (J, Vec<u8>)| fill(job),
        |(job, text)| {
            text.clear();
            format(job, text);
        },
        |(_, text)| out.write_all(text),
    )
}

/// The same for `count` items, `step` to a job.
pub(crate) fn write_ranges(
    out: &mut dyn Write,
    count: usize,
    step: usize,
    format: impl Fn(&Range<usize>, &mut Vec<u8>) + Sync,
) -> io::Result<()> {
    let mut next = 0;
    let fill = |items: &mut Range<usize>| {
        *items = next..count.min(next + step);
        next = items.end;
        Ok(items.start < next)
    };
    write_jobs(out, fill, format)
}

/// Writes a line for each entry: its indices from `base` with `separator` after each, and what `value` makes of it.
pub(crate) fn write_entries<T: Scalar>(
    out: &mut dyn Write,
    a: &Csr<T>,
    (base, separator): (usize, u8),
    value: impl Fn(&mut Vec<u8>, T) + Sync,
) -> io::Result<()> {
    write_ranges(out, a.entries(), JOB_ENTRIES, |entries, text| {
        let mut row = a.offsets().partition_point(|&offset| offset <= entries.start) - 1;
        for entry in entries.clone() {
            while a.offsets()[row + 1] <= entry {
                row += 1;
            }
            for index in [row, a.columns()[entry] as usize] {
                push_whole(text, index + base);
                text.push(separator);
            }
            value(text, a.values()[entry]);
            text.push(b'\n');
        }
    })
}

#[inline(always)]
pub(crate) fn push_whole(text: &mut Vec<u8>, number: usize) {
    text.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
}

/// The real part, and after `joint` any imaginary one.
#[inline(always)]
pub(crate) fn push_parts<T: Scalar>(text: &mut Vec<u8>, value: T, joint: &[u8]) {
    push_double(text, value.re());
    if T::IS_COMPLEX {
        text.extend_from_slice(joint);
        push_double(text, value.im());
    }
}

#[inline(always)]
pub(crate) fn push_double(text: &mut Vec<u8>, value: f64) {
    if value.is_finite() {
        text.extend_from_slice(zmij::Buffer::new().format_finite(value).as_bytes());
    } else {
        text.extend(value.is_sign_negative().then_some(b'-'));
        text.extend_from_slice(if value.is_nan() { b"nan" } else { b"inf" });
    }
}
