//! Writes the IJ text of a single rank.

use std::io::{self, Write};

use sparsum_matrix::{Csr, Dense, Scalar};

use crate::text::write::{JOB_ENTRIES, push_parts, push_whole, write_entries, write_ranges};

pub(crate) fn sparse<T: Scalar>(out: &mut dyn Write, a: &Csr<T>) -> io::Result<()> {
    writeln!(out, "0 {} 0 {}", a.rows() as i64 - 1, a.cols() as i64 - 1)?;
    write_entries(out, a, (0, b' '), |text, value| push_parts(text, value, b" , "))
}

pub(crate) fn vector<T: Scalar>(out: &mut dyn Write, a: &Dense<T>) -> io::Result<()> {
    writeln!(out, "0 {}", a.rows() as i64 - 1)?;
    write_ranges(out, a.rows(), JOB_ENTRIES, |rows, text| {
        for row in rows.clone() {
            push_whole(text, row);
            text.push(b' ');
            push_parts(text, a.values()[row], b" , ");
            text.push(b'\n');
        }
    })
}
