//! Abaqus's matrix input format: `node, freedom, node, freedom, value` on each line.
//!
//! The rows are the pairs of a node and a freedom that occur, in rising order. As in Abaqus, one
//! triangle stands for a symmetric matrix.

use rayon::prelude::*;

use crate::assemble::{StoredSymmetry, Triplets, has_both_triangles};
use crate::error::{Result, Warning, counted, quoted};
use crate::text::lines::{Text, is_comment, split_line};
use crate::text::scan::{after_blanks, after_ending, scan};
use crate::text::{decimal, number};
use crate::{Loaded, Mirror, memory};

/// A node's freedoms are bits of a word.
const FREEDOMS: std::ops::Range<i64> = 1..64;
/// Internal nodes have negative labels. This makes all positive.
const SHIFT: i64 = 1 << 31;
const PARALLEL_ENTRIES: usize = 1 << 16;

/// Whether these cells are an entry.
pub(crate) fn is_entry(cells: &[impl AsRef<[u8]>]) -> bool {
    labels(cells).is_ok()
}

fn labels(cells: &[impl AsRef<[u8]>]) -> Result<[i64; 4], String> {
    if cells.len() != 5 {
        return Err(format!(
            "the line has {}, but an entry is `node, freedom, node, freedom, value`",
            counted(cells.len(), "field", "fields")
        ));
    }
    let mut labels = [0; 4];
    for (at, (label, cell)) in labels.iter_mut().zip(cells).enumerate() {
        let (range, what) =
            if at % 2 == 0 { (-SHIFT..SHIFT, "node") } else { (FREEDOMS, "degree of freedom") };
        let parsed = str::from_utf8(cell.as_ref()).ok().and_then(|text| text.parse().ok());
        *label = parsed
            .filter(|label| range.contains(label))
            .ok_or_else(|| format!("{} is no {what}", quoted(cell.as_ref())))?;
    }
    Ok(labels)
}

/// For rows and for columns.
#[derive(Default)]
struct Batch {
    nodes: [Vec<u32>; 2],
    freedoms: [Vec<u8>; 2],
    values: Vec<f64>,
}

impl Batch {
    #[inline(always)]
    fn push(&mut self, labels: [i64; 4], value: f64) {
        for axis in 0..2 {
            self.nodes[axis].push((labels[2 * axis] + SHIFT) as u32);
            self.freedoms[axis].push(labels[2 * axis + 1] as u8);
        }
        self.values.push(value);
    }

    #[inline(always)]
    fn quick_line<'t>(&mut self, text: &'t [u8]) -> Option<&'t [u8]> {
        // The next line is found without this one's numbers, so that the processor can work on several.
        let [front, back] =
            [text, text.get(32..)?].map(|half| Some(decimal::place_of(b'\n', half.first_chunk()?)));
        let next = text.get(if front? < 32 { front? } else { 32 + back? } + 1..)?;
        let (mut labels, mut rest) = ([0; 4], text);
        for axis in 0..2 {
            rest = after_blanks(rest);
            let (node, len) = decimal::integer(rest.first_chunk()?)?;
            let [freedom @ b'1'..=b'9', b',', after @ ..] =
                after_blanks(rest[len..].strip_prefix(b",")?)
            else {
                return None;
            };
            (labels[2 * axis], labels[2 * axis + 1], rest) =
                (i32::try_from(node).ok()?.into(), (freedom - b'0').into(), after);
        }
        rest = after_blanks(rest);
        let found = decimal::leading(rest)?;
        let is_whole_line = after_ending(after_blanks(&rest[found.len..]))?.len() == next.len();
        is_whole_line.then(|| self.push(labels, found.value)).map(|()| next)
    }

    fn read_line<'t>(text: &'t [u8], batch: &mut Self) -> Result<&'t [u8], String> {
        if let Some(next) = batch.quick_line(text) {
            return Ok(next);
        }
        let (line, next) = split_line(text);
        let cells = line.split(|byte| b", \t".contains(byte)).filter(|cell| !cell.is_empty());
        let cells: Vec<&[u8]> = cells
            .take_while(|cell| !is_comment(cell) && !cell.starts_with(b"**"))
            .take(6)
            .collect();
        if !cells.is_empty() {
            batch.push(labels(&cells)?, number::value(cells[4])?);
        }
        Ok(&text[next..])
    }
}

pub(crate) fn read(text: Text, mirror: Option<Mirror>) -> Result<Loaded> {
    let (likely, mut all, mut warnings) = (text.likely_lines(), Batch::default(), Vec::new());
    scan(text, Batch::read_line, |batch, _| {
        for axis in 0..2 {
            memory::append(&mut all.nodes[axis], &batch.nodes[axis], likely)?;
            memory::append(&mut all.freedoms[axis], &batch.freedoms[axis], likely)?;
            batch.nodes[axis].clear();
            batch.freedoms[axis].clear();
        }
        memory::append(&mut all.values, &batch.values, likely).map(|()| batch.values.clear())
    })?;
    let side = number_rows(&mut all, &mut warnings)?;
    let Batch { nodes: [rows, columns], values, .. } = all;
    // Negative labels may put one triangle on both sides of the diagonal.
    let is_whole =
        mirror.is_some() || (has_both_triangles(&rows, &columns) && has_pair(&rows, &columns));
    let symmetry = if is_whole { StoredSymmetry::General } else { StoredSymmetry::Symmetric };
    let matrix = Triplets::from_parts(rows, columns, values).assemble_checked(
        (side, side),
        symmetry,
        &mut warnings,
    )?;
    Ok(Loaded::new(matrix, warnings)
        .in_format(format!("Abaqus {}", symmetry.name()))
        .knowing_symmetry())
}

/// Whether some entry's mirror image is there too. Some entries from all over are looked up.
fn has_pair(rows: &[u32], columns: &[u32]) -> bool {
    let positions = || rows.iter().zip(columns).filter(|(i, j)| i != j);
    let mut sample: Vec<_> = positions().step_by(rows.len() / 1024 + 1).collect();
    sample.sort_unstable();
    positions().any(|(i, j)| sample.binary_search(&(j, i)).is_ok())
}

/// Replaces each node with the row of that node and its freedom, and counts the rows.
fn number_rows(all: &mut Batch, warnings: &mut Vec<Warning>) -> Result<usize> {
    let extremes = |part: &[u32]| {
        part.iter().fold((u32::MAX, 0), |(least, most), &node| (node.min(least), node.max(most)))
    };
    let parts = all.nodes.par_iter().flat_map(|nodes| nodes.par_chunks(PARALLEL_ENTRIES));
    let Some((least, most)) = parts.map(extremes).reduce_with(|a, b| (a.0.min(b.0), a.1.max(b.1)))
    else {
        return Ok(0);
    };
    // Labels that lie far apart are searched for, and others index a table.
    let sorted = ((most - least) as usize > 2 * all.values.len()).then(|| {
        let mut labels = all.nodes.concat();
        labels.par_sort_unstable();
        labels.dedup();
        labels
    });
    let slot = |node: u32| {
        sorted
            .as_ref()
            .map_or((node - least) as usize, |labels| labels.partition_point(|&label| label < node))
    };
    let mut slots: Vec<[u64; 2]> = memory::zeroed(slot(most) + 1)?;
    let masks_of = |axis: usize| {
        let mut masks: Vec<u64> = memory::zeroed(slots.len())?;
        all.nodes[axis]
            .iter()
            .zip(&all.freedoms[axis])
            .for_each(|(&node, freedom)| masks[slot(node)] |= 1 << freedom);
        Result::<_>::Ok(masks)
    };
    let (of_rows, of_columns) = rayon::join(|| masks_of(0), || masks_of(1));
    slots
        .iter_mut()
        .zip(of_rows?.into_iter().zip(of_columns?))
        .for_each(|(slot, (a, b))| slot[0] = a | b);
    let mut side = 0;
    for [mask, first] in &mut slots {
        (*first, side) = (side, side + u64::from(mask.count_ones()));
    }
    let mask = slots[0][0];
    let is_regular = sorted.is_none()
        && i64::from(least) == SHIFT + 1
        && slots.iter().all(|slot| slot[0] == mask);
    if is_regular && mask.wrapping_add(2).is_power_of_two() {
        let each = mask.count_ones();
        for (nodes, freedoms) in all.nodes.iter_mut().zip(&all.freedoms) {
            nodes
                .par_chunks_mut(PARALLEL_ENTRIES)
                .zip(freedoms.par_chunks(PARALLEL_ENTRIES))
                .for_each(|(nodes, freedoms)| {
                    nodes.iter_mut().zip(freedoms).for_each(|(node, &freedom)| {
                        *node = (*node - least) * each + u32::from(freedom) - 1
                    });
                });
        }
        return Ok(side as usize);
    } else if !is_regular {
        let cause = format!(
            "the nodes do not count from 1 with the same freedoms each; the {side} rows are the pairs that occur, in rising order"
        );
        warnings.push(Warning::new(None, cause));
    }
    for (nodes, freedoms) in all.nodes.iter_mut().zip(&all.freedoms) {
        nodes.par_iter_mut().zip(freedoms).with_min_len(PARALLEL_ENTRIES).for_each(
            |(node, freedom)| {
                let [mask, first] = slots[slot(*node)];
                *node = first as u32 + (mask & ((1 << freedom) - 1)).count_ones();
            },
        );
    }
    Ok(side as usize)
}
