//! Writes CSV.

use std::io::{self, Write};

use sparsum_matrix::{Csr, Dense, Scalar};

use crate::text::write::{JOB_ENTRIES, push_double, push_parts, write_entries, write_ranges};

/// An entry to a line, with indices from 1. A zero in the last corner keeps the size where no entry does.
pub(crate) fn sparse<T: Scalar>(out: &mut dyn Write, a: &Csr<T>) -> io::Result<()> {
    let (names, zero) =
        if T::IS_COMPLEX { ("real,imaginary", "0.0,0.0") } else { ("value", "0.0") };
    writeln!(out, "row,column,{names}")?;
    write_entries(out, a, (1, b','), |text, value| push_parts(text, value, b","))?;
    let is_sized = !a.span(a.rows() - 1).is_empty() && a.columns().contains(&(a.cols() as u32 - 1));
    if is_sized { Ok(()) } else { writeln!(out, "{},{},{zero}", a.rows(), a.cols()) }
}

/// A row to a line. A complex value is `1.5-2.0j`, which numpy and Octave read.
pub(crate) fn dense<T: Scalar>(out: &mut dyn Write, a: &Dense<T>) -> io::Result<()> {
    write_ranges(out, a.values().len(), JOB_ENTRIES, |places, text| {
        for (place, value) in places.clone().zip(&a.values()[places.clone()]) {
            push_double(text, value.re());
            if T::IS_COMPLEX {
                text.extend(value.im().is_sign_positive().then_some(b'+'));
                push_double(text, value.im());
                text.push(b'j');
            }
            text.push(if (place + 1).is_multiple_of(a.cols()) { b'\n' } else { b',' });
        }
    })
}
