//! hypre's IJ files, as text or binary: `NAME.00000` and so on, with the rows of one rank each.

mod binary;
mod files;
mod text;
pub(crate) mod write;

use std::ops::Range;
use std::path::Path;

use sparsum_matrix::Complex64;

use crate::assemble::{StoredSymmetry, Triplets};
use crate::error::{Error, Result, Warning};
use crate::matrix::Value;
use crate::read::{Format, input_name, open, unwrap};
use crate::text::lines::Text;
use crate::text::number::dimension;
use crate::whole::Whole;
use crate::{Loaded, ReadOptions};
pub(crate) use binary::is_binary;
pub use files::{first_rank_file, rank_files};
pub(crate) use text::is_text;

/// The file of one rank.
pub(crate) enum Share<'a> {
    Text(Text<'a>),
    Binary(Whole<'a>),
}

/// What the ranks so far have had.
#[derive(Default)]
struct Gathered {
    /// As the files number them. A vector has no columns.
    rows: Option<Range<i64>>,
    cols: Option<Range<i64>>,
    /// The rows of all ranks, where the files tell.
    all_rows: Option<u64>,
    /// The doubles of a matrix's value, or of a vector's row.
    width: usize,
    row_indices: Vec<u32>,
    columns: Vec<u32>,
    doubles: Vec<f64>,
    /// The files to come, by which room is made.
    ranks: usize,
    warnings: Vec<Warning>,
}

/// Reads the share at `path` and those of the other ranks beside it.
pub(crate) fn read(share: Share, path: Option<&Path>, options: &ReadOptions) -> Result<Loaded> {
    let kind = if let Share::Text(_) = share { "text" } else { "binary" };
    let paths = path.map(files::of_all_ranks).transpose()?.unwrap_or_default();
    let mut gathered = Gathered { ranks: paths.len().max(1), ..Gathered::default() };
    match paths.len() {
        0 | 1 => gathered.add(share)?,
        _ => paths.iter().try_for_each(|path| gathered.add_file(path, options))?,
    }
    let ranks =
        if paths.len() > 1 { format!(", from {} ranks", paths.len()) } else { String::new() };
    Ok(gathered.finish()?.in_format(format!("hypre IJ {kind}{ranks}")))
}

impl Gathered {
    fn add(&mut self, share: Share) -> Result<()> {
        match share {
            Share::Text(text) => self.add_text(text),
            Share::Binary(whole) => self.add_binary(&whole),
        }
    }

    fn add_file(&mut self, path: &Path, options: &ReadOptions) -> Result<()> {
        let (input, old) = (open(path)?.0, self.warnings.len());
        let added =
            unwrap(input.source(options), 0, options, &mut Vec::new(), &mut |format, source, _| {
                match format {
                    Format::Hypre => self.add(Share::Binary(Whole::of(source, options)?)),
                    _ => self.add(Share::Text(Text::new(source, options))),
                }
            });
        self.warnings[old..].iter_mut().for_each(|warning| warning.name_file(&input_name(path)));
        added.map_err(|error| error.in_file(&input_name(path)))
    }

    /// Takes the first and the last row of a rank, and its columns likewise.
    fn extend(&mut self, rows: [i64; 2], cols: Option<[i64; 2]>) -> Result<()> {
        let is_like_the_others = self.rows.is_none() || self.cols.is_some() == cols.is_some();
        for (all, own, axis) in
            [(&mut self.rows, Some(rows), "row"), (&mut self.cols, cols, "column")]
        {
            let Some([first, last]) = own else { continue };
            let all = all.get_or_insert(first..first);
            if first != all.end || first < 0 || last < first - 1 || !is_like_the_others {
                let cause = format!(
                    "it has {axis}s {first} to {last}, where {axis} {} is due; is it left from another run?",
                    all.end
                );
                return Err(Error::invalid(cause));
            }
            dimension(last.saturating_add(1) as u64).map_err(Error::invalid)?;
            all.end = last + 1;
        }
        Ok(())
    }

    fn set_width(&mut self, width: usize) -> Result<()> {
        match std::mem::replace(&mut self.width, width) {
            old if old == 0 || old == width => Ok(()),
            _ => {
                Err(Error::invalid("its values are of another kind than those of the ranks before"))
            }
        }
    }

    /// What the indices count from.
    fn bases(&self) -> [u32; 2] {
        [&self.rows, &self.cols].map(|all| all.as_ref().map_or(0, |all| all.start as u32))
    }

    fn finish(self) -> Result<Loaded> {
        const ADVICE: &str = "is the file of a rank missing?";
        let len = |all: &Range<i64>| (all.end - all.start) as usize;
        let (rows, mut warnings) = (self.rows.as_ref().map_or(0, len), self.warnings);
        if let Some(all) = self.all_rows.filter(|&all| all != rows as u64) {
            return Err(Error::invalid(format!("{rows} of the {all} rows are there; {ADVICE}")));
        }
        let Some(cols) = self.cols.as_ref().map(len) else {
            return Ok(Loaded::new(
                f64::dense_from(rows, self.width.max(1), self.doubles),
                warnings,
            ));
        };
        let (shape, symmetry) = ((rows, cols), StoredSymmetry::General);
        let matrix = match self.width {
            2 => Triplets::from_parts(
                self.row_indices,
                self.columns,
                Complex64::from_doubles(self.doubles),
            )
            .assemble_checked(shape, symmetry, &mut warnings),
            _ => Triplets::from_parts(self.row_indices, self.columns, self.doubles)
                .assemble_checked(shape, symmetry, &mut warnings),
        };
        Ok(Loaded::new(matrix.map_err(|error| error.advising(ADVICE))?, warnings))
    }
}
