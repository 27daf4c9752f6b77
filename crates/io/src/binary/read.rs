//! Binary files into memory: from a file by all threads at once, from a stream as they come.
//!
//! Files are read with `pread`, which copies straight into huge pages and, unlike a mapping,
//! builds no page tables that one thread must tear down again.

use std::io::Read;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use rayon::prelude::*;
use sparsum_matrix::Complex64;
use sparsum_matrix::os;

use super::layout::{self, Survey, Values, WORD, cut_short};
use super::watch::{Watcher, fill_watched};
use crate::assemble::Rows;
use crate::error::{Result, Warning};
use crate::matrix::Value;
use crate::source::{self, Mapping, Source};
use crate::{Loaded, Matrix, ReadOptions, memory};

/// The words that are converted at a time, inside a core's own cache.
const BLOCK: usize = 1 << 15;
/// The items in one thread's share: enough that threads rarely fault the same huge page.
const SHARE: usize = 1 << 20;

pub(crate) fn read(
    source: Source,
    options: &ReadOptions,
    watcher: Option<&mut Watcher<'_>>,
) -> Result<Loaded> {
    let (head, source) = source.peek()?;
    let (rows, second) = layout::header(&head)?;
    let mut words = Words { source, position: 0, options };
    let mut warnings = Vec::new();
    let matrix = if second > 0 || (head.len() == 2 * WORD && rows > 0) {
        warnings.extend((second == 0).then(|| layout::no_columns(rows)));
        words.take::<u64>(2, "header")?;
        let (doubles, values) = words.values(rows * second, false)?;
        match values.is_complex {
            true => Complex64::dense_from(rows, second, Complex64::from_doubles(doubles)),
            false => f64::dense_from(rows, second, doubles),
        }
    } else {
        words.take::<u64>(1, "header")?;
        read_sparse(&mut words, rows, &mut warnings, watcher)?
    };
    Ok(Loaded::new(matrix, warnings).in_format("binary").knowing_symmetry())
}

fn read_sparse(
    words: &mut Words,
    rows: usize,
    warnings: &mut Vec<Warning>,
    watcher: Option<&mut Watcher<'_>>,
) -> Result<Matrix> {
    let offsets: Vec<usize> = words.take(rows + 1, "offsets")?;
    let check = |share: usize| {
        layout::check_offsets(
            &offsets[share * SHARE..=rows.min((share + 1) * SHARE)],
            share * SHARE,
        )
    };
    let shares = (0..rows.div_ceil(SHARE)).into_par_iter();
    shares.find_map_first(|share| check(share).err()).map_or(Ok(()), Err)?;

    let (columns, mut survey) = words.columns(&offsets)?;
    survey.disordered |=
        (0..columns.len()).step_by(BLOCK).any(|at| Survey::seam(&columns, at, &offsets));
    // Rows that are out of order will still change.
    let (doubles, values) = match (watcher.filter(|_| !survey.disordered), &words.source) {
        (Some(watcher), &Source::Mapped(mapping)) => {
            let (start, options) = (words.position, words.options);
            let rest = &mapping.bytes()[start..];
            let values = Values::explain(rest.len(), rest, columns.len(), true)?;
            let mut doubles = memory::zeroed(columns.len() << usize::from(values.is_complex))?;
            let fill =
                |first, part: &mut [f64]| read_at(mapping, start + first * WORD, part, options);
            fill_watched(
                [cast_slice(&offsets), cast_slice(&columns)],
                &mut doubles,
                fill,
                watcher,
            )?;
            (doubles, values)
        }
        _ => words.values(columns.len(), true)?,
    };
    let cols = values.settle_cols(rows, survey.needed_cols, warnings)?;

    let finish = if values.is_complex { finish::<Complex64> } else { finish::<f64> };
    // SAFETY: the offsets start at 0, which is what marks a file as sparse, and were checked to
    // rise; their last is the length of both arrays; `cols` covers every column.
    Ok(unsafe { finish(Rows { offsets, columns, values: doubles }, cols, survey, warnings) })
}

/// # Safety
/// As for [`Rows::into_matrix`], once the doubles are grouped into values.
unsafe fn finish<T: Value>(
    Rows { offsets, columns, values }: Rows<f64>,
    cols: usize,
    survey: Survey,
    warnings: &mut Vec<Warning>,
) -> Matrix {
    let mut rows = Rows { offsets, columns, values: T::from_doubles(values) };
    if survey.disordered {
        rows.canonicalize(warnings);
    }
    // SAFETY: passed on to the caller.
    unsafe { rows.into_matrix(cols) }
}

/// The file from front to back.
struct Words<'a, 'o> {
    source: Source<'a>,
    /// In bytes, for a file.
    position: usize,
    options: &'o ReadOptions,
}

impl Words<'_, '_> {
    /// Moves past `count` words of a file, and returns where they start.
    fn claim(&mut self, mapping: &Mapping, count: usize, part: &str) -> Result<usize> {
        let start = self.position;
        if count > (mapping.bytes().len() - start) / WORD {
            return Err(cut_short(part));
        }
        self.position += count * WORD;
        Ok(start)
    }

    /// The next `count` words.
    fn take<T: Pod + Send>(&mut self, count: usize, part: &str) -> Result<Vec<T>> {
        let options = self.options;
        match &mut self.source {
            &mut Source::Mapped(mapping) => {
                let start = self.claim(mapping, count, part)?;
                let mut words: Vec<T> = memory::zeroed(count)?;
                words.par_chunks_mut(SHARE).enumerate().try_for_each(|(share, words)| {
                    read_at(mapping, start + share * SHARE * WORD, words, options)
                })?;
                Ok(words)
            }
            Source::Stream(reader) => {
                let mut words = Vec::new();
                let store =
                    |block: &[u64]| memory::append(&mut words, cast_slice(block), Some(count));
                match stream(reader, count, store)? == count * WORD {
                    true => Ok(words),
                    false => Err(cut_short(part)),
                }
            }
        }
    }

    /// The column indices, narrowed and surveyed block by block.
    fn columns(&mut self, offsets: &[usize]) -> Result<(Vec<u32>, Survey)> {
        let (count, options) = (offsets[offsets.len() - 1], self.options);
        match &mut self.source {
            &mut Source::Mapped(mapping) => {
                let start = self.claim(mapping, count, "column indices")?;
                let mut columns: Vec<u32> = memory::zeroed(count)?;
                let read_share = |(share, columns): (usize, &mut [u32])| {
                    let (mut wide, mut survey) =
                        (vec![0; columns.len().min(BLOCK)], Survey::default());
                    for (block, columns) in columns.chunks_mut(BLOCK).enumerate() {
                        let (first, wide) =
                            (share * SHARE + block * BLOCK, &mut wide[..columns.len()]);
                        read_at(mapping, start + first * WORD, wide, options)?;
                        layout::narrow(wide, columns)?;
                        survey = survey.join(Survey::of(columns, first, offsets, drop));
                    }
                    Ok(survey)
                };
                let shares: Vec<Result<Survey>> =
                    columns.par_chunks_mut(SHARE).enumerate().map(read_share).collect();
                let join = |all: Survey, share: Result<Survey>| share.map(|share| all.join(share));
                Ok((columns, shares.into_iter().try_fold(Survey::default(), join)?))
            }
            Source::Stream(reader) => {
                let (mut columns, mut block, mut survey) = (vec![], vec![], Survey::default());
                stream(reader, count, |wide| {
                    block.resize(wide.len(), 0);
                    layout::narrow(wide, &mut block)?;
                    survey = survey.join(Survey::of(&block, columns.len(), offsets, drop));
                    memory::append(&mut columns, &block, Some(count))
                })?;
                if columns.len() < count {
                    return Err(cut_short("column indices"));
                }
                Ok((columns, survey))
            }
        }
    }

    /// All that is left, which must be `count` values.
    fn values(&mut self, count: usize, sparse: bool) -> Result<(Vec<f64>, Values)> {
        let doubles_in = |values: &Values| count << usize::from(values.is_complex);
        match &mut self.source {
            &mut Source::Mapped(mapping) => {
                let rest = &mapping.bytes()[self.position..];
                let values = Values::explain(rest.len(), rest, count, sparse)?;
                Ok((self.take(doubles_in(&values), "values")?, values))
            }
            Source::Stream(reader) => {
                // Room for the tag, and one word more to notice a file that is too long.
                let (real, complex) = (count + 2, 2 * count + 3);
                let mut doubles: Vec<f64> = Vec::new();
                let bytes = stream(reader, complex, |block| {
                    let expected = if doubles.len() + block.len() <= real { real } else { complex };
                    memory::append(&mut doubles, cast_slice(block), Some(expected))
                })?;
                let values = Values::explain(bytes, cast_slice(&doubles), count, sparse)?;
                doubles.truncate(doubles_in(&values));
                Ok((doubles, values))
            }
        }
    }
}

fn read_at<T: Pod>(
    mapping: &Mapping,
    at: usize,
    words: &mut [T],
    options: &ReadOptions,
) -> Result<()> {
    os::read_exact_at(&mapping.file, cast_slice_mut(words), at as u64)?;
    options.report(size_of_val(words));
    Ok(())
}

/// Hands up to `count` words to `store` in blocks, and returns the number of bytes read.
fn stream(
    reader: &mut dyn Read,
    count: usize,
    mut store: impl FnMut(&[u64]) -> Result<()>,
) -> Result<usize> {
    let (mut block, mut total) = (vec![0u64; count.min(BLOCK)], 0);
    loop {
        let wanted = BLOCK.min(count - total / WORD);
        let bytes = source::fill(reader, cast_slice_mut(&mut block[..wanted]))?;
        store(&block[..bytes / WORD])?;
        total += bytes;
        if bytes < BLOCK * WORD {
            return Ok(total);
        }
    }
}
