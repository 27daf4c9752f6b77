//! From a path to the reader of its format, by content alone.

use std::io::Read;
use std::path::Path;

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::binary::Watcher;
use crate::compression::Compression;
use crate::error::{Error, Result};
use crate::options::ReadOptions;
use crate::source::{Input, Source};
use crate::text::lines::Text;
use crate::{Loaded, archive, binary, harwell, market, petsc};

/// Compression and archives may nest this deep; a file can be made that unpacks to itself.
const MOST_LAYERS: usize = 4;

/// Reads a matrix in any format, compressed or not. The path `-` is standard input.
///
/// A regular file is mapped, so it must not change meanwhile: truncating it raises `SIGBUS`.
pub fn read(path: &Path, options: &ReadOptions) -> Result<Loaded> {
    let (input, name) = open(path)?;
    read_input(input, &name, options, None)
}

/// The same. While a sparse matrix comes from a regular binary file, the calling thread offers its
/// finished parts to `watcher`.
pub fn read_watched(
    path: &Path,
    options: &ReadOptions,
    watcher: &mut Watcher<'_>,
) -> Result<Loaded> {
    let (input, name) = open(path)?;
    read_input(input, &name, options, Some(watcher))
}

/// What messages call an input: its path, or `<stdin>`.
pub fn input_name(path: &Path) -> String {
    if path == Path::new("-") { "<stdin>".into() } else { path.display().to_string() }
}

/// The input, and its name in messages.
pub(crate) fn open(path: &Path) -> Result<(Input, String)> {
    let name = input_name(path);
    match Input::open(path) {
        Ok(input) => Ok((input, name)),
        Err(error) => Err(Error::from(error).in_file(&name)),
    }
}

pub(crate) fn read_input(
    input: Input,
    name: &str,
    options: &ReadOptions,
    watcher: Option<&mut Watcher<'_>>,
) -> Result<Loaded> {
    let input = input.making_room();
    let loaded =
        input.source(options).peek().and_then(|(head, source)| match Format::detect(&head) {
            Format::Binary => binary::read(source, options, watcher),
            _ => read_source(source, name, 0, options),
        });
    let mut loaded = loaded.map_err(|e| e.in_file(name))?;
    options.judge(&mut loaded.warnings, name)?;
    Ok(loaded)
}

/// Reads what lies under `layers` of compression, archive or encoding.
pub(crate) fn read_source<'a>(
    source: Source<'a>,
    name: &str,
    layers: usize,
    options: &'a ReadOptions,
) -> Result<Loaded> {
    if layers > MOST_LAYERS {
        return Err(Error::invalid("too many layers of compression and archives"));
    }
    let (head, source) = source.peek()?;
    let unwrapped = |reader: &mut dyn Read, wrapper| {
        read_source(Source::Stream(Box::new(reader)), name, layers + 1, options)
            .map(|loaded| loaded.wrapped_in(wrapper))
    };
    match Format::detect(&head) {
        Format::Tar => archive::read(source.into_reader(options), name, &|member, name| {
            read_source(member, name, layers + 1, options)
        }),
        Format::Binary => binary::read(source, options, None),
        Format::Petsc => petsc::read(source, options),
        Format::Compressed(kind) => {
            let mut decoder = kind.decoder(source.into_reader(options))?;
            unwrapped(&mut decoder, kind.name()).map_err(|fault| kind.true_cause(decoder, fault))
        }
        Format::Utf16(encoding) => {
            let mut builder = DecodeReaderBytesBuilder::new();
            builder.encoding(Some(encoding)).strip_bom(true);
            unwrapped(&mut builder.build(source.into_reader(options)), "UTF-16")
        }
        Format::HarwellBoeing => harwell::read(Text::new(source, options)),
        Format::Market => market::read(Text::new(source, options)),
        Format::Foreign(what) => Err(Error::invalid(what)),
    }
}

#[derive(Debug, PartialEq)]
pub(crate) enum Format {
    Tar,
    Binary,
    Petsc,
    Compressed(Compression),
    Utf16(&'static Encoding),
    HarwellBoeing,
    Market,
    /// Not ours, with the reason to give.
    Foreign(&'static str),
}

impl Format {
    pub fn detect(head: &[u8]) -> Self {
        // The binary layout has no magic number, and its row count can spell anyone else's.
        if archive::is_tar(head) {
            return Self::Tar;
        } else if binary::is_binary(head) {
            return Self::Binary;
        } else if petsc::is_petsc(head) {
            return Self::Petsc;
        } else if let Some(compression) = Compression::detect(head) {
            return Self::Compressed(compression);
        }
        match head {
            [] => Self::Foreign("the file is empty"),
            [0xff, 0xfe, 0, 0, ..] => Self::Foreign("UTF-32 text is not read: save it as UTF-8"),
            [0xff, 0xfe, ..] | [1..128, 0, 1..128, 0, ..] => Self::Utf16(UTF_16LE),
            [0xfe, 0xff, ..] | [0, 1..128, 0, 1..128, ..] => Self::Utf16(UTF_16BE),
            [b'P', b'K', 3, 4, ..] => Self::Foreign(
                "a zip or .npz archive is not read: unpack it, or save the matrix as MatrixMarket",
            ),
            [0x89, b'H', b'D', b'F', ..]
            | [b'M', b'A', b'T', b'L', b'A', b'B', b' ', _, b'.', ..]
                if head.contains(&0) =>
            {
                Self::Foreign("MATLAB and HDF5 files are not read: save the matrix as MatrixMarket")
            }
            _ if head.iter().take(16).any(|&byte| byte == 0) => {
                Self::Foreign("a damaged binary file, or a format that is not known")
            }
            _ if harwell::is_harwell_boeing(head) => Self::HarwellBoeing,
            _ => Self::Market,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn row_counts_that_spell_a_magic_number_are_still_binary() {
        for rows in [0x0008_8b1f_u64, 0xfeff, 0xfffe, 0x3168_5a42, 0x2525, 0x00bf_bbef] {
            let head: Vec<u8> = [rows, 0, 3].iter().flat_map(|word| word.to_le_bytes()).collect();
            assert_eq!(Format::detect(&head), Format::Binary, "{rows} rows");
        }
    }
}
