//! numpy's `.npy` and `.npz`, and scipy's sparse matrices in the latter.

mod array;
mod sparse;
pub(crate) mod write;

use std::io::{self, Read};

use zip::ZipArchive;

use crate::error::{Error, Result};
use crate::whole::{Reader, Whole};
use crate::{Loaded, objects};
use array::Array;

/// Deflate packs no more than this many bytes into one.
pub(crate) const MOST_DEFLATED: u64 = 1032;

pub(crate) fn is_npy(head: &[u8]) -> bool {
    head.starts_with(b"\x93NUMPY")
}

pub(crate) fn is_zip(head: &[u8]) -> bool {
    head.starts_with(b"PK\x03\x04")
}

pub(crate) fn read_npy(whole: &Whole) -> Result<Loaded> {
    let (len, mut warnings) = (whole.bytes().len(), Vec::new());
    let mut reader = whole.reader(0..len);
    let matrix = Array::open(&mut reader, len as u64)?.into_matrix(&mut warnings)?;
    if reader.read(&mut [0])? > 0 {
        warnings.push(crate::Warning::new(None, "more follows the array, and is left out"));
    }
    Ok(Loaded::new(matrix, warnings).in_format("numpy array"))
}

pub(crate) fn read_npz(whole: &Whole) -> Result<Loaded> {
    let archive = Archive(
        ZipArchive::new(whole.reader(0..whole.bytes().len())).map_err(damaged)?,
        whole.bytes().len(),
    );
    let names = archive
        .0
        .file_names()
        .flatten()
        .filter_map(|name| name.strip_suffix(".npy").map(str::to_owned));
    let names: Vec<String> = names.collect();
    if names.is_empty() {
        return Err(Error::invalid(
            "this zip archive holds no numpy arrays: unpack the file that you want",
        ));
    }
    if sparse::is_sparse(&archive) && whole.options.object.is_none() {
        return sparse::read(&archive, &names);
    }
    // Arrays of text or of more dimensions are passed over, unless nothing else is there.
    let shapes: Vec<_> =
        names.iter().map(|name| archive.with(name, |array| array.shape())).collect();
    if let [Err(error), ..] = &shapes[..]
        && shapes.iter().all(Result::is_err)
    {
        return Err(error.clone());
    }
    let objects: Vec<_> = names
        .into_iter()
        .zip(shapes)
        .filter_map(|(name, shape)| Some((name, shape.ok()?)))
        .collect();
    let load = |at: usize, warnings: &mut _| {
        archive.read(&objects[at].0, |array| array.into_matrix(warnings))
    };
    Ok(objects::choose(objects.clone(), whole.options, load)?.in_format("numpy archive"))
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::invalid(format!("damaged .npz file: {cause}"))
}

/// With its length. Each use has a reader of its own, so that arrays can be unpacked side by side.
struct Archive<'a>(ZipArchive<Reader<'a>>, usize);

impl Archive<'_> {
    fn has(&self, name: &str) -> bool {
        self.0.index_for_name(&format!("{name}.npy")).is_some()
    }

    fn with_member<V>(
        &self,
        name: &str,
        take: impl FnOnce(&mut dyn Read, u64) -> Result<V>,
    ) -> Result<V> {
        let mut archive = self.0.clone();
        let mut member = archive
            .by_name(&format!("{name}.npy"))
            .map_err(|error| damaged(format!("`{name}`: {error}")))?;
        let size = member.size().min(member.compressed_size().min(self.1 as u64) * MOST_DEFLATED);
        take(&mut member, size)
    }

    /// Looks at the start of an array.
    fn with<V>(&self, name: &str, look: impl FnOnce(Array) -> Result<V>) -> Result<V> {
        self.with_member(name, |member, size| look(Array::open(member, size)?))
    }

    /// Reads an array, and then its checksum.
    fn read<V>(&self, name: &str, read: impl FnOnce(Array) -> Result<V>) -> Result<V> {
        self.with_member(name, |member, size| {
            let found = read(Array::open(member, size)?)?;
            match io::copy(&mut member.take(1 << 20), &mut io::sink()).map_err(damaged)? {
                0 => Ok(found),
                _ => Err(damaged(format!("`{name}` is longer than it says"))),
            }
        })
    }
}
