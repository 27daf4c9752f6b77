//! Reads some lines of a MatrixMarket file, so that no process has to hold them all.
//!
//! It takes only files that need no remark. For any other it gives nothing, and [`crate::read`] has the explanation
//! or the repair.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use sparsum_matrix::memory::Grow;
use sparsum_matrix::{Complex64, Scalar};

use super::banner::MarketField;
use super::header::{self, Header, Lead};
use super::{Appended, body};
use crate::assemble::{StoredSymmetry, summed};
use crate::read::Format;
use crate::source::Source;
use crate::text::lines::Text;
use crate::{ReadOptions, Shape, Warning};

/// One of several consecutive shares of the entry lines of an uncompressed file.
pub struct TextShare {
    /// That of the whole matrix, with the entries that the file declares.
    pub shape: Shape,
    /// Whether its values are complex.
    pub is_complex: bool,
    symmetry: StoredSymmetry,
    /// Empty in an array.
    indices: [Vec<u32>; 2],
    numbers: Vec<f64>,
}

impl TextShare {
    /// Share number `part` of so many, which have about as many bytes each.
    pub fn read(path: &Path, part: usize, parts: usize) -> Option<Self> {
        // Opening a pipe would take its data from the reader that comes next.
        let len = path.metadata().ok().filter(|file| file.is_file())?.len();
        let (file, options, mut warnings) =
            (File::open(path).ok()?, ReadOptions::default(), Vec::new());
        let (head, source) = Source::Stream(Box::new(&file)).peek().ok()?;
        let mut text =
            matches!(Format::detect(&head), Format::Text).then(|| Text::new(source, &options))?;
        let lead = Lead::read(&mut text).ok().filter(Lead::has_banner)?;
        let header = header::read(&mut text, lead, false, &mut warnings).ok()?;
        let ((rows, cols), is_sparse) = (header.shape?, header.indices == 2);
        let is_plain =
            is_sparse || header.indices == 0 && header.symmetry == StoredSymmetry::General;
        if !is_plain || header.amgx.zero_based || !matches!(header.appended, Appended::Amgx) {
            return None;
        }
        drop(text);

        let mut lines = BufReader::new(&file);
        lines.rewind().ok()?;
        for _ in 0..header.line {
            let mut line = Vec::new();
            lines.by_ref().take(1 << 20).read_until(b'\n', &mut line).ok()?;
            // A line that ends in another way has been counted in another way.
            line.strip_suffix(b"\n").filter(|line| !line.trim_ascii_end().contains(&b'\r'))?;
        }
        let first = lines.stream_position().ok()?;
        // A line belongs to the share in which it starts.
        let [start, end] = [part, part + 1].map(|part| {
            let bound = first + (u128::from(len - first) * part as u128 / parts as u128) as u64;
            lines
                .seek(SeekFrom::Start(bound - 1))
                .and(lines.skip_until(b'\n'))
                .map(|skipped| bound - 1 + skipped as u64)
        });
        let (start, end) = (start.ok()?, end.ok()?);
        (&file).seek(SeekFrom::Start(start)).ok()?;

        let shape = Shape { rows, cols, entries: header.entries.filter(|_| is_sparse) };
        let (is_complex, symmetry) = (header.field == MarketField::Complex, header.symmetry);
        let mut share =
            Self { shape, is_complex, symmetry, indices: Default::default(), numbers: Vec::new() };
        let text = Text::new(Source::Stream(Box::new((&file).take(end - start))), &options);
        let body =
            body::read(text, &Header { entries: None, ..header }, &mut warnings, |batch, _| {
                share.indices[0].append_slice(&batch.rows);
                share.indices[1].append_slice(&batch.columns);
                share.numbers.append_slice(&batch.numbers);
                Ok(())
            });
        let counts_from_one = body.ok()?.zero_index_line.is_none();
        let diagonal = share.stored::<Complex64>(0).filter(|entry| entry.0 == entry.1);
        warnings.extend(symmetry.check_diagonal(diagonal.map(|entry| (entry.0 as usize, entry.2))));
        (counts_from_one && warnings.is_empty()).then_some(share)
    }

    /// The entries in this share, and whether any that stands for two lies below the diagonal, or above.
    pub fn tally(&self) -> [usize; 3] {
        let pairs = || {
            self.indices[0]
                .iter()
                .zip(&self.indices[1])
                .filter(|_| self.symmetry != StoredSymmetry::General)
        };
        let sides = [pairs().any(|(i, j)| i > j), pairs().any(|(i, j)| i < j)];
        [self.numbers.len() / (1 + usize::from(self.is_complex)), sides[0].into(), sides[1].into()]
    }

    /// Whether the [tallies](Self::tally) of all shares make a file that needs no remark.
    pub fn is_whole_with(&self, tallies: &[[usize; 3]]) -> bool {
        let [count, below, above] =
            [0, 1, 2].map(|k| tallies.iter().map(|tally| tally[k]).sum::<usize>());
        count == self.shape.entries.unwrap_or(self.shape.rows * self.shape.cols)
            && below.min(above) == 0
    }

    fn stored<T: Scalar>(&self, before: usize) -> impl Iterator<Item = (u32, u32, T)> + Clone {
        let values = self.numbers.chunks_exact(1 + usize::from(self.is_complex));
        values.enumerate().map(move |(at, parts)| {
            let value = T::from_parts(parts[0], parts.get(1).copied().unwrap_or(0.0));
            match self.shape.entries {
                Some(_) => (self.indices[0][at], self.indices[1][at], value),
                None => (
                    ((before + at) % self.shape.rows) as u32,
                    ((before + at) / self.shape.rows) as u32,
                    value,
                ),
            }
        })
    }

    /// Rows, columns and values in the file's order, each with its mirror image if it stands for one. So many entries
    /// come `before` the share.
    pub fn entries<T: Scalar>(&self, before: usize) -> impl Iterator<Item = (u32, u32, T)> + Clone {
        self.stored(before).flat_map(|(i, j, value)| {
            let has_image = i != j && self.symmetry != StoredSymmetry::General;
            [(i, j, value), (j, i, self.symmetry.mirror(value))]
                .into_iter()
                .take(1 + usize::from(has_image))
        })
    }

    /// What [`crate::read`] says of so many duplicates in a file, given the row and the column of the first.
    pub fn duplicates(file: &str, count: usize, first: (usize, u32)) -> Warning {
        let mut warning = summed(count, first);
        warning.name_file(file);
        warning
    }
}
