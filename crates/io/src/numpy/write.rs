//! Writes `.npy`, and `.npz` without compression, which would take many times as long.

use std::io::{self, Write};

use npyz::{DType, WriteOptions, WriterBuilder};
use sparsum_matrix::{Csr, Dense, Scalar};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use crate::raw::{write_all, write_slice};

fn header(out: &mut dyn Write, dtype: &str, sides: &[usize]) -> io::Result<()> {
    let dtype = DType::new_scalar(dtype.parse().expect("one of numpy's types"));
    let sides: Vec<u64> = sides.iter().map(|&side| side as u64).collect();
    WriteOptions::new_header_only()
        .dtype(dtype)
        .shape(&sides)
        .writer(out)
        .write_header_only()
        .map(drop)
}

fn values<T: Scalar>(out: &mut dyn Write, sides: &[usize], values: &[T]) -> io::Result<()> {
    header(out, if T::IS_COMPLEX { "<c16" } else { "<f8" }, sides)?;
    write_slice(out, values)
}

/// A single column gets one dimension.
pub(crate) fn npy<T: Scalar>(out: &mut dyn Write, a: &Dense<T>) -> io::Result<()> {
    values(out, &[a.rows(), a.cols()][..if a.cols() == 1 { 1 } else { 2 }], a.values())
}

type Member<'a> = (&'a str, &'a dyn Fn(&mut dyn Write) -> io::Result<()>);

fn archive(out: &mut dyn Write, members: &[Member]) -> io::Result<()> {
    let mut zip = ZipWriter::new_stream(out);
    let options =
        SimpleFileOptions::default().compression_method(CompressionMethod::Stored).large_file(true);
    for (name, write) in members {
        zip.start_file(format!("{name}.npy"), options)?;
        write(&mut zip)?;
    }
    Ok(zip.finish().map(drop)?)
}

pub(crate) fn dense<T: Scalar>(out: &mut dyn Write, a: &Dense<T>, name: &str) -> io::Result<()> {
    archive(out, &[(name, &|out| npy(out, a))])
}

pub(crate) fn sparse<T: Scalar>(out: &mut dyn Write, a: &Csr<T>) -> io::Result<()> {
    let indices = |out: &mut dyn Write| {
        header(out, "<i4", &[a.entries()]).and_then(|()| write_slice(out, a.columns()))
    };
    let offsets = |out: &mut dyn Write| match i32::try_from(a.entries()) {
        Ok(_) => header(out, "<i4", &[a.rows() + 1])
            .and_then(|()| write_all(out, a.offsets().iter().map(|&at| at as i32))),
        Err(_) => header(out, "<i8", &[a.rows() + 1]).and_then(|()| write_slice(out, a.offsets())),
    };
    archive(
        out,
        &[
            ("indices", &indices),
            ("indptr", &offsets),
            ("format", &|out| header(out, "|S3", &[]).and_then(|()| out.write_all(b"csr"))),
            ("shape", &|out| {
                header(out, "<i8", &[2]).and_then(|()| write_slice(out, &[a.rows(), a.cols()]))
            }),
            ("data", &|out| values(out, &[a.entries()], a.values())),
        ],
    )
}
