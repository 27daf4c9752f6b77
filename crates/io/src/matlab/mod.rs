//! MATLAB's `.mat` files of versions 5 to 7: tagged elements, each perhaps compressed on its own.

mod element;
mod variable;
pub(crate) mod write;

use std::io::{self, Read};
use std::ops::Range;

use crate::error::{Error, Result, Warning};
use crate::numpy::MOST_DEFLATED;
use crate::whole::Whole;
use crate::{Loaded, Matrix, Shape, objects};
use element::{COMPRESSED, Elements, MATRIX};
use variable::Wish;

const HEADER_BYTES: usize = 128;

pub(crate) fn is_matlab(head: &[u8]) -> bool {
    matches!(head.get(124..HEADER_BYTES), Some([0, 1 | 2, b'I', b'M'] | [1 | 2, 0, b'M', b'I']))
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::invalid(format!("damaged MATLAB file: {cause}"))
}

/// A variable at the top of the file.
struct Stored {
    bytes: Range<usize>,
    is_compressed: bool,
}

struct File<'a> {
    whole: &'a Whole<'a>,
    is_big_endian: bool,
}

pub(crate) fn read(whole: &Whole) -> Result<Loaded> {
    if whole.bytes()[124..126].contains(&2) {
        return Err(Error::invalid(
            "MATLAB's version 7.3 is HDF5, which is not read; in MATLAB: s = load('old.mat'); save('new.mat', '-struct', 's', '-v7')",
        ));
    }
    let file = File { whole, is_big_endian: whole.bytes()[126] == b'M' };
    let variables = file.variables()?;

    // A compressed struct must be unpacked to be listed, so its likely fields are kept on the way.
    let (mut objects, mut homes, mut kept) = (Vec::new(), Vec::new(), Vec::new());
    let is_likely =
        |name: &str| whole.options.object.is_none() && ["Problem.A", "Problem.b"].contains(&name);
    for stored in &variables {
        let mut list = |name: &str, shape: Shape| {
            objects.push((name.to_owned(), shape));
            homes.push(stored);
            is_likely(name)
        };
        kept.extend(file.walk(stored, &mut list)?);
    }
    let load = |at: usize, warnings: &mut Vec<Warning>| {
        let wanted = &objects[at].0;
        let found = match kept.iter().position(|found| found.0 == *wanted) {
            Some(at) => Some(kept.swap_remove(at)),
            None => file.walk(homes[at], &mut |name, _| name == wanted)?.pop(),
        };
        let (_, matrix, own) = found.expect("it has been listed");
        warnings.extend(own);
        Ok(matrix)
    };
    Ok(objects::choose(objects.clone(), whole.options, load)?.in_format("MATLAB"))
}

impl File<'_> {
    fn variables(&self) -> Result<Vec<Stored>> {
        let (mut variables, mut start, len) = (Vec::new(), HEADER_BYTES, self.whole.bytes().len());
        while start < len {
            let mut reader = self.whole.reader(start..len);
            let (kind, bytes) =
                Elements::new(&mut reader, (len - start) as u64, self.is_big_endian).tag()?;
            let end = len.min(start + 8 + bytes);
            match kind {
                COMPRESSED => variables.push(Stored { bytes: start + 8..end, is_compressed: true }),
                MATRIX => variables.push(Stored { bytes: start..end, is_compressed: false }),
                // Padding.
                0 => break,
                _ => return Err(damaged("an element is no variable")),
            }
            start = end;
        }
        Ok(variables)
    }

    /// The matrices in a variable that `wish` asks for, with their names and warnings.
    fn walk(
        &self,
        stored: &Stored,
        wish: &mut Wish,
    ) -> Result<Vec<(String, Matrix, Vec<Warning>)>> {
        let (plain, len) = (self.whole.reader(stored.bytes.clone()), stored.bytes.len() as u64);
        let (mut reader, most): (Box<dyn Read>, u64) = match stored.is_compressed {
            true => (Box::new(flate2::bufread::ZlibDecoder::new(plain)), len * MOST_DEFLATED),
            false => (Box::new(plain), len),
        };
        let (mut elements, mut found) =
            (Elements::new(&mut reader, most, self.is_big_endian), Vec::new());
        let end = variable::walk(&mut elements, None, 0, wish, &mut found)?;
        if !found.is_empty() && stored.is_compressed {
            // The checksum comes last.
            elements.skip_to(end)?;
            io::copy(&mut reader.take(8), &mut io::sink()).map_err(damaged)?;
        }
        Ok(found)
    }
}
