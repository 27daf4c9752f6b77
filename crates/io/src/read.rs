//! From a path to the reader of its format, by content alone.

use std::io::Read;
use std::path::Path;

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::assemble::settle_triangle;
use crate::binary::Watcher;
use crate::compression::Compression;
use crate::error::{Error, Result};
use crate::options::ReadOptions;
use crate::source::{Input, Source};
use crate::text::lines::Text;
use crate::whole::Whole;
use crate::{
    Loaded, archive, binary, ginkgo, harwell, hypre, market, matlab, numpy, octave, petsc, table,
};

/// Compression and archives may nest this deep; a file can be made that unpacks to itself.
const MOST_LAYERS: usize = 4;

/// Reads a matrix in any format, compressed or not. The path `-` is standard input.
///
/// A regular file is mapped, so it must not change meanwhile: truncating it raises `SIGBUS`.
pub fn read(path: &Path, options: &ReadOptions) -> Result<Loaded> {
    read_path(path, options, None)
}

/// The same. While a sparse matrix comes from a regular binary file, the calling thread offers its
/// finished parts to `watcher`.
pub fn read_watched(
    path: &Path,
    options: &ReadOptions,
    watcher: &mut Watcher<'_>,
) -> Result<Loaded> {
    read_path(path, options, Some(watcher))
}

fn read_path(
    path: &Path,
    options: &ReadOptions,
    watcher: Option<&mut Watcher<'_>>,
) -> Result<Loaded> {
    let path = &hypre::first_rank_file(path).unwrap_or_else(|| path.into());
    read_input(open(path)?.0, path, options, watcher)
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
    path: &Path,
    options: &ReadOptions,
    watcher: Option<&mut Watcher<'_>>,
) -> Result<Loaded> {
    let (input, name) = (input.making_room(), input_name(path));
    let read = || {
        let (head, source) = input.source(options).peek()?;
        let mut loaded = match Format::detect(&head) {
            Format::Binary if options.takes_binary_as_is() => {
                binary::read(source, options, watcher)?
            }
            _ => read_source(source, Place { name: &name, path: Some(path), layers: 0 }, options)?,
        };
        if let Some(object) = options.object.as_ref().filter(|_| loaded.objects.is_empty()) {
            return Err(Error::invalid(format!(
                "`{object}` cannot be picked, as the format has no names"
            )));
        }
        settle_triangle(&mut loaded, options.mirror).map(|()| loaded)
    };
    let mut loaded = read().map_err(|error| error.in_file(&name))?;
    options.judge(&mut loaded.warnings, &name)?;
    Ok(loaded)
}

/// Where a source comes from.
#[derive(Clone, Copy)]
struct Place<'a> {
    name: &'a str,
    /// Absent inside an archive.
    path: Option<&'a Path>,
    /// Those of compression, archive and encoding that lie around it.
    layers: usize,
}

/// Hands `read` what lies under any compression and encoding, and the layers so far. Their names go to `wrappers`.
pub(crate) fn unwrap<V>(
    source: Source,
    layers: usize,
    options: &ReadOptions,
    wrappers: &mut Vec<&'static str>,
    read: &mut dyn FnMut(Format, Source, usize) -> Result<V>,
) -> Result<V> {
    if layers > MOST_LAYERS {
        return Err(Error::invalid("too many layers of compression and archives"));
    }
    let (head, source) = source.peek()?;
    let mut inner = |reader: &mut dyn Read, wrapper| {
        unwrap(Source::Stream(Box::new(reader)), layers + 1, options, wrappers, read)
            .inspect(|_| wrappers.push(wrapper))
    };
    match Format::detect(&head) {
        Format::Compressed(kind) => {
            let mut decoder = kind.decoder(source.into_reader(options))?;
            inner(&mut decoder, kind.name()).map_err(|fault| kind.true_cause(decoder, fault))
        }
        Format::Utf16(encoding) => {
            let mut builder = DecodeReaderBytesBuilder::new();
            builder.encoding(Some(encoding)).strip_bom(true);
            inner(&mut builder.build(source.into_reader(options)), "UTF-16")
        }
        format => read(format, source, layers),
    }
}

fn read_source(source: Source, place: Place, options: &ReadOptions) -> Result<Loaded> {
    let mut wrappers = Vec::new();
    let read = &mut |format, source: Source, layers| {
        read_format(format, source, Place { layers, ..place }, options)
    };
    let loaded = unwrap(source, place.layers, options, &mut wrappers, read)?;
    Ok(wrappers.into_iter().fold(loaded, Loaded::wrapped_in))
}

fn read_format(
    format: Format,
    source: Source,
    place: Place,
    options: &ReadOptions,
) -> Result<Loaded> {
    let whole = |source| Whole::of(source, options);
    let declared = match format {
        Format::Tar => {
            let inner = &ReadOptions { object: None, ..options.clone() };
            return archive::read(
                source.into_reader(options),
                place.name,
                options,
                &|member, name| {
                    read_source(member, Place { name, path: None, layers: place.layers + 1 }, inner)
                },
            );
        }
        Format::Petsc => return petsc::binary::read(&whole(source)?),
        Format::Text => {
            let mut text = Text::new(source, options);
            match market::Lead::read(&mut text)? {
                lead if lead.has_banner() => market::read(text, lead, false),
                lead => return table::read(text, lead, place.path, options),
            }
        }
        Format::Binary => binary::read(source, options, None),
        Format::HarwellBoeing => harwell::read(Text::new(source, options)),
        Format::Hypre => hypre::read(hypre::Share::Binary(whole(source)?), place.path, options),
        Format::InWhole(read) => read(&whole(source)?),
        Format::Foreign(what) => Err(Error::invalid(what)),
        Format::Compressed(_) | Format::Utf16(_) => unreachable!("these have been unwrapped"),
    }?;
    options.format.map_or(Ok(()), |format| Err(format.misfit(&declared.format))).map(|()| declared)
}

pub(crate) enum Format {
    Tar,
    Binary,
    Petsc,
    Compressed(Compression),
    Utf16(&'static Encoding),
    HarwellBoeing,
    Hypre,
    /// One of those that need the whole file, with its reader.
    InWhole(fn(&Whole) -> Result<Loaded>),
    /// MatrixMarket, or text that declares nothing.
    Text,
    /// Not ours, with the reason to give.
    Foreign(&'static str),
}

impl Format {
    pub fn detect(head: &[u8]) -> Self {
        // The binary layout has no magic number, and its row count can spell anyone else's.
        if archive::is_tar(head) {
            return Self::Tar;
        } else if hypre::is_binary(head) {
            return Self::Hypre;
        } else if binary::is_binary(head) {
            return Self::Binary;
        } else if petsc::binary::is_binary(head) {
            return Self::Petsc;
        } else if let Some(compression) = Compression::detect(head) {
            return Self::Compressed(compression);
        }
        match head {
            [] => Self::Foreign("the file is empty"),
            [0xff, 0xfe, 0, 0, ..] => Self::Foreign("UTF-32 text is not read: save it as UTF-8"),
            [0xff, 0xfe, ..] | [1..128, 0, 1..128, 0, ..] => Self::Utf16(UTF_16LE),
            [0xfe, 0xff, ..] | [0, 1..128, 0, 1..128, ..] => Self::Utf16(UTF_16BE),
            _ if numpy::is_npy(head) => Self::InWhole(numpy::read_npy),
            _ if numpy::is_zip(head) => Self::InWhole(numpy::read_npz),
            _ if ginkgo::is_ginkgo(head) => Self::InWhole(ginkgo::read),
            _ if matlab::is_matlab(head) => Self::InWhole(matlab::read),
            _ if head.starts_with(b"\x89HDF") || head.starts_with(b"Octave-1-") => Self::Foreign(
                "HDF5 and Octave's own binary are not read: save the matrix with `save -v7`, or as MatrixMarket",
            ),
            _ if head.iter().take(16).any(|&byte| byte == 0) => {
                Self::Foreign("a damaged binary file, or a format that is not known")
            }
            _ if harwell::is_harwell_boeing(head) => Self::HarwellBoeing,
            _ if octave::is_text(head) => Self::InWhole(octave::read),
            _ if petsc::text::is_text(head) => Self::InWhole(petsc::text::read),
            _ => Self::Text,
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
            assert!(matches!(Format::detect(&head), Format::Binary), "{rows} rows");
        }
    }
}
