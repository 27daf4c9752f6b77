//! A mapped binary file, checked where it lies so that it can be written without being loaded.

use bytemuck::cast_slice;
use rayon::prelude::*;

use super::layout::{self, Survey, Values, WORD, cut_short};
use crate::assemble::summed;
use crate::error::{Result, Warning};
use crate::matrix::Value;
use crate::ordered::Ordered;
use crate::source::Mapping;
use crate::view::View;

const BLOCK: usize = 1 << 15;

pub(crate) struct InPlace {
    rows: usize,
    cols: usize,
    is_sparse: bool,
    is_complex: bool,
    count: usize,
    is_canonical: bool,
    /// The `count` without the duplicates.
    entries: usize,
}

impl InPlace {
    /// Checks the whole file. Gives `None` for a bare header, which the loading reader explains.
    pub fn check(mapping: &Mapping, warnings: &mut Vec<Warning>) -> Result<Option<Self>> {
        let bytes = mapping.bytes();
        let (rows, second) = layout::header(bytes)?;
        if bytes.len() == 2 * WORD {
            return Ok(None);
        } else if second > 0 {
            let count = rows * second;
            let Values { is_complex, .. } =
                Values::explain(bytes.len() - 2 * WORD, bytes, count, false)?;
            let (cols, is_sparse, is_canonical, entries) = (second, false, true, count);
            return Ok(Some(Self {
                rows,
                cols,
                is_sparse,
                is_complex,
                count,
                is_canonical,
                entries,
            }));
        }

        let (offsets, rest) = split_words::<usize>(&bytes[WORD..], rows + 1, "offsets")?;
        for first in (0..rows).step_by(BLOCK) {
            layout::check_offsets(&offsets[first..=rows.min(first + BLOCK)], first)?;
            mapping.used(BLOCK * WORD);
        }
        let count = offsets[rows];
        let (columns, rest) = split_words::<u64>(rest, count, "column indices")?;
        let survey_block = |narrow: &mut Vec<u32>, (block, wide): (usize, &[u64])| {
            narrow.resize(wide.len(), 0);
            layout::narrow(wide, narrow)?;
            mapping.used(2 * size_of_val(wide));
            let mut survey =
                Survey::of(narrow, block * BLOCK, offsets, |bytes| mapping.used(bytes));
            survey.disordered |= Survey::seam(columns, block * BLOCK, offsets);
            Ok(survey)
        };
        let blocks = columns.par_chunks(BLOCK).enumerate().map_init(Vec::new, survey_block);
        let join = |a: Result<Survey>, b: Result<Survey>| Ok(a?.join(b?));
        let survey = blocks.reduce(|| Ok(Survey::default()), join)?;
        let values = Values::explain(rest.len(), rest, count, true)?;
        let cols = values.settle_cols(rows, survey.needed_cols, warnings)?;

        let (is_sparse, is_complex, is_canonical) = (true, values.is_complex, !survey.disordered);
        let mut file =
            Self { rows, cols, is_sparse, is_complex, count, is_canonical, entries: count };
        if !is_canonical {
            // Only the positions matter here, so any doubles serve as values.
            let view = file.view::<f64>(mapping);
            let mut ordered = Ordered::new(&view);
            file.entries = ordered.by_ref().count();
            warnings.extend(ordered.first_duplicate.map(|at| summed(count - file.entries, at)));
        }
        Ok(Some(file))
    }

    pub fn is_complex(&self) -> bool {
        self.is_complex
    }

    /// The matrix in the `mapping` that was checked.
    pub fn view<'a, T: Value>(&self, mapping: &'a Mapping) -> View<'a, u64, T> {
        let words = |first: usize, count: usize| &mapping.bytes()[first * WORD..][..count * WORD];
        let Self { rows, cols, count, is_canonical, entries, .. } = *self;
        let pattern = (self.is_sparse)
            .then(|| (cast_slice(words(1, rows + 1)), cast_slice(words(rows + 2, count))));
        let first_value = if self.is_sparse { rows + 2 + count } else { 2 };
        let values = cast_slice(words(first_value, count * T::DOUBLES));
        View { rows, cols, pattern, values, is_canonical, entries, mapping: Some(mapping) }
    }
}

fn split_words<'a, T: bytemuck::Pod>(
    bytes: &'a [u8],
    count: usize,
    part: &str,
) -> Result<(&'a [T], &'a [u8])> {
    let split = bytes.split_at_checked(count.saturating_mul(WORD));
    split.map(|(words, rest)| (cast_slice(words), rest)).ok_or_else(|| cut_short(part))
}
