//! The Galerkin product `r (a p)`.
//!
//! Each chunk of rows of `a p` is made just before the first wave of coarse rows that needs it, and
//! its memory is used again after the last. So for a banded matrix only a band of it ever exists.

use std::ops::Range;

use rayon::prelude::*;
use sparsum_matrix::{Csr, Scalar};

use super::builder::{Builder, Fill, RowBuffer};
use super::nodal::{NodeProduct, return_if_tiled};
use super::parallel::{Workspaces, map_ranges, rows_per_piece, vectorized};
use super::product::multiply_rows;
use super::row_sum::{RowSum, Rows};
use super::rows::diagonal_entry;
use crate::seam::CANCELLATION;

pub fn galerkin<T: Scalar>(r: &Csr<T>, a: &Csr<T>, p: &Csr<T>) -> Csr<T> {
    assert_eq!((r.cols(), a.cols()), (a.rows(), p.rows()));
    if (r.rows(), r.cols()) == (p.cols(), p.rows()) {
        return_if_tiled!(p, by_tiles(r, a, p));
    }
    let sums = Workspaces::new(|| RowSum::new(p.cols()));
    let fine = |rows, out: &mut _| sums.with(|sum| multiply_rows(a, rows, p, sum, out));
    in_chunks::<T, 1>([r, a, p], 1, &fine, &|rows, band, out| {
        sums.with(|sum| {
            vectorized(
                #[inline(always)]
                || {
                    for row in rows {
                        sum.add_rows::<16>(r, row, |middle| band.find(middle));
                        let entries = sum.drain();
                        let checked = |(column, only)| (column, unless_noise(only, r, a, row));
                        match entries.len() {
                            1 => out.push_row(entries.map(checked)),
                            _ => out.push_row(entries),
                        }
                    }
                },
            )
        })
    })
}

fn by_tiles<T: Scalar, const G: usize, const W: usize>(
    r: &Csr<T>,
    a: &Csr<T>,
    p: &Csr<T>,
) -> Csr<T> {
    let fine = Workspaces::new(|| NodeProduct::<T, G, G, W>::new(a.cols(), p.cols()));
    let coarse = Workspaces::new(|| NodeProduct::<T, W, G, W>::new(r.cols(), p.cols()));
    in_chunks::<T, G>(
        [r, a, p],
        W,
        &|rows, out| fine.with(|own| own.multiply(a, rows, |row| (p.into(), row), out)),
        &|rows, band, out| coarse.with(|own| own.multiply(r, rows, |row| band.find(row), out)),
    )
}

/// The chunks of `a p` that exist at one time. Each has `G << shift` rows.
struct Band<'a, T, const G: usize> {
    chunks: Vec<Rows<'a, T>>,
    shift: u32,
}

impl<'a, T: Scalar, const G: usize> Band<'a, T, G> {
    /// The chunk of a row, and its place there.
    #[inline(always)]
    fn find(&self, row: usize) -> (Rows<'a, T>, usize) {
        let chunk = (row / G) >> self.shift;
        (self.chunks[chunk], row - ((G * chunk) << self.shift))
    }
}

type Coarse<'a, T, const G: usize> =
    &'a (dyn Fn(Range<usize>, &Band<'_, T, G>, &mut RowBuffer<T>) + Sync);

/// `fine` makes rows of `a p` in multiples of `G`, and `coarse` those of the result in multiples
/// of `group`.
fn in_chunks<T: Scalar, const G: usize>(
    [r, a, p]: [&Csr<T>; 3],
    group: usize,
    fine: Fill<'_, T>,
    coarse: Coarse<'_, T, G>,
) -> Csr<T> {
    let shift = rows_per_piece(a).div_ceil(G).ilog2();
    let piece = rows_per_piece(r).div_ceil(2).next_multiple_of(group);
    let (mut builder, mut spare) = (Builder::new((r.rows(), p.cols()), piece), Vec::new());
    let mut chunks: Vec<RowBuffer<T>> =
        std::iter::repeat_with(RowBuffer::default).take(a.rows().div_ceil(G << shift)).collect();
    for [born, dying] in lifetimes::<T, G>(r, builder.wave(), shift) {
        let mut made: Vec<(usize, RowBuffer<T>)> =
            born.into_iter().map(|chunk| (chunk, spare.pop().unwrap_or_default())).collect();
        made.par_iter_mut().with_max_len(1).for_each(|(chunk, out)| {
            out.clear();
            fine((G * *chunk) << shift..a.rows().min((G * (*chunk + 1)) << shift), out);
        });
        made.into_iter().for_each(|(chunk, rows)| chunks[chunk] = rows);
        let band = Band { chunks: chunks.iter().map(RowBuffer::rows).collect(), shift };
        builder.add_wave(&|rows, out| coarse(rows, &band, out));
        spare.extend(dying.into_iter().map(|chunk| std::mem::take(&mut chunks[chunk])));
    }
    builder.finish()
}

/// For each wave of rows of `r`, the chunks of its columns that it uses first, and last.
fn lifetimes<T: Scalar, const G: usize>(
    r: &Csr<T>,
    wave: usize,
    shift: u32,
) -> Vec<[Vec<usize>; 2]> {
    let chunks = r.cols().div_ceil(G << shift);
    let uses = map_ranges(r.rows(), wave, |rows| {
        let mut is_used = vec![false; chunks];
        let columns = &r.columns()[r.offsets()[rows.start]..r.offsets()[rows.end]];
        columns.iter().for_each(|&column| is_used[(column as usize / G) >> shift] = true);
        (0..chunks).filter(|&chunk| is_used[chunk]).collect::<Vec<_>>()
    });
    let mut spans = vec![None; chunks];
    for (wave, used) in uses.iter().enumerate() {
        used.iter().for_each(|&chunk| spans[chunk].get_or_insert([wave; 2])[1] = wave);
    }
    let mut events = vec![[Vec::new(), Vec::new()]; uses.len()];
    for (chunk, span) in spans.into_iter().enumerate() {
        if let Some([first, last]) = span {
            events[first][0].push(chunk);
            events[last][1].push(chunk);
        }
    }
    events
}

/// A row's only entry, or zero if it is far below the size that it would have had nothing cancelled.
#[cold]
fn unless_noise<T: Scalar>(only: T, r: &Csr<T>, a: &Csr<T>, row: usize) -> T {
    let terms =
        r.row(row).map(|(i, weight)| weight.modulus_squared() * diagonal_entry(a, i).modulus());
    if only.modulus() < CANCELLATION * terms.sum::<f64>() { T::ZERO } else { only }
}
